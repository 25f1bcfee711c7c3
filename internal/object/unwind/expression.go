package unwind

import (
	"encoding/binary"

	"github.com/branchd/branchd/internal/object"
)

// An expression is one of DWARF's that starts with a register plus an offset. Only
// the forms that compilers, linkers and OpenSSL's assembly write are understood.
type expression struct {
	valid  bool
	base   Register
	offset int32
	rest   []byte
}

const (
	opDeref      = 0x06
	opPlusUconst = 0x23
	opLit0       = 0x30
	opBreg0      = 0x70
)

func (m *machine) readExpression(c *object.Cursor) expression {
	const longest = 32
	size := c.ULEB()
	body := c.Fork(0)
	c.Skip(size)
	e := expression{base: m.arch.register(uint64(body.U8() - opBreg0)), offset: int32(body.SLEB())}
	if e.valid = e.base < Registers && size <= longest && body.Offset() <= c.Offset(); e.valid {
		e.rest = body.Bytes(c.Offset() - body.Offset())
	}
	return e
}

func (e expression) slot() Slot {
	if !e.valid || len(e.rest) > 0 {
		return Slot{Where: unread}
	}
	return Slot{Where: AtRegister, Register: e.base, Offset: e.offset}
}

func (m *machine) defineByExpression(e expression) {
	m.defineCFA(e.base, int64(e.offset))
	// A PLT's is SP + 8 + ((PC & 15) >= N) << 3.
	const pltHead, pltTail = "\x80\x00\x3f\x1a", "\x2a\x33\x24\x22"
	switch rest := e.rest; {
	case !e.valid:
		m.Kind = NoRule
	case len(rest) == 0:
	case len(rest) == 1 && rest[0] == opDeref:
		m.Indirect = true
	case len(rest) > 2 && rest[0] == opDeref && rest[1] == opPlusUconst:
		addend, size := binary.Uvarint(rest[2:])
		if m.Indirect, m.Addend = true, int32(addend); size != len(rest)-2 {
			m.Kind = NoRule
		}
	case len(rest) == 9 && string(rest[:4]) == pltHead && string(rest[5:]) == pltTail && rest[4]-opLit0 < 16:
		m.pushesFrom = rest[4] - opLit0
	default:
		m.Kind = NoRule
	}
}

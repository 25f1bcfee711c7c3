package x86

import (
	"encoding/binary"

	"github.com/branchd/branchd/internal/object"
)

// What a copier of code must know of an instruction, beyond where it passes control.

// Reference gives the operand that is relative to RIP: where its four bytes lie in the
// instruction, and the address that it names. at is 0 if there is none.
func (in Instruction) Reference() (at int, address object.Address) {
	if in.layout.modRM&0xc7 != 5 {
		return 0, 0
	}
	at = int(in.layout.modRMAt) + 1
	return at, in.Next() + object.Address(int32(binary.LittleEndian.Uint32(in.Bytes[at:])))
}

// TakesAddress reports a lea, which does not read what it refers to.
func (in Instruction) TakesAddress() bool { return in.layout.code() == 0x8d }

// IsPadding reports a nop of any length, or an int3.
func (in Instruction) IsPadding() bool { return in.layout.isPadding() }

func (l *layout) isPadding() bool {
	code := l.code()
	return code == 0xcc || code == 0x0f1f && l.extension() == 0 ||
		code == 0x90 && !l.has(rex|repeat) // not xchg %r8, nor pause
}

// IsLanding reports endbr64, which marks where an indirect jump or call may go.
func (in Instruction) IsLanding() bool { return string(in.Bytes) == "\xf3\x0f\x1e\xfa" }

// UsesGS reports an access through GS, or to its selector or its base.
func (in Instruction) UsesGS() bool { return in.layout.usesGS() }

func (l *layout) usesGS() bool {
	const gs = 5
	code := l.code()
	return l.has(segmentGS) ||
		code == 0x0fae && l.has(repeat) && l.modRM&0xe8 == 0xc8 || // rdgsbase, wrgsbase
		(code == 0x8c || code == 0x8e) && l.extension() == gs || // mov
		code == 0x0fa8 || code == 0x0fa9 || code == 0x0fb5 // push, pop, lgs
}

// CanMove reports whether it does the same elsewhere, once its Reference or Target is adjusted.
func (in Instruction) CanMove() bool { return in.layout.canMove() }

func (l *layout) canMove() bool {
	if l.modRM&0xc7 == 5 && l.has(addressSize) { // relative to EIP
		return false
	}
	switch l.code() {
	case 0xe0, 0xe1, 0xe2, 0xe3: // loop and jrcxz have no long form
		return false
	case 0xca, 0xcb, 0xcf: // lret and iret may change the mode
		return false
	case 0xff: // as may lcall and ljmp
		return l.extension() != 3 && l.extension() != 5
	case 0xc7: // xbegin keeps an address
		return l.modRM != 0xf8
	case 0x0f01: // as does enclu
		return l.modRM != 0xd7
	}
	return true
}

// FlagUse is what an instruction does with the flags that inc changes: all but the carry.
type FlagUse uint8

const (
	// KeepsFlags may leave some as they were.
	KeepsFlags FlagUse = iota
	// ReadsFlags depends on some.
	ReadsFlags
	// SetsFlags leaves none as it was.
	SetsFlags
)

// Flags errs toward KeepsFlags. That is the answer for mul, div, bsf and their like:
// the manual leaves some flags undefined there, and some processors keep those.
func (in Instruction) Flags() FlagUse { return in.layout.flags(in.Bytes) }

func (l *layout) flags(whole []byte) FlagUse {
	switch op := l.opcode; l.opcodeMap {
	case mapPlain:
		return l.plainFlags(whole)
	case map0F:
		switch {
		case op == 0x2e, op == 0x2f: // ucomis, comis
			return SetsFlags
		case l.has(vector):
		case op&0xf0 == 0x40, op&0xe0 == 0x80: // cmovcc, jcc, setcc
			return conditionFlags(op)
		case op == 0xb0, op == 0xb1, op == 0xb8, op == 0xc0, op == 0xc1: // cmpxchg, popcnt, xadd
			return SetsFlags
		case op == 0x05: // syscall copies them to R11
			return ReadsFlags
		}
	case map0F38:
		if op == 0x17 { // ptest
			return SetsFlags
		} else if op == 0xf6 && !l.has(vector) { // adcx, adox
			return ReadsFlags
		}
	}
	return KeepsFlags
}

func conditionFlags(opcode byte) FlagUse {
	if opcode&0xe == 2 { // b and ae test only the carry
		return KeepsFlags
	}
	return ReadsFlags
}

func (l *layout) plainFlags(whole []byte) FlagUse {
	var sets bool
	switch op, extension := l.opcode, l.extension(); op {
	case 0x9c, 0x9f, 0xe0, 0xe1: // pushf, lahf, loopne, loope
		return ReadsFlags
	case 0xda, 0xdb:
		if l.modRM&0xe0 == 0xc0 { // fcmov
			return ReadsFlags
		}
	case 0x80, 0x81, 0x83, 0x84, 0x85, 0xa8, 0xa9: // arithmetic, test
		sets = true
	case 0xf6, 0xf7: // test, neg
		sets = extension < 2 || extension == 3
	case 0xfe, 0xff: // inc, dec
		sets = extension < 2
	case 0xd0, 0xd1: // shifts by 1
		sets = extension >= 4
	case 0xc0, 0xc1: // and by a number that is not 0 once masked
		count := whole[len(whole)-1]
		sets = extension >= 4 && (count&0x1f != 0 || op == 0xc1 && l.has(rexW) && count&0x3f != 0)
	default:
		if op&0xf0 == 0x70 { // jcc
			return conditionFlags(op)
		}
		sets = op < 0x40 // arithmetic
	}
	if sets {
		return SetsFlags
	}
	return KeepsFlags
}

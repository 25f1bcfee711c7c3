package unwind

import "github.com/branchd/branchd/internal/object"

// An entry's program builds the rule of each address in turn (DWARF 5, section 6.4.2).

const (
	maxRows       = 1 << 16
	maxRemembered = 64
)

// A row is the rule from an address on.
type row struct {
	start object.Address
	state
}

type state struct {
	Rule
	// In a PLT, the stubs push one more word from this offset in each 16 bytes on. It is 0 elsewhere.
	pushesFrom uint8
}

type machine struct {
	*cie
	arch *Arch
	row
	initial    Rule
	remembered []state
	rows       []row
}

// rowsOf runs an entry's program. From where that cannot be followed, there is no rule.
func rowsOf(entry fde, arch *Arch) []row {
	if entry.signal {
		return []row{{start: entry.Start, state: state{Rule: Rule{Kind: Signal}}}}
	}
	m := &machine{cie: entry.cie, arch: arch, row: row{start: entry.Start}}
	understood := m.run(entry.cie.program)
	m.initial = m.Rule
	if !understood || !m.run(entry.program) {
		m.state = state{}
	}
	m.advance(0)
	return m.rows
}

func (m *machine) run(program object.Region) bool {
	for c := program.At(0); c.Offset() < program.Size(); {
		if m.step(c); c.Failed() || len(m.rows) > maxRows {
			return false
		}
	}
	return true
}

func (m *machine) advance(units uint64) {
	done := m.row
	if m.arch == ARM64 {
		done.completeARM64(m.arch.register(m.returnColumn))
	}
	switch done.Return.Where {
	case Undefined:
		done.Kind = Outermost
	case Unchanged, unread:
		done.Kind = NoRule
	}
	m.rows = append(m.rows, done)
	m.start += object.Address(units * m.codeUnit)
}

func (m *machine) step(c *object.Cursor) {
	op := c.U8()
	low := uint64(op & 0x3f)
	switch op >> 6 {
	case 1: // DW_CFA_advance_loc
		m.advance(low)
	case 2: // offset
		m.save(low, m.atCFA(int64(c.ULEB())))
	case 3: // restore
		m.restore(low)
	default:
		m.stepExtended(op, c)
	}
}

func (m *machine) stepExtended(op uint8, c *object.Cursor) {
	switch op {
	case 0x00: // nop
	case 0x02, 0x03, 0x04: // advance_loc1, 2 and 4
		m.advance(c.Uint(1 << (op - 2)))
	case 0x05: // offset_extended
		m.save(c.ULEB(), m.atCFA(int64(c.ULEB())))
	case 0x06: // restore_extended
		m.restore(c.ULEB())
	case 0x07: // undefined
		m.save(c.ULEB(), Slot{Where: Undefined})
	case 0x08: // same_value
		m.save(c.ULEB(), Slot{})
	case 0x09: // register
		m.save(c.ULEB(), Slot{Where: InRegister, Register: m.readRegister(c)})
	case 0x0a: // remember_state
		if m.remembered = append(m.remembered, m.state); len(m.remembered) > maxRemembered {
			c.Fail()
		}
	case 0x0b: // restore_state
		if last := len(m.remembered) - 1; last >= 0 {
			m.state, m.remembered = m.remembered[last], m.remembered[:last]
		} else {
			c.Fail()
		}
	case 0x0c: // def_cfa
		m.defineCFA(m.readRegister(c), int64(c.ULEB()))
	case 0x0d: // def_cfa_register
		m.defineCFA(m.readRegister(c), int64(m.Offset))
	case 0x0e: // def_cfa_offset
		m.defineCFA(m.Base, int64(c.ULEB()))
	case 0x0f: // def_cfa_expression
		m.defineByExpression(m.readExpression(c))
	case 0x10: // expression
		m.save(c.ULEB(), m.readExpression(c).slot())
	case 0x11: // offset_extended_sf
		m.save(c.ULEB(), m.atCFA(c.SLEB()))
	case 0x12: // def_cfa_sf
		m.defineCFA(m.readRegister(c), c.SLEB()*m.dataUnit)
	case 0x13: // def_cfa_offset_sf
		m.defineCFA(m.Base, c.SLEB()*m.dataUnit)
	case 0x14, 0x15: // val_offset, val_offset_sf
		m.save(c.ULEB(), Slot{Where: unread})
		c.ULEB()
	case 0x16: // val_expression
		m.save(c.ULEB(), Slot{Where: unread})
		c.Skip(c.ULEB())
	case 0x2c, 0x2d: // AARCH64_negate_ra_state, and with_pc: a walk takes the signature off every return address
	case 0x2e: // GNU_args_size
		c.ULEB()
	default:
		c.Fail()
	}
}

func (m *machine) readRegister(c *object.Cursor) Register { return m.arch.register(c.ULEB()) }

func (m *machine) atCFA(units int64) Slot {
	return Slot{Where: AtCFA, Offset: int32(units * m.dataUnit)}
}

func (m *machine) defineCFA(base Register, offset int64) {
	m.Kind, m.Base, m.Offset = Call, base, int32(offset)
	m.Indirect, m.Addend, m.pushesFrom = false, 0, 0
}

func (m *machine) save(register uint64, at Slot) {
	if slot := m.slotOf(&m.Rule, register); slot != nil {
		*slot = at
	}
}

func (m *machine) restore(register uint64) {
	if slot := m.slotOf(&m.initial, register); slot != nil {
		m.save(register, *slot)
	}
}

// slotOf gives nil for the registers that no caller's frame is found by.
func (m *machine) slotOf(r *Rule, number uint64) *Slot {
	switch register := m.arch.register(number); {
	case number == m.returnColumn:
		return &r.Return
	case register == BP:
		return &r.BP
	case register == BX && m.arch == X86:
		return &r.BX
	}
	return nil
}

package x86

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/branchd/branchd/internal/object"
)

// What a copier of code must know of an instruction, beyond where it passes control.

// A layout is where the parts of an instruction lie.
type layout struct {
	prefixes  []byte
	opcodeMap int // 0 for opcodes of one byte
	opcode    byte
	vector    bool // VEX or EVEX
	modRMAt   int  // 0 if there is none
	modRM     byte
}

func (in Instruction) layout() (l layout) {
	at, _ := skipPrefixes(in.Bytes)
	b := in.Bytes[at:]
	escape := 0
	switch l.prefixes = in.Bytes[:at]; {
	case b[0] == 0xc5:
		l.opcodeMap, escape, l.vector = map0F, 2, true
	case b[0] == 0xc4:
		l.opcodeMap, escape, l.vector = int(b[1]&0x1f), 3, true
	case b[0] == 0x62:
		l.opcodeMap, escape, l.vector = int(b[1]&7), 4, true
	case b[0] != 0x0f:
	case b[1] == 0x38:
		l.opcodeMap, escape = map0F38, 2
	case b[1] == 0x3a:
		l.opcodeMap, escape = map0F3A, 2
	default:
		l.opcodeMap, escape = map0F, 1
	}
	if l.opcode = b[escape]; len(b) > escape+1 && l.hasModRM() {
		l.modRMAt, l.modRM = at+escape+1, b[escape+1]
	}
	return l
}

// hasModRM is for an instruction that goes on after its opcode.
func (l layout) hasModRM() bool {
	switch op := l.opcode; l.opcodeMap {
	case 0:
		return op < 0x40 && op&7 < 4 || op&0xf0 == 0x80 || op&0xfc == 0xd0 || op&0xf8 == 0xd8 ||
			bytes.IndexByte([]byte{0x63, 0x69, 0x6b, 0xc0, 0xc1, 0xc6, 0xc7, 0xf6, 0xf7, 0xfe, 0xff}, op) >= 0
	case map0F:
		return l.vector || op&0xf0 != 0x80 // the conditional jumps
	}
	return true
}

// is matches an opcode of one byte.
func (l layout) is(opcodes ...byte) bool {
	return l.opcodeMap == 0 && bytes.IndexByte(opcodes, l.opcode) >= 0
}

// extension is the part of the opcode that some instructions keep in ModRM.
func (l layout) extension() byte { return l.modRM >> 3 & 7 }

// Reference gives the operand that is relative to RIP: where its four bytes lie in the
// instruction, and the address that it names. at is 0 if there is none.
func (in Instruction) Reference() (at int, address object.Address) {
	l := in.layout()
	if l.modRMAt == 0 || l.modRM&0xc7 != 5 || len(in.Bytes) < l.modRMAt+5 {
		return 0, 0
	}
	return l.modRMAt + 1, in.Next() + object.Address(int32(binary.LittleEndian.Uint32(in.Bytes[l.modRMAt+1:])))
}

// TakesAddress reports a lea, which does not read what it refers to.
func (in Instruction) TakesAddress() bool { return in.layout().is(0x8d) }

// IsPadding reports a nop of any length, or an int3.
func (in Instruction) IsPadding() bool {
	l := in.layout()
	return l.is(0xcc) || l.is(0x90) && !slices.ContainsFunc(l.prefixes, isREX) && bytes.IndexByte(l.prefixes, 0xf3) < 0 || // not xchg %r8, nor pause
		l.opcodeMap == map0F && !l.vector && l.opcode == 0x1f
}

// IsLanding reports endbr64, which marks where an indirect jump or call may go.
func (in Instruction) IsLanding() bool { return bytes.Equal(in.Bytes, []byte{0xf3, 0x0f, 0x1e, 0xfa}) }

// UsesGS reports an access through GS, or to its base.
func (in Instruction) UsesGS() bool {
	l := in.layout()
	reachesBase := l.opcodeMap == map0F && !l.vector && l.opcode == 0xae && l.modRM&0xe8 == 0xc8 && bytes.IndexByte(l.prefixes, 0xf3) >= 0
	return reachesBase || bytes.IndexByte(l.prefixes, 0x65) >= 0
}

// CanMove reports whether it does the same elsewhere, once its Reference or Target is adjusted.
// jrcxz and loop have no long form, and xbegin keeps an address.
func (in Instruction) CanMove() bool {
	l := in.layout()
	at, _ := in.Reference()
	return !(in.Kind == Conditional && !in.Condition.OnFlags() || l.is(0xc7) && l.modRM == 0xf8 || at != 0 && bytes.IndexByte(l.prefixes, 0x67) >= 0)
}

// FlagUse is what an instruction does with the flags that inc changes: all but the carry.
type FlagUse uint8

const (
	// KeepsFlags may leave some as they were.
	KeepsFlags FlagUse = iota
	// ReadsFlags depends on some.
	ReadsFlags
	// SetsFlags leaves none as it was, or none defined.
	SetsFlags
)

// Flags errs toward KeepsFlags.
func (in Instruction) Flags() FlagUse {
	l := in.layout()
	op, onlyCarry := l.opcode, l.opcode&0xe == 2
	switch {
	case l.opcodeMap == 0:
		return l.plainFlags(in.Bytes[len(in.Bytes)-1])
	case l.opcodeMap == map0F && (op == 0x2e || op == 0x2f), l.opcodeMap == map0F38 && op == 0x17: // ucomis, comis, ptest
		return SetsFlags
	case l.vector:
	case l.opcodeMap == map0F38 && op == 0xf6: // adcx, adox
		return ReadsFlags
	case l.opcodeMap != map0F:
	case (op&0xf0 == 0x40 || op&0xe0 == 0x80) && !onlyCarry: // cmov, jumps, set
		return ReadsFlags
	case bytes.IndexByte([]byte{0xaf, 0xb0, 0xb1, 0xb8, 0xbc, 0xbd, 0xc0, 0xc1}, op) >= 0: // imul, cmpxchg, popcnt, bsf, bsr, xadd
		return SetsFlags
	}
	return KeepsFlags
}

func (l layout) plainFlags(lastByte byte) FlagUse {
	switch op := l.opcode; {
	case op&0xf0 == 0x70 && op&0xe != 2, l.is(0x9c, 0x9f, 0xe0, 0xe1), l.is(0xda, 0xdb) && l.modRM >= 0xc0: // jumps, pushf, lahf, loope, fcmov
		return ReadsFlags
	case op < 0x40 && op&7 < 6, l.is(0x80, 0x81, 0x83, 0x84, 0x85, 0xa8, 0xa9, 0x69, 0x6b), // arithmetic, test, imul
		l.is(0xf6, 0xf7) && l.extension() != 2,                       // all but not
		l.is(0xfe, 0xff) && l.extension() < 2,                        // inc, dec
		l.is(0xd0, 0xd1) && l.extension() >= 4,                       // shifts by 1
		l.is(0xc0, 0xc1) && l.extension() >= 4 && lastByte&0x1f != 0: // and by a number
		return SetsFlags
	}
	return KeepsFlags
}

func isREX(prefix byte) bool { return prefix&0xf0 == 0x40 }

// Package a64 tells what the few arm64 instructions do that unwinding and naming look at. The
// encodings are those of the Arm Architecture Reference Manual, section C4. It knows no files.
//
// x/arch's arm64asm would not do: it keeps most operands private, and lacks pointer authentication.
package a64

// An Instruction is one word of code.
type Instruction uint32

// Size is the bytes of an instruction.
const Size = 4

// Syscall is svc #0.
const Syscall Instruction = 0xd4000001

// The numbers of some registers.
const (
	FP = 29
	LR = 30
	SP = 31
	// None stands for a register that is not a general one of 64 bits.
	None = -1
)

func (in Instruction) is(mask, value Instruction) bool { return in&mask == value }
func (in Instruction) field(low, width int) int        { return int(in >> low & (1<<width - 1)) }
func (in Instruction) signed(low, width int) int32     { return int32(in<<(32-low-width)) >> (32 - width) }

// A Flow says where control goes after an instruction.
type Flow int

// The flows. Those that are indirect, and Return, may authenticate their address.
const (
	Onward Flow = iota
	Conditional
	Jump
	IndirectJump
	Call
	IndirectCall
	Return
	Trap
)

// Flow is Trap for a word of zeros.
func (in Instruction) Flow() Flow {
	switch {
	case in.is(0xfc000000, 0x14000000): // b
		return Jump
	case in.is(0xfc000000, 0x94000000): // bl
		return Call
	case in.is(0xff000000, 0x54000000), in.is(0x7c000000, 0x34000000): // b.cond; cbz, cbnz, tbz, tbnz
		return Conditional
	case in.is(0xfeff0000, 0xd61f0000): // br
		return IndirectJump
	case in.is(0xfeff0000, 0xd63f0000): // blr
		return IndirectCall
	case in.is(0xffff0000, 0xd65f0000): // ret
		return Return
	case in.is(0xffff0000, 0), in.is(0xffe0001f, 0xd4200000): // udf, brk
		return Trap
	}
	return Onward
}

// Distance is the bytes from a Conditional, a Jump or a Call to its target.
func (in Instruction) Distance() int32 {
	switch {
	case in.Flow() != Conditional:
		return Size * in.signed(0, 26)
	case in.is(0x7e000000, 0x36000000): // tbz, tbnz
		return Size * in.signed(5, 14)
	}
	return Size * in.signed(5, 19)
}

// Addition reads an add or a sub of a constant, of which a mov from or to SP is one.
func (in Instruction) Addition() (to, from int, amount int32, ok bool) {
	if amount = int32(in.field(10, 12) << (12 * in.field(22, 1))); in.field(30, 1) != 0 {
		amount = -amount
	}
	return in.field(0, 5), in.field(5, 5), amount, in.is(0xbf800000, 0x91000000)
}

// ComputesSP reports whether it changes SP by other than a constant.
func (in Instruction) ComputesSP() bool {
	// add or sub of a register; and; addvl
	return in.is(0xbfe0001f, 0x8b20001f) || in.is(0xff80001f, 0x9200001f) || in.is(0xffe0f81f, 0x0420501f)
}

// Constant reads a movz, or a movk, which leaves the register's other bits.
func (in Instruction) Constant() (to int, bits uint64, ok bool) {
	return in.field(0, 5), uint64(in.field(5, 16)) << (16 * in.field(21, 2)), in.is(0xdf800000, 0xd2800000)
}

// Page reads an adrp that lies at an address.
func (in Instruction) Page(at uint64) (to int, page uint64, ok bool) {
	pages := int64(in.signed(5, 19))<<2 | int64(in.field(29, 2))
	return in.field(0, 5), at&^0xfff + uint64(pages<<12), in.is(0x9f000000, 0x90000000)
}

// A Transfer loads or stores one register or two, at Base plus Offset, and then adds Step to Base.
type Transfer struct {
	Loads        bool
	Registers    [2]int
	Base         int
	Offset, Step int32
}

// Transfer reads an ldr, str, ldp or stp whose offset is a constant.
func (in Instruction) Transfer() (t Transfer, ok bool) {
	const post, pre = 1, 3
	t = Transfer{Loads: in.field(22, 1) != 0, Registers: [2]int{None, None}, Base: in.field(5, 5)}
	vector, size, indexing := in.field(26, 1) != 0, in.field(30, 2), 0
	switch {
	case in.is(0x3a000000, 0x28000000): // a pair
		if !vector {
			size /= 2
		}
		t.Offset, indexing = in.signed(15, 7)<<(2+size), in.field(23, 2)
		if !vector && size == 1 {
			t.Registers = [2]int{in.field(0, 5), in.field(10, 5)}
		}
	case in.is(0x3b000000, 0x39000000): // an unsigned offset
		if t.Offset = int32(in.field(10, 12) << size); vector && in.field(23, 1) != 0 {
			t.Offset <<= 4
		}
	case in.is(0x3b200000, 0x38000000): // a signed one
		t.Offset, indexing = in.signed(12, 9), in.field(10, 2)
	default:
		return t, false
	}
	if in.is(0xfe800000, 0xf8000000) {
		t.Registers[0] = in.field(0, 5)
	}
	switch indexing {
	case post:
		t.Offset, t.Step = 0, t.Offset
	case pre:
		t.Step = t.Offset
	}
	return t, true
}

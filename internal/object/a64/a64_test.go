package a64

import "testing"

// The words are as GNU as assembles them.

func TestFlows(t *testing.T) {
	for _, c := range []struct {
		in       Instruction
		flow     Flow
		distance int32
	}{
		{0x17fffffe, Jump, -8},         // b
		{0x94000004, Call, 16},         // bl
		{0x54ffffe1, Conditional, -4},  // b.ne
		{0xb4000043, Conditional, 8},   // cbz x3
		{0xb7ffffa1, Conditional, -12}, // tbnz x1, #63
		{0xd61f0220, IndirectJump, 0},  // br x17
		{0xd71f0a30, IndirectJump, 0},  // braa x17, x16
		{0xd63f0040, IndirectCall, 0},  // blr x2
		{0xd65f03c0, Return, 0},        // ret
		{0xd65f0bff, Return, 0},        // retaa
		{0xd4207d00, Trap, 0},          // brk #1000
		{0xd503233f, Onward, 0},        // paciasp
		{Syscall, Onward, 0},
	} {
		if c.in.Flow() != c.flow || c.distance != 0 && c.in.Distance() != c.distance {
			t.Errorf("%#x has flow %d by %d, want %d by %d", c.in, c.in.Flow(), c.in.Distance(), c.flow, c.distance)
		}
	}
}

func TestTransfers(t *testing.T) {
	for in, want := range map[Instruction]Transfer{
		0xa9be7bfd: {false, [2]int{FP, LR}, SP, -32, -32},     // stp x29, x30, [sp, #-32]!
		0xa8c27bfd: {true, [2]int{FP, LR}, SP, 0, 32},         // ldp x29, x30, [sp], #32
		0xa9417bf3: {true, [2]int{19, LR}, SP, 16, 0},         // ldp x19, x30, [sp, #16]
		0x6dbf27e8: {false, [2]int{None, None}, SP, -16, -16}, // stp d8, d9, [sp, #-16]!
		0xacc107e0: {true, [2]int{None, None}, SP, 0, 32},     // ldp q0, q1, [sp], #32
		0xf81f0ffe: {false, [2]int{LR, None}, SP, -16, -16},   // str x30, [sp, #-16]!
		0xf85f83fd: {true, [2]int{FP, None}, SP, -8, 0},       // ldur x29, [sp, #-8]
		0xf9400a11: {true, [2]int{17, None}, 16, 16, 0},       // ldr x17, [x16, #16]
		0xb9400bfe: {true, [2]int{None, None}, SP, 8, 0},      // ldr w30, [sp, #8]
	} {
		if got, ok := in.Transfer(); !ok || got != want {
			t.Errorf("%#x is %+v, want %+v", in, got, want)
		}
	}
}

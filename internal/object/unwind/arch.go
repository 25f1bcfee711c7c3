package unwind

import (
	"debug/elf"
	"runtime"
)

// An Arch is how one kind of machine makes calls.
type Arch struct {
	// FramePointer is for code that is only known to keep one, and Frameless for a function's first instruction.
	FramePointer, Frameless Rule
	// Third is the register that rules need besides SP and BP.
	Third Register
	// registers are by DWARF's numbers. PC is the last.
	registers []Register
}

var (
	// X86 is x86-64.
	X86 = &Arch{FramePointer, Frameless, BX, []Register{AX, 1, 2, BX, 4, 5, BP, SP, 8, R9, 10, 11, 12, 13, 14, 15, PC}}
	// ARM64 has x0 for AX, x19 for R9, and x29 for BP. No rule of it needs BX.
	ARM64 = &Arch{
		FramePointer: Rule{Kind: Call, Base: BP, Offset: 16, Return: FramePointer.Return, BP: FramePointer.BP, Record: true, Loose: true},
		Frameless:    Rule{Kind: Call, Base: SP, Return: Slot{Where: InRegister, Register: LR}},
		Third:        LR,
		registers: []Register{
			AX, 1, 2, 3, 4, 5, 29, 31, 8, 19, 10, 11, 12, 13, 14, 15, 32, 17, 18, R9, 20, 21, 22, 23, 24, 25, 26, 27, 28, BP, LR, SP, PC,
		},
	}
)

// Host is the machine that branchd runs on.
func Host() *Arch {
	if runtime.GOARCH == "arm64" {
		return ARM64
	}
	return X86
}

var arches = map[elf.Machine]*Arch{elf.EM_X86_64: X86, elf.EM_AARCH64: ARM64}

// Arrange takes a thread's registers in DWARF's order, with PC last, and lists them by Register.
func (a *Arch) Arrange(values []uint64) (arranged [Registers]uint64) {
	for i, register := range a.registers {
		arranged[register] = values[i]
	}
	return arranged
}

// register gives Registers for one that is not a general register.
func (a *Arch) register(number uint64) Register {
	if number >= uint64(len(a.registers)) {
		return Registers
	}
	return a.registers[number]
}

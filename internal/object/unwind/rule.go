// Package unwind reads the call frame information of an x86-64 or arm64 ELF file, from .eh_frame
// and .debug_frame: the bounds of each function, and at each address how to find the
// caller. It knows nothing of processes, and reads no stack.
//
// Only the entry of the function that is asked about is parsed, so the first answer
// costs as little in a large file as in a small one. Libraries convert whole files.
// Files are untrusted: damage gives NoRule, within the file's work limit.
package unwind

// A Register has DWARF's number for it on x86-64. One of arm64 has the number of the one whose part it plays.
type Register uint8

// The registers that rules speak of.
const (
	AX Register = 0
	BX Register = 3
	BP Register = 6
	SP Register = 7
	R9 Register = 9
	// PC is also the column of the return address.
	PC Register = 16
	// LR is the link register of arm64.
	LR Register = 30
)

// Registers is the number of them, on the machine that has more.
const Registers = 33

// A Kind says how a frame's caller is found.
type Kind uint8

const (
	// NoRule is code that no table covers, or that a table describes in a way that is not read.
	NoRule Kind = iota
	// Call is an ordinary frame.
	Call
	// Signal is the code that a signal handler returns to. SP points at what the kernel has saved.
	Signal
	// Outermost has no caller.
	Outermost
	// Clone is the code just after that system call. It is Outermost in the new thread, where AX is 0, and else Frameless.
	Clone
)

// A Rule finds the caller of a frame. The canonical frame address, or CFA, is the caller's SP.
type Rule struct {
	Kind Kind
	// The CFA is Base + Offset or, if Indirect, the word there plus Addend.
	Base           Register
	Indirect       bool
	Offset, Addend int32
	// Return, BP and BX say where the caller's PC and those registers are.
	Return, BP, BX Slot
	// Record says that BP points at where it is saved, below the return address. It is set only on
	// arm64, where that frame record may be anywhere in the frame.
	Record bool
	// Loose says that the CFA is only a lower bound of the caller's SP.
	Loose bool
}

// A Slot is where a caller's register is kept.
type Slot struct {
	Where    Where
	Register Register
	Offset   int32
}

// Where is the kind of a Slot.
type Where uint8

const (
	// Unchanged is still in its register.
	Unchanged Where = iota
	// AtCFA is in memory at the CFA plus Offset.
	AtCFA
	// AtRegister is in memory at Register plus Offset.
	AtRegister
	// InRegister is in another register.
	InRegister
	// Undefined cannot be recovered.
	Undefined
	// unread is kept in a way that this package does not follow.
	unread
)

// FramePointer is the rule of an x86-64 function that has pushed BP, and pointed BP at it.
var FramePointer = Rule{Kind: Call, Base: BP, Offset: 16, Return: Slot{Where: AtCFA, Offset: -8}, BP: Slot{Where: AtCFA, Offset: -16}}

// Frameless is the rule of every x86-64 function at its first instruction.
var Frameless = Rule{Kind: Call, Base: SP, Offset: 8, Return: Slot{Where: AtCFA, Offset: -8}}

// KeepsFramePointer reports whether the chain of frame pointers passes through the frame.
func (r Rule) KeepsFramePointer() bool {
	return r.Kind == Call && (r.Record || r.Base == BP && !r.Indirect && r.Offset == FramePointer.Offset)
}

// Package describe puts counts of machine code in the user's terms: names, lines and
// disassembly. It knows no process, and nothing of how the counts were taken.
package describe

import (
	"os"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/process"
)

// A Binary is an executable or a library, and what was counted in it.
type Binary struct {
	// File is the very one that was mapped, and stays the caller's.
	File *os.File
	// Mapping is that of its code.
	Mapping process.Mapping
	// Partial says that every count is a lower bound.
	Partial bool
	// Functions are in the order of their addresses, and include those that were left out.
	Functions []Function
}

// A Function is as the unwind tables or Go's table bound it, so a cold part is one of its own.
type Function struct {
	Start object.Address
	Size  uint64
	// LeftOut is the reason why it has no counts, such as "it makes system calls".
	LeftOut string
	// Calls counts its entries, unless there was no room at its start to see them.
	Calls        uint64
	CallsUnknown bool
	// Jumps are all its conditional jumps in order, unless it was left out.
	Jumps []Jump
	// Uncounted is the number of conditional jumps in one that was left out.
	Uncounted int
}

// A Jump is a conditional jump, and how often it went each way.
type Jump struct {
	Address         object.Address
	Taken, NotTaken uint64
}

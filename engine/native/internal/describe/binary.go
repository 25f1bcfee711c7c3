// Package describe puts counts of machine code in the user's terms: names, lines and
// disassembly. It knows no process, and nothing of how the counts were taken.
package describe

import (
	"os"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
)

// A Binary is an executable or a library, and what is counted in it.
type Binary struct {
	// File is the very one that was mapped, and stays the caller's.
	File *os.File
	// Mapping is that of its code.
	Mapping process.Mapping
	// Debug says where its debug files are, and OpenSource opens a path of its line tables. Either may be nil.
	Debug      *symbol.DebugSearch
	OpenSource func(path string) (*os.File, error)
	// Functions are in the order of their addresses, and include those that were left out.
	Functions []Function
}

// A Function is as the unwind tables or Go's table bound it, so a cold part is one of its own.
type Function struct {
	Start object.Address
	Size  uint64
	// LeftOut is the reason why it has no counts, such as "it makes system calls".
	LeftOut string
	// Unchosen marks one that is left out because nobody asked for it: a runtime's, or by a pattern.
	Unchosen bool
	// CallsUnknown says that some of its entries are not counted.
	CallsUnknown bool
	// Jumps are all its conditional jumps in order, unless it was left out.
	Jumps []object.Address
	// Uncounted is the number of conditional jumps in one that was left out.
	Uncounted int
}

// A Tally is what was counted in a Binary.
type Tally struct {
	// Calls has the entries of each of its Functions. Jumps has taken and not taken for each of their Jumps in turn.
	Calls []uint64
	Jumps [][2]uint64
	// Evidence is Exact, Derived or Partial. Each count may be off by Bound either way.
	Evidence branch.Evidence
	Bound    uint64
}

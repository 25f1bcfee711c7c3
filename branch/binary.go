package branch

import (
	"cmp"
	"slices"
)

// JumpKind is that of a conditional jump. Its outcomes are "taken" and "not taken".
const JumpKind Kind = "jump"

// A Binary marks the File that stands for an executable or a library whose machine code was
// counted. That File's lines are ELF addresses, in its functions, decisions, steps and frames.
// It has every count. Those of code with line tables are in source files as well.
type Binary struct {
	// Bias is the ELF address of its code less the file offset, modulo 2^64.
	Bias uint64
	// LeftOut are in the order of their addresses.
	LeftOut []LeftOut
	// Unchosen is the number of further functions without counts, which nobody asked for.
	Unchosen int
	// Listing is set only by a report that has put the lines of this text in place of addresses. It is not stored.
	Listing string
}

// A LeftOut is a function of a [Binary] that could not be counted.
type LeftOut struct {
	Name, Reason string
	Address      uint64
	// Jumps is the number of its conditional jumps, as far as that is known.
	Jumps int
}

// A Build is the executable or library in whose machine code a file was counted.
type Build struct {
	Path string
	// ID is the build id in hex, if it has one.
	ID string
	// Key tells it from other builds: its ID, or else the SHA-256 of its content.
	Key string
}

// Holds reports whether a mapping is of this build.
func (b Build) Holds(m *Mapping) bool {
	return m != nil && b.Key != "" && m.BuildID == b.ID && (b.ID != "" || m.File == b.Path)
}

// FunctionAt returns the function of a [Binary] that holds an ELF address, or nil.
func (f *File) FunctionAt(address uint64) *Function {
	i, _ := slices.BinarySearchFunc(f.Functions, int(address), func(f Function, at int) int { return cmp.Compare(f.Lines.Last, at) })
	if i == len(f.Functions) || f.Functions[i].Lines.First > int(address) {
		return nil
	}
	return &f.Functions[i]
}

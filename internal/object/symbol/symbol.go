// Package symbol says which functions and lines are at a place in an ELF file: for
// Go from the runtime's own table, and for other code from DWARF and symbol tables.
// It knows nothing of samples or of where a file is mapped.
//
// Files are untrusted and may change while they are read. Every size is bounded,
// every call has a time limit, and damage costs names, never a panic.
package symbol

import (
	"debug/elf"
	"io"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/process"
)

// Time limits. Sound files take a small part of them, even on a busy machine.
const (
	lookupTime  = time.Second
	resolveTime = 5 * time.Second
)

// A Frame is a position in a function.
type Frame struct {
	branch.Frame
	// Wrapper marks Go code that the compiler made up, which tracebacks hide.
	Wrapper bool
	// Column counts from 1, and is 0 where the tables have none, as in Go.
	Column int
	// Home is the file of StartLine, where DWARF says so plainly.
	Home string
	// Copy tells apart the compiled copies of functions in one file, inlined or not. The
	// parts of a function that the compiler split have the same. Only a Survey sets it for Go.
	Copy uint64
	// Inlinable marks a function that DWARF describes apart from its copies, so it may have others.
	Inlinable bool
}

// A File is an executable or a library. It is not safe for concurrent use.
type File struct {
	*object.File
	golang  *goTable // nil if there is none
	goErr   error
	unwound *unwind.Table // nil until it is needed
}

// Open reads a file's headers. The reader must stay open while the File is used.
func Open(r io.ReaderAt, size int64) (*File, error) {
	parsed, err := object.Open(r, size)
	if err != nil {
		return nil, err
	}
	f := &File{File: parsed}
	f.golang, f.goErr = findGoTable(parsed)
	f.Trim()
	return f, nil
}

// IsGo reports whether the file has a Go function table.
func (f *File) IsGo() bool { return f.golang != nil }

// IsAMD64 reports whether the file's code is for x86-64.
func (f *File) IsAMD64() bool { return f.Machine() == elf.EM_X86_64 }

// FrameSize gives the bytes that a Go function has taken from the stack, while the instruction at an
// offset is next. On amd64 the return address is above those, and on arm64 it is the lowest of them.
func (f *File) FrameSize(offset process.FileOffset) (int, bool) {
	address, ok := f.AddressOf(offset)
	if !ok || f.golang == nil || !f.IsAMD64() && f.Machine() != elf.EM_AARCH64 {
		return 0, false
	}
	f.Limit.Allow(lookupTime)
	return f.golang.frameSize(address)
}

func isMangled(name string) bool {
	return len(name) > 2 && (name[:2] == "_Z" || name[:2] == "_R")
}

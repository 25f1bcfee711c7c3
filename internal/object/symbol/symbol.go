// Package symbol says which functions and lines are at a place in an ELF file: for
// Go from the runtime's own table, and for other code from DWARF and symbol tables.
// It knows nothing of samples or of where a file is mapped.
//
// Files are untrusted and may change while they are read. Every size is bounded,
// every call has a time limit, and damage costs names, never a panic.
package symbol

import (
	"debug/elf"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/process"
)

// ErrNotELF is what Open gives for a file of another kind.
var ErrNotELF = object.ErrNotELF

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
}

// A File is an executable or a library. It is not safe for concurrent use.
type File struct {
	*object.File
	golang *goTable // nil if there is none
	goErr  error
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

// FrameSize gives the distance in bytes from the stack pointer to the return
// address, while the instruction at an offset is next. It knows Go on amd64 only.
func (f *File) FrameSize(offset process.FileOffset) (int, bool) {
	address, ok := f.AddressOf(offset)
	if !ok || f.golang == nil || f.Machine() != elf.EM_X86_64 {
		return 0, false
	}
	f.Limit.Allow(lookupTime)
	return f.golang.frameSize(address)
}

var errTooSlow = fmt.Errorf("its tables take over %v to read", resolveTime)

// Resolve gives the frames at each offset, innermost first, and none where nothing
// is known. The error says why some may be missing; the result holds all the same.
// debug may be nil.
func (f *File) Resolve(offsets []process.FileOffset, debug *DebugSearch) ([][]Frame, error) {
	defer f.Trim()
	f.Limit.Allow(resolveTime)
	found := map[object.Address][]Frame{}
	var addresses, native []object.Address
	for _, offset := range offsets {
		if address, ok := f.AddressOf(offset); ok {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	for _, address := range slices.Compact(addresses) {
		if f.golang != nil {
			found[address] = f.golang.frames(address)
		}
		if found[address] == nil {
			native = append(native, address)
		}
	}
	err := f.goErr
	if len(native) > 0 {
		frames, nativeErr := f.resolveNative(native, debug)
		for i, address := range native {
			found[address] = frames[i]
		}
		if err == nil {
			err = nativeErr
		}
	}
	if f.Limit.Spent() {
		err = errTooSlow
	}
	result := make([][]Frame, len(offsets))
	for i, offset := range offsets {
		if address, ok := f.AddressOf(offset); ok {
			result[i] = found[address]
		}
	}
	return result, err
}

// resolveNative resolves sorted addresses. Symbol tables go first, as they are
// quick, and so are never what the time limit cuts off.
func (f *File) resolveNative(addresses []object.Address, debug *DebugSearch) ([][]Frame, error) {
	detailed := f.File
	if f.SectionHeader(".debug_info").Size == 0 && debug != nil {
		if separate, file := debug.find(f); separate != nil {
			defer file.Close()
			detailed = separate
		}
	}
	names := symbolNames(detailed, elf.SHT_SYMTAB, addresses)
	if slices.Contains(names, "") {
		for i, name := range symbolNames(f.File, elf.SHT_DYNSYM, addresses) {
			if names[i] == "" {
				names[i] = name
			}
		}
	}
	frames, err := dwarfFrames(detailed, addresses)
	d := demangler{names: map[string]string{}, limit: f.Limit}
	for i, name := range names {
		frames[i] = d.finish(frames[i], name)
	}
	return frames, err
}

func isMangled(name string) bool {
	return len(name) > 2 && (name[:2] == "_Z" || name[:2] == "_R")
}

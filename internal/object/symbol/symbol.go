// Package symbol says which functions and lines are at a place in an ELF file: for
// Go from the runtime's own table, and for other code from DWARF and symbol tables.
// It knows nothing of samples or of where a file is mapped.
//
// Files are untrusted and may change while they are read. Every size is bounded,
// every call has a time limit, and damage costs names, never a panic.
package symbol

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// ErrNotELF reports a file of another kind, such as a JIT's code cache.
var ErrNotELF = errors.New("it is not an ELF file")

// Time limits. Sound files take a small part of them, even on a busy machine.
const (
	openTime    = 3 * time.Second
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
	elf     *elfFile
	budget  *budget
	buildID string
	golang  *goTable // nil if there is none
	goErr   error
}

// Open reads a file's headers. The reader must stay open while the File is used.
func Open(r io.ReaderAt, size int64) (*File, error) {
	b := &budget{strings: map[string]string{}}
	b.allow(openTime)
	parsed, err := parseELF(r, size, b)
	if err != nil {
		return nil, err
	}
	f := &File{elf: parsed, budget: b, buildID: parsed.buildID()}
	f.golang, f.goErr = findGoTable(parsed)
	f.Trim()
	return f, nil
}

// BuildID is the GNU build id in hex, or "".
func (f *File) BuildID() string { return f.buildID }

// IsGo reports whether the file has a Go function table.
func (f *File) IsGo() bool { return f.golang != nil }

// Trim frees the cache of what has been read.
func (f *File) Trim() { f.elf.whole.source.pages = nil }

// FrameSize gives the distance in bytes from the stack pointer to the return
// address, while the instruction at an offset is next. It knows Go on amd64 only.
func (f *File) FrameSize(offset process.FileOffset) (int, bool) {
	address, ok := f.elf.addressOf(offset)
	if !ok || f.golang == nil || f.elf.machine != elf.EM_X86_64 {
		return 0, false
	}
	f.budget.allow(lookupTime)
	return f.golang.frameSize(address)
}

var errTooSlow = fmt.Errorf("its tables take over %v to read", resolveTime)

// Resolve gives the frames at each offset, innermost first, and none where nothing
// is known. The error says why some may be missing; the result holds all the same.
// debug may be nil.
func (f *File) Resolve(offsets []process.FileOffset, debug *DebugSearch) ([][]Frame, error) {
	defer f.Trim()
	f.budget.allow(resolveTime)
	found := map[elfAddress][]Frame{}
	var addresses, native []elfAddress
	for _, offset := range offsets {
		if address, ok := f.elf.addressOf(offset); ok {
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
	if f.budget.spent {
		err = errTooSlow
	}
	result := make([][]Frame, len(offsets))
	for i, offset := range offsets {
		if address, ok := f.elf.addressOf(offset); ok {
			result[i] = found[address]
		}
	}
	return result, err
}

// resolveNative resolves sorted addresses. Symbol tables go first, as they are
// quick, and so are never what the time limit cuts off.
func (f *File) resolveNative(addresses []elfAddress, debug *DebugSearch) ([][]Frame, error) {
	detailed := f.elf
	if f.elf.byName[".debug_info"].Size == 0 && debug != nil {
		if separate, file := debug.find(f); separate != nil {
			defer file.Close()
			detailed = separate
		}
	}
	names := symbolNames(detailed, elf.SHT_SYMTAB, addresses)
	if slices.Contains(names, "") {
		for i, name := range symbolNames(f.elf, elf.SHT_DYNSYM, addresses) {
			if names[i] == "" {
				names[i] = name
			}
		}
	}
	frames, err := dwarfFrames(detailed, addresses)
	d := demangler{names: map[string]string{}, budget: f.budget}
	for i, name := range names {
		if name != "" {
			if len(frames[i]) == 0 {
				frames[i] = make([]Frame, 1)
			}
			// DWARF has no qualified name for a C++ function that is local to its file.
			if outer := &frames[i][len(frames[i])-1]; outer.Function == "" || !isMangled(outer.Function) && isMangled(name) {
				outer.Function = name
			}
		}
		frames[i] = slices.DeleteFunc(frames[i], func(frame Frame) bool { return frame.Function == "" })
		for j := range frames[i] {
			d.apply(&frames[i][j].Frame)
		}
	}
	return frames, err
}

func isMangled(name string) bool {
	return len(name) > 2 && (name[:2] == "_Z" || name[:2] == "_R")
}

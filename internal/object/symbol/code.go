package symbol

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/process"
)

// Bounds on what a file can make a CodeReader hold.
const (
	maxFunctionSize = 1 << 20
	maxFunctions    = 1 << 21
)

// ErrNoFunction reports a place that no table of the file puts in a function.
var ErrNoFunction = errors.New("no function is known there")

// Code is the machine code of one function, as the file has it.
type Code struct {
	// Offset and Address are those of its first byte.
	Offset  process.FileOffset
	Address object.Address
	// Bytes includes, in Go, the padding up to the next function.
	Bytes []byte
}

// A CodeReader finds whole functions in a File, and like it is not safe for
// concurrent use. It indexes native code on first need, so keep one for each file.
type CodeReader struct {
	file *File
	// symbols is sorted by start, and nil until it is read.
	symbols []extent
}

type extent struct {
	start object.Address
	size  uint64
}

// CodeReader returns a new reader of the file's functions.
func (f *File) CodeReader() *CodeReader { return &CodeReader{file: f} }

// FunctionAt reads the function that holds an offset. Its bounds come from Go's own
// table, or else the symbol tables, or else the unwind tables, which stripping leaves.
func (r *CodeReader) FunctionAt(offset process.FileOffset) (Code, error) {
	address, ok := r.file.AddressOf(offset)
	if !ok {
		return Code{}, ErrNoFunction
	}
	fn, ok := r.find(address)
	if !ok {
		return Code{}, ErrNoFunction
	}
	if fn.size > maxFunctionSize {
		return Code{}, fmt.Errorf("the function at %#x is over %d MiB", fn.start, maxFunctionSize>>20)
	}
	start, _ := r.file.OffsetOf(fn.start)
	code := Code{Offset: start, Address: fn.start, Bytes: make([]byte, fn.size)}
	if err := r.file.ReadLoaded(code.Bytes, fn.start); err != nil {
		return Code{}, fmt.Errorf("the function at %#x is cut short: %w", fn.start, err)
	}
	if uint64(offset-code.Offset) != uint64(address-fn.start) {
		return Code{}, fmt.Errorf("the function at %#x lies in overlapping segments", fn.start)
	}
	return code, nil
}

func (r *CodeReader) find(address object.Address) (extent, bool) {
	f := r.file
	if f.golang != nil {
		f.Limit.Allow(lookupTime)
		if fn, pc, ok := f.golang.find(address); ok && pc < fn.size {
			return extent{address - object.Address(pc), fn.size}, true
		}
	}
	if fn, ok := r.findSymbol(address); ok {
		return fn, true
	}
	fn, ok := f.unwindTable().FunctionAt(address)
	return extent{fn.Start, fn.Size}, ok
}

func (f *File) unwindTable() *unwind.Table {
	if f.unwound == nil {
		f.unwound = unwind.Open(f.File)
	}
	return f.unwound
}

// FunctionStarts gives the start of the function at each offset by the unwind tables, or 0.
func (f *File) FunctionStarts(offsets []process.FileOffset) []object.Address {
	starts, began := make([]object.Address, len(offsets)), time.Now()
	for i, offset := range offsets {
		if address, ok := f.AddressOf(offset); ok && time.Since(began) < resolveTime {
			if fn, ok := f.unwindTable().FunctionAt(address); ok {
				starts[i] = fn.Start
			}
		}
	}
	return starts
}

func (r *CodeReader) findSymbol(address object.Address) (extent, bool) {
	if r.symbols == nil {
		r.file.Limit.Allow(resolveTime)
		all := symbolExtents(r.file.File)
		r.file.Trim()
		slices.SortFunc(all, func(a, b extent) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.size, b.size)) })
		r.symbols = append([]extent{}, slices.Compact(all)...)
	}
	all := r.symbols
	i := sort.Search(len(all), func(i int) bool { return all[i].start > address }) - 1
	if i < 0 || uint64(address-all[i].start) >= all[i].size {
		return extent{}, false
	}
	return all[i], true
}

func symbolExtents(f *object.File) []extent {
	var all []extent
	for _, kind := range symbolTables {
		for s := range f.SymbolTable(kind).Functions {
			if all = append(all, extent{s.Start, s.Size}); len(all) >= maxFunctions {
				return all
			}
		}
	}
	return all
}

package symbol

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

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
	// Offset and Address, the ELF virtual address, are those of its first byte.
	Offset  process.FileOffset
	Address uint64
	// Bytes includes, in Go, the padding up to the next function.
	Bytes []byte
}

// Machine is the processor that the file's code is for.
func (f *File) Machine() elf.Machine { return f.elf.machine }

// AddressOf gives the ELF virtual address of what lies at an offset.
func (f *File) AddressOf(offset process.FileOffset) (uint64, bool) {
	address, ok := f.elf.addressOf(offset)
	return uint64(address), ok
}

// OffsetOf gives the offset of what is loaded at an ELF virtual address.
func (f *File) OffsetOf(address uint64) (process.FileOffset, bool) {
	r := f.elf.loadedAt(elfAddress(address))
	return process.FileOffset(r.start), r.size > 0
}

// A CodeReader finds whole functions in a File, and like it is not safe for
// concurrent use. It indexes native code on first need, so keep one for each file.
type CodeReader struct {
	file *File
	// Each index is sorted by start, and nil until it is read.
	symbols, unwound []extent
}

type extent struct {
	start elfAddress
	size  uint64
}

// CodeReader returns a new reader of the file's functions.
func (f *File) CodeReader() *CodeReader { return &CodeReader{file: f} }

// FunctionAt reads the function that holds an offset. Its bounds come from Go's own
// table, or else the symbol tables, or else .eh_frame, which stripping leaves.
func (r *CodeReader) FunctionAt(offset process.FileOffset) (Code, error) {
	address, ok := r.file.elf.addressOf(offset)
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
	text := r.file.elf.loadedAt(fn.start)
	code := Code{Offset: process.FileOffset(text.start), Address: uint64(fn.start), Bytes: make([]byte, fn.size)}
	if _, err := io.ReadFull(text.stream(), code.Bytes); err != nil {
		return Code{}, fmt.Errorf("the function at %#x is cut short: %w", fn.start, err)
	}
	if uint64(offset-code.Offset) != uint64(address-fn.start) {
		return Code{}, fmt.Errorf("the function at %#x lies in overlapping segments", fn.start)
	}
	return code, nil
}

func (r *CodeReader) find(address elfAddress) (extent, bool) {
	f := r.file
	if f.golang != nil {
		f.budget.allow(lookupTime)
		if fn, pc, ok := f.golang.find(address); ok && pc < fn.size {
			return extent{address - elfAddress(pc), fn.size}, true
		}
	}
	if fn, ok := r.search(&r.symbols, symbolExtents, address); ok {
		return fn, true
	}
	return r.search(&r.unwound, unwindExtents, address)
}

// search looks in an index, which it reads first if need be.
func (r *CodeReader) search(index *[]extent, read func(*elfFile) []extent, address elfAddress) (extent, bool) {
	if *index == nil {
		r.file.budget.allow(resolveTime)
		all := read(r.file.elf)
		r.file.Trim()
		slices.SortFunc(all, func(a, b extent) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.size, b.size)) })
		*index = append([]extent{}, slices.Compact(all)...)
	}
	all := *index
	i := sort.Search(len(all), func(i int) bool { return all[i].start > address }) - 1
	if i < 0 || uint64(address-all[i].start) >= all[i].size {
		return extent{}, false
	}
	return all[i], true
}

func symbolExtents(f *elfFile) []extent {
	var all []extent
	for _, table := range f.sections {
		if kind := elf.SectionType(table.Type); kind != elf.SHT_SYMTAB && kind != elf.SHT_DYNSYM {
			continue
		}
		for c := f.contents(table).at(0); len(all) < maxFunctions; {
			// Elf64_Sym
			_, info, _, section, start, size := c.u32(), c.u8(), c.u8(), c.u16(), elfAddress(c.u64()), c.u64()
			if c.failed {
				break
			}
			if t := elf.ST_TYPE(info); (t == elf.STT_FUNC || t == elf.STT_GNU_IFUNC) && section != uint64(elf.SHN_UNDEF) && size > 0 {
				all = append(all, extent{start, size})
			}
		}
	}
	return all
}

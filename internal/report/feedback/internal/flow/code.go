// Package flow works out how often each instruction of an x86-64 binary ran, and where control went from it.
// It knows no format of a compiler's, and no process.
//
// Counters give both ways of each conditional jump, and each function's entries. Straight code, direct jumps
// and direct calls follow from those. So does a case of a switch, if it alone can explain a count further on.
// The other cases, and the targets of indirect calls, are fitted to the counts with the help of samples.
package flow

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
	"sort"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
)

// A Span is the code of a function, from Start up to End.
type Span struct{ Start, End object.Address }

// Code is a binary's functions, decoded.
type Code struct {
	file *object.File
	// functions and instructions are in the order of their addresses.
	functions    []function
	instructions []instruction
	// named has every address that an instruction may hold as an operand.
	named map[object.Address]bool
	// relocated has the words that the loader fills in, and what they then point to.
	relocated map[object.Address]object.Address
}

type function struct {
	Span
	bytes []byte
	// first and limit are the range of its instructions.
	first, limit int32
	tables       []*table
	// pointedTo says that its address is taken or exported, so that anything may call it.
	pointedTo bool
	// called says that a direct call leads to it, which none does to the cold part of a function.
	called bool
}

// An instruction is kept small, as there may be ten million.
type instruction struct {
	at object.Address
	// to is the instruction to which a direct jump or call goes, or -1.
	to, function int32
	size         uint8
	kind         x86.Kind
	padding      bool
	// leads marks the start of a basic block.
	leads bool
}

func (in *instruction) calls() bool {
	return in.kind == x86.Call || in.kind == x86.IndirectCall || in.kind == x86.Syscall
}

// Read decodes the functions at some spans. It leaves out any that overlaps an earlier one, or does not decode.
func Read(file *object.File, spans []Span) (*Code, error) {
	if file.Machine() != elf.EM_X86_64 {
		return nil, errors.New("it is not for x86-64")
	}
	c := &Code{file: file, named: map[object.Address]bool{}, relocated: map[object.Address]object.Address{}}
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	var targets []object.Address
	var end object.Address
	for _, span := range spans {
		if span.Start < end || span.End <= span.Start {
			continue
		}
		const largest = 64 << 20
		bytes, _ := file.LoadedAt(span.Start).Slice(0, uint64(span.End-span.Start)).ReadAll(largest) // nothing does not decode
		if decoded, err := x86.Decode(bytes, span.Start); err == nil && decoded.End() == span.End {
			targets, end = c.add(span, bytes, decoded, targets), span.End
		}
	}
	c.link(targets)
	c.findPointers()
	for i := range c.functions {
		c.findTables(&c.functions[i])
	}
	if file.Limit.Spent() {
		return nil, errors.New("it takes too long to read")
	}
	return c, nil
}

// add appends the target of each instruction to a list.
func (c *Code) add(span Span, bytes []byte, decoded *x86.Function, targets []object.Address) []object.Address {
	f := function{Span: span, bytes: bytes, first: int32(len(c.instructions))}
	for _, in := range decoded.Instructions {
		c.instructions = append(c.instructions, instruction{at: in.Address, function: int32(len(c.functions)), size: uint8(len(in.Bytes)), kind: in.Kind, padding: in.IsPadding()})
		targets = append(targets, in.Target)
		if address := operandOf(in); address != 0 {
			c.named[address] = true
		}
	}
	f.limit = int32(len(c.instructions))
	c.functions = append(c.functions, f)
	return targets
}

// operandOf gives the address that an instruction may name, other than as a direct target, or 0.
func operandOf(in x86.Instruction) object.Address {
	if at, address := in.Reference(); at != 0 {
		return address
	}
	// Code that is not position-independent has addresses in its last four bytes, and is loaded above any small number.
	if size := len(in.Bytes); size >= 5 && !in.Direct() {
		if address := binary.LittleEndian.Uint32(in.Bytes[size-4:]); address >= 1<<21 {
			return object.Address(address)
		}
	}
	return 0
}

func (c *Code) link(targets []object.Address) {
	for i := range c.instructions {
		in := &c.instructions[i]
		if in.to = -1; targets[i] != 0 {
			in.to = c.index(targets[i])
		}
		if in.to >= 0 {
			c.instructions[in.to].leads = true
			c.functionOf(in.to).called = c.functionOf(in.to).called || in.kind == x86.Call
		}
		if next := c.after(int32(i)); next >= 0 && in.kind == x86.Conditional {
			c.instructions[next].leads = true
		}
	}
}

// findPointers looks through the data, which includes the relocations and the exported symbols.
func (c *Code) findPointers() {
	byStart := make(map[object.Address]*function, len(c.functions))
	for i := range c.functions {
		f := &c.functions[i]
		byStart[f.Start], f.pointedTo = f, c.named[f.Start] || f.Start == c.file.Entry
	}
	for _, s := range c.file.Sections {
		if elf.SectionFlag(s.Flags)&(elf.SHF_ALLOC|elf.SHF_EXECINSTR) != elf.SHF_ALLOC {
			continue
		}
		for words := c.file.Contents(s).At(-s.Addr & 7); !words.Failed(); {
			if f := byStart[object.Address(words.U64())]; f != nil {
				f.pointedTo = true
			}
		}
		for entries := c.file.Contents(s).At(0); elf.SectionType(s.Type) == elf.SHT_RELA && !entries.Failed(); { //nolint:misspell // ELF's name
			if place, kind, addend := entries.U64(), entries.U64(), entries.U64(); kind == uint64(elf.R_X86_64_RELATIVE) {
				c.relocated[object.Address(place)] = object.Address(addend)
			}
		}
	}
}

// holding finds the instruction that holds an address, or gives -1.
func (c *Code) holding(at object.Address) int32 {
	i := sort.Search(len(c.instructions), func(i int) bool { return c.instructions[i].at > at }) - 1
	if i < 0 || at-c.instructions[i].at >= object.Address(c.instructions[i].size) {
		return -1
	}
	return int32(i)
}

// index finds the instruction that starts at an address, or gives -1.
func (c *Code) index(at object.Address) int32 {
	if i := c.holding(at); i >= 0 && c.instructions[i].at == at {
		return i
	}
	return -1
}

func (c *Code) functionOf(i int32) *function { return &c.functions[c.instructions[i].function] }

// after gives the instruction that follows another in its function, or -1.
func (c *Code) after(i int32) int32 {
	if i+1 < c.functionOf(i).limit {
		return i + 1
	}
	return -1
}

// enters reports whether a direct jump or call is an entry of the function that it reaches.
func (c *Code) enters(i int32) bool {
	in := &c.instructions[i]
	return in.to >= 0 && c.functionOf(in.to).first == in.to && (in.kind == x86.Call || c.instructions[in.to].function != in.function)
}

func (c *Code) bytesOf(i int32) []byte {
	f, in := c.functionOf(i), &c.instructions[i]
	return f.bytes[in.at-f.Start:][:in.size]
}

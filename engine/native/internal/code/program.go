// Package code reads the machine code of an executable or a library whole: its functions, their
// instructions, and every place where control may come into them. It knows no process, and changes nothing.
//
// A place that is missed could be overwritten, so they are over-estimated. A function that shows
// signs of more than can be found is left out.
package code

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/x86"
)

// An Offset is a place in a file's code, in bytes from the start of its executable segment.
// It may lie outside that, as the data that code refers to does.
type Offset int32

// Text is the executable segment of a file.
type Text struct {
	Base  object.Address
	Bytes []byte
	// Sections are the parts that hold code.
	Sections []Span
}

// A Span is the bytes from Start up to End.
type Span struct{ Start, End Offset }

// Holds reports whether a place lies in it.
func (s Span) Holds(at Offset) bool { return s.Start <= at && at < s.End }

// maxText keeps the copy, and all that it refers to, within reach of 32 bits.
const maxText = 256 << 20

// ReadText gives errors that speak of the file as "it".
func ReadText(file *object.File) (*Text, error) {
	segments := slices.DeleteFunc(slices.Clone(file.Segments), func(s elf.Prog64) bool {
		return elf.ProgType(s.Type) != elf.PT_LOAD || elf.ProgFlag(s.Flags)&elf.PF_X == 0
	})
	switch {
	case file.Machine() != elf.EM_X86_64:
		return nil, errors.New("it is not for x86-64")
	case len(segments) != 1:
		return nil, fmt.Errorf("it has %d segments of code", len(segments))
	}
	bytes, err := file.Segment(segments[0]).ReadAll(maxText)
	if err != nil {
		return nil, fmt.Errorf("its code cannot be read: %w", err)
	}
	t := &Text{Base: object.Address(segments[0].Vaddr), Bytes: bytes}
	for _, s := range file.Sections {
		if span, inside := t.span(object.Address(s.Addr), s.Size); inside && elf.SectionFlag(s.Flags)&elf.SHF_EXECINSTR != 0 {
			t.Sections = append(t.Sections, span)
		}
	}
	if t.Sections == nil {
		return nil, errors.New("it has no section headers")
	}
	return t, nil
}

func (t *Text) span(start object.Address, size uint64) (s Span, inside bool) {
	at, all := uint64(start-t.Base), uint64(len(t.Bytes))
	return Span{Offset(at), Offset(at + size)}, at < all && size <= all-at && size > 0
}

// Address gives the ELF address of a place.
func (t *Text) Address(at Offset) object.Address { return t.Base + object.Address(at) }

// Decode decodes at a place. The instruction's addresses are offsets.
func (t *Text) Decode(at, end Offset) (x86.Instruction, bool) {
	return x86.First(t.Bytes[at:end], object.Address(at))
}

// A Program is a file's code, decoded.
type Program struct {
	*Text
	// Functions and Code are in the order of their places. A function that does not decode has no Code.
	Functions []Function
	Code      []Instruction
	// Go is nil unless it has Go's runtime.
	Go *GoRuntime
	// Constants has the words that [Program.Bind] went by, and the places that they point to.
	Constants map[Offset]Offset
}

// A Function is as the file's tables bound it.
type Function struct {
	Span
	// Name is set for Go code only.
	Name string
	// First and Limit are the range of its instructions in Code.
	First, Limit int32
	// Padding is the number of bytes after it that never run.
	Padding Offset
	// LeftOut is the reason why it is not counted.
	LeftOut string
	// Unchosen says that nobody asked for it, as for the parts of Go's runtime.
	Unchosen bool
}

// An Instruction is kept small, as there may be ten million.
type Instruction struct {
	At Offset
	// Target is that of a direct jump or call, or else what a Reference names.
	Target Offset
	// To is the index of the instruction at the target of a jump or call, or -1.
	To       int32
	Function int32
	Size     uint8
	Kind     x86.Kind
	// Condition is that of a conditional jump.
	Condition x86.Condition
	// Reference is where in it an operand that is relative to RIP lies, or 0.
	Reference uint8
	Marks     Marks
}

// Marks are facts about an instruction.
type Marks uint8

const (
	// Entry is where control may come by other means than a direct jump or falling through.
	Entry Marks = 1 << iota
	// JumpTarget is that of a direct jump.
	JumpTarget
	// NeedsFlags says that the flags which come to it may be read, by it or later.
	NeedsFlags
	// Landing is endbr64.
	Landing
	// Padding does nothing.
	Padding
	readsFlags
	setsFlags
	takesAddress
)

// Is reports whether it has any of these marks.
func (in *Instruction) Is(marks Marks) bool { return in.Marks&marks != 0 }

// End is the place after it.
func (in *Instruction) End() Offset { return in.At + Offset(in.Size) }

// GoesOn reports whether control passes straight to what follows it. After a call it comes back there.
func (in *Instruction) GoesOn() bool { return in.Kind == x86.Other || in.Kind == x86.Conditional }

// Jumps reports a direct jump, conditional or not.
func (in *Instruction) Jumps() bool { return in.Kind == x86.Jump || in.Kind == x86.Conditional }

// Calls reports a call of a function or of the kernel.
func (in *Instruction) Calls() bool {
	return in.Kind == x86.Call || in.Kind == x86.IndirectCall || in.Kind == x86.Syscall
}

// Read decodes a file.
func Read(file *symbol.File, text *Text) (*Program, error) {
	p := &Program{Text: text}
	landingPads := p.findFunctions(file)
	if len(p.Functions) == 0 {
		return nil, errors.New("it has no table of its functions")
	}
	p.decode()
	if file.IsGo() {
		var err error
		if p.Go, err = p.findGoRuntime(); err != nil {
			return nil, err
		}
	}
	p.findEntries(file.File, landingPads)
	p.findLiveFlags()
	return p, nil
}

// Index finds the instruction that starts at a place, or gives -1.
func (p *Program) Index(at Offset) int32 {
	if i, found := slices.BinarySearchFunc(p.Code, at, func(in Instruction, at Offset) int { return cmp.Compare(in.At, at) }); found {
		return int32(i)
	}
	return -1
}

// Next gives the instruction that directly follows another, or -1.
func (p *Program) Next(i int32) int32 {
	if int(i)+1 < len(p.Code) && p.Code[i+1].At == p.Code[i].End() {
		return i + 1
	}
	return -1
}

// Counted reports whether there is such an instruction, in a function that is not left out.
func (p *Program) Counted(i int32) bool {
	return i >= 0 && p.Functions[p.Code[i].Function].LeftOut == ""
}

// Starts reports whether an instruction is the first of its function.
func (p *Program) Starts(i int32) bool { return p.Functions[p.Code[i].Function].First == i }

// functionAt gives nil for a place in none.
func (p *Program) functionAt(at Offset) *Function {
	i := sort.Search(len(p.Functions), func(i int) bool { return p.Functions[i].End > at })
	if i < len(p.Functions) && p.Functions[i].Holds(at) {
		return &p.Functions[i]
	}
	return nil
}

// LeaveOutAt leaves out the function that holds a place, if one does.
func (p *Program) LeaveOutAt(at Offset, reason string) {
	if f := p.functionAt(at); f != nil {
		f.LeaveOut(reason)
	}
}

// LeaveOut keeps the first reason that it is given.
func (f *Function) LeaveOut(reason string) { f.LeftOut = cmp.Or(f.LeftOut, reason) }

func isGoRuntime(name string) bool {
	return slices.ContainsFunc([]string{"runtime.", "runtime/internal/", "runtime/cgo.", "internal/runtime/", "syscall.", "internal/syscall/"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

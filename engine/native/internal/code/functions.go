package code

import (
	"bytes"
	"cmp"
	"debug/elf"
	"slices"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/object/x86"
)

// Reasons for leaving out a function.
const (
	UsesGS           = "it uses the GS register"
	MakesSystemCalls = "it makes system calls"
)

// findFunctions goes by Go's table, then the unwind tables, and then the symbols. It returns the landing pads.
func (p *Program) findFunctions(file *symbol.File) (landingPads []object.Address) {
	var stubs []Span
	for _, name := range []string{".plt", ".plt.got", ".plt.sec", ".iplt"} {
		s := file.SectionHeader(name)
		if span, inside := p.span(object.Address(s.Addr), s.Size); inside {
			stubs = append(stubs, span)
		}
	}
	var more []Function
	add := func(start object.Address, size uint64, f Function) {
		var inside bool
		f.Span, inside = p.span(start, size)
		holds := func(s Span) bool { return s.Holds(f.Start) && f.End <= s.End }
		if inside && slices.ContainsFunc(p.Sections, holds) && !slices.ContainsFunc(stubs, holds) {
			more = append(more, f)
		}
	}
	for g := range file.GoFunctions {
		f := Function{Name: g.Name, Unchosen: isGoRuntime(g.Name)}
		if f.Unchosen {
			f.LeaveOut("it is part of Go's runtime")
		} else if g.Assembly {
			f.LeaveOut("it is in Go's assembly language")
		}
		add(g.Start, g.Size, f)
	}
	p.fillIn(&more)
	unwind.Open(file.File).Functions(func(u unwind.Function, pads []object.Address, known bool) bool {
		var f Function
		if !known {
			f.LeaveOut("its exception table cannot be read")
		}
		add(u.Start, u.Size, f)
		landingPads = append(landingPads, pads...)
		return true
	})
	p.fillIn(&more)
	for _, kind := range []elf.SectionType{elf.SHT_SYMTAB, elf.SHT_DYNSYM} {
		for s := range file.SymbolTable(kind).Functions {
			add(s.Start, s.Size, Function{})
		}
	}
	p.fillIn(&more)
	return landingPads
}

func byStart(a, b Function) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
}

// fillIn takes those of more that overlap no other.
func (p *Program) fillIn(more *[]Function) {
	slices.SortFunc(*more, byStart)
	old, next, end := p.Functions, 0, Offset(0)
	for _, f := range *more {
		for next < len(old) && old[next].End <= f.Start {
			next++
		}
		if f.Start >= end && (next == len(old) || f.End <= old[next].Start) {
			p.Functions, end = append(p.Functions, f), f.End
		}
	}
	slices.SortFunc(p.Functions, byStart)
	*more = nil
}

func (p *Program) decode() {
	p.Code = make([]Instruction, 0, len(p.Bytes)/4)
	for i := range p.Functions {
		f := &p.Functions[i]
		f.First = int32(len(p.Code))
		for at := f.Start; at < f.End; {
			in, ok := p.Decode(at, f.End)
			if !ok {
				f.LeaveOut("it does not decode")
				p.Code = p.Code[:f.First]
				break
			}
			p.Code, at = append(p.Code, f.admit(in, int32(i))), Offset(in.Next())
		}
		f.Limit = int32(len(p.Code))
	}
	for i := range p.Code {
		if in := &p.Code[i]; in.Jumps() || in.Kind == x86.Call {
			in.To = p.Index(in.Target)
		}
	}
	p.findPadding()
	p.spareCancellation()
}

func (f *Function) admit(in x86.Instruction, function int32) Instruction {
	out := Instruction{At: Offset(in.Address), Target: Offset(in.Target), To: -1, Function: function, Size: uint8(len(in.Bytes)), Kind: in.Kind, Condition: in.Condition}
	if at, address := in.Reference(); at != 0 {
		if out.Reference, out.Target = uint8(at), Offset(address); in.TakesAddress() {
			out.Marks |= takesAddress
		}
	}
	switch flags := in.Flags(); {
	case flags == x86.ReadsFlags && in.Kind != x86.Syscall: // the kernel only gives them back
		out.Marks |= readsFlags
	case flags == x86.SetsFlags:
		out.Marks |= setsFlags
	case in.IsPadding():
		out.Marks |= Padding
	case in.IsLanding():
		out.Marks |= Landing
	}
	switch {
	case in.Kind == x86.Syscall: // handlers of signals know such code by its address
		f.LeaveOut(MakesSystemCalls)
	case in.UsesGS():
		f.LeaveOut(UsesGS)
	case !in.CanMove():
		f.LeaveOut("it has an instruction that cannot be moved")
	}
	return out
}

// findPadding believes only in gaps that are padding throughout.
func (p *Program) findPadding() {
	const longest = 64
	for i := range p.Functions[:len(p.Functions)-1] {
		f, next := &p.Functions[i], p.Functions[i+1].Start
		if f.First == f.Limit || p.Code[f.Limit-1].GoesOn() || p.Code[f.Limit-1].Calls() || next-f.End > longest {
			continue
		}
		at := f.End
		for in, ok := p.Decode(at, next); ok && in.IsPadding(); in, ok = p.Decode(at, next) {
			at = Offset(in.Next())
		}
		if at == next {
			f.Padding = next - f.End
		}
	}
}

// spareCancellation leaves out what glibc calls around a system call, to let a signal cancel the
// thread. That unwinds the stack from wherever the thread is, and no unwinder knows the copy.
func (p *Program) spareCancellation() {
	exchange, threadPointer := []byte{0xf0, 0x0f, 0xb1}, []byte{0x64, 0x48, 0x8b} // lock cmpxchg; mov %fs:
	for _, f := range p.Functions {
		own := p.Code[f.First:f.Limit]
		if !slices.ContainsFunc(own, func(in Instruction) bool { return in.Kind == x86.Syscall }) {
			continue
		}
		for _, in := range own {
			if in.Kind != x86.Call || in.To < 0 {
				continue
			}
			const largest = 256
			callee := &p.Functions[p.Code[in.To].Function]
			if body := p.Bytes[callee.Start:callee.End]; len(body) < largest && bytes.Contains(body, exchange) && bytes.Contains(body, threadPointer) {
				callee.LeaveOut("a thread may be cancelled in it")
			}
		}
	}
}

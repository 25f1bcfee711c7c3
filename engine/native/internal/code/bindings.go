package code

import "github.com/branchd/branchd/internal/object/x86"

// A library calls its own exported functions through stubs, which jump to where the loader has
// said. Where that can no longer change, the copy of the callee can be called straight away.

// Bind finds such calls and tail calls, and sets their To. constant gives the place that a word points to, if that word is read-only.
func (p *Program) Bind(constant func(word Offset) (Offset, bool)) {
	p.Constants = map[Offset]Offset{}
	callees := map[Offset]int32{}
	for i := range p.Code {
		in := &p.Code[i]
		if in.To >= 0 || in.Kind != x86.Call && in.Kind != x86.Jump {
			continue
		}
		callee, known := callees[in.Target]
		if !known {
			callee = p.calleeOf(in.Target, constant)
			callees[in.Target] = callee
		}
		if callee >= 0 && (in.Kind == x86.Call || p.Code[callee].Function != in.Function) {
			in.To = callee
		}
	}
}

// calleeOf gives -1 unless a stub leads to the start of a function.
func (p *Program) calleeOf(stub Offset, constant func(Offset) (Offset, bool)) int32 {
	word, is := p.StubAt(stub)
	if !is || p.functionAt(stub) != nil {
		return -1
	}
	to, fixed := constant(word)
	if i := p.Index(to); fixed && i >= 0 && p.Starts(i) {
		p.Constants[word] = to
		return i
	}
	return -1
}

// StubAt gives the word through which the code at a place jumps, if that is all it does.
func (t *Text) StubAt(at Offset) (word Offset, is bool) {
	end := Offset(len(t.Bytes))
	if at < 0 || at >= end {
		return 0, false
	}
	in, ok := t.Decode(at, end)
	if ok && in.IsLanding() {
		in, ok = t.Decode(Offset(in.Next()), end)
	}
	if !ok || in.Kind != x86.IndirectJump || !in.CanMove() {
		return 0, false
	}
	field, address := in.Reference()
	return Offset(address), field != 0
}

package code

import "github.com/branchd/branchd/internal/object/x86"

// findLiveFlags marks the instructions before which an increment would change what the program does.
//
// No calling convention passes flags, but Go keeps them across its calls of duffzero, and assembly
// may do anything. So a read that is certain reaches back through calls. One that is only feared,
// beyond an indirect jump, does not.
func (p *Program) findLiveFlags() {
	p.spreadFlags(func(i int32, in *Instruction) bool {
		return in.Calls() && p.needs(p.Next(i)) || in.Kind == x86.Call && p.needs(in.To)
	})
	for i := range int32(len(p.Code)) {
		// What follows a call that never returns is reached by a jump.
		if in, next := &p.Code[i], p.Next(i); in.Kind == x86.Call && in.To >= 0 && p.needs(next) && !p.Code[next].Is(JumpTarget) && !p.Starts(next) {
			p.Functions[p.Code[in.To].Function].LeaveOut("its caller reads the flags that it leaves")
		}
	}
	// One through a pointer in static data is a tail call.
	p.spreadFlags(func(_ int32, in *Instruction) bool { return in.Kind == x86.IndirectJump && in.Reference == 0 })
}

func (p *Program) needs(i int32) bool { return i >= 0 && p.Code[i].Is(NeedsFlags) }

func (p *Program) spreadFlags(also func(int32, *Instruction) bool) {
	for changed := true; changed; {
		changed = false
		for i := int32(len(p.Code)) - 1; i >= 0; i-- {
			in := &p.Code[i]
			if in.Is(NeedsFlags) || in.Is(setsFlags) {
				continue
			}
			if in.Is(readsFlags) || in.GoesOn() && p.NeedsFlagsAt(p.Next(i), in.End()) || in.Jumps() && p.NeedsFlagsAt(in.To, in.Target) || also(i, in) {
				in.Marks, changed = in.Marks|NeedsFlags, true
			}
		}
	}
}

// NeedsFlagsAt is for a place, and the instruction there or -1. Code outside all functions is a stub that calls one.
func (p *Program) NeedsFlagsAt(i int32, at Offset) bool {
	if i >= 0 {
		return p.Code[i].Is(NeedsFlags)
	}
	f := p.functionAt(at)
	return f != nil && f.Start != at
}

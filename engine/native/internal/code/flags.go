package code

import "github.com/branchd/branchd/internal/object/x86"

// findLiveFlags marks the instructions before which an increment would change what the program does.
// No calling convention passes flags to or from a function.
func (p *Program) findLiveFlags() {
	for changed := true; changed; {
		changed = false
		for i := int32(len(p.Code)) - 1; i >= 0; i-- {
			if in := &p.Code[i]; !in.Is(NeedsFlags) && (in.Is(readsFlags) || !in.Is(setsFlags) && p.passesFlags(i)) {
				in.Marks, changed = in.Marks|NeedsFlags, true
			}
		}
	}
}

func (p *Program) passesFlags(i int32) bool {
	in := &p.Code[i]
	// One through a pointer in static data is a tail call.
	return in.Kind == x86.IndirectJump && in.Reference == 0 ||
		in.GoesOn() && p.NeedsFlagsAt(p.Next(i), in.End()) || in.Jumps() && p.NeedsFlagsAt(in.To, in.Target)
}

// NeedsFlagsAt is for a place, and the instruction there or -1. Code outside all functions is a stub that calls one.
func (p *Program) NeedsFlagsAt(i int32, at Offset) bool {
	if i >= 0 {
		return p.Code[i].Is(NeedsFlags)
	}
	f := p.functionAt(at)
	return f != nil && f.Start != at
}

package plan

import (
	"slices"

	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/internal/object/x86"
)

const (
	pageSize = 4096
	// A short pad is a jump of two bytes to a slot: a long jump in bytes that no longer run.
	long, short = code.JumpSize, 2
)

// A pad leads from an instruction to its copy.
type pad struct {
	instruction int32
	slot        code.Offset // of its long jump, which for a long pad is the pad itself
	// counts is set for a function's entry.
	counts bool
}

// The states of a byte of the original code.
const (
	live  = iota
	dead  // it cannot run while its page is patched
	taken // by a patch, or by code that must go on running in place
)

// The states of an instruction.
const (
	// anchor is a place that control may come to, or that must stay as it is. No pad covers one.
	anchor = 1 << iota
	visited
	// counting is on the way from a function's start to the pad that counts its entries.
	counting
	// unreached is padding that never runs, and has no copy.
	unreached
)

type planner struct {
	*code.Program
	bytes, states []uint8
	pads          []pad
	// shorts are the indexes of pads that have no slot yet.
	shorts      []int
	countsCalls []bool
	failed      bool
}

func newPlanner(p *code.Program) *planner {
	return &planner{Program: p, bytes: make([]uint8, len(p.Bytes)), states: make([]uint8, len(p.Code)), countsCalls: make([]bool, len(p.Functions))}
}

// run reports success. Otherwise it has left out a function, which may give others more entries.
func (p *planner) run() bool {
	entries := p.findEntries()
	p.findPadding()
	for f := range p.Functions {
		if function := &p.Functions[f]; function.LeftOut == "" {
			p.countsCalls[f] = p.padStart(function.First)
		}
	}
	for _, i := range entries {
		if !p.Starts(i) || !p.countsCalls[p.Code[i].Function] {
			p.enter(i)
		}
	}
	for _, i := range p.shorts {
		p.findSlot(i)
	}
	return !p.failed
}

// findEntries marks the anchors, and returns those to which control comes from outside the copy.
func (p *planner) findEntries() (entries []int32) {
	enter := func(i int32) {
		if p.Counted(i) {
			entries, p.states[i] = append(entries, i), p.states[i]|anchor
		}
	}
	for i := range int32(len(p.Code)) {
		in := &p.Code[i]
		if in.Is(code.Entry|code.JumpTarget) || in.Calls() || in.Kind == x86.Trap && !in.Is(code.Padding) {
			p.states[i] |= anchor
		}
		if in.Is(code.Entry) {
			enter(i)
		}
		if in.Jumps() && !p.Counted(i) {
			enter(in.To)
		}
	}
	return entries
}

// findPadding marks what is dead from the start.
func (p *planner) findPadding() {
	for _, f := range p.Functions {
		if f.LeftOut != "" {
			continue
		}
		p.mark(f.End, f.End+f.Padding, dead)
		reached := true
		for i := f.First; i < f.Limit; i++ {
			in := &p.Code[i]
			if reached = reached || p.states[i]&anchor != 0; !reached && in.Is(code.Padding) {
				p.mark(in.At, in.End(), dead)
				p.states[i] |= unreached
			}
			reached = reached && in.GoesOn()
		}
	}
}

// mark never lowers a byte's state.
func (p *planner) mark(from, to code.Offset, state uint8) {
	for at := from; at < to; at++ {
		p.bytes[at] = max(p.bytes[at], state)
	}
}

func (p *planner) pageEnd(at code.Offset) code.Offset {
	return at + pageSize - code.Offset(p.Address(at)%pageSize)
}

// room is the number of bytes that only an instruction leads to, itself included, within its page.
func (p *planner) room(i int32) code.Offset {
	in := &p.Code[i]
	if in.Is(code.Landing) || in.Calls() || in.Kind == x86.Trap {
		return 0
	}
	const enough = 64
	f, last := &p.Functions[in.Function], i
	for last+1 < f.Limit && p.states[last+1]&anchor == 0 && p.Code[last].At-in.At < enough {
		last++
	}
	end := p.Code[last].End()
	if end == f.End {
		end += f.Padding
	}
	end = min(end, p.pageEnd(in.At))
	if used := slices.Index(p.bytes[in.At:end], taken); used >= 0 {
		return code.Offset(used)
	}
	return end - in.At
}

// put adds a pad if there is room for one of at least a size.
func (p *planner) put(i int32, least code.Offset, counts bool) bool {
	at, room, size := p.Code[i].At, p.room(i), code.Offset(long)
	if room < least {
		return false
	}
	if room < long {
		size, p.shorts = short, append(p.shorts, len(p.pads))
	}
	p.mark(at, at+size, taken)
	p.mark(at, at+room, dead)
	p.pads, p.states[i] = append(p.pads, pad{i, at, counts}), p.states[i]|anchor|visited
	return true
}

// padStart reports whether it could give a function a pad that sees each entry.
func (p *planner) padStart(first int32) bool {
	i := first
	if p.Code[i].Is(code.Landing) && p.Next(i) >= 0 && !p.Starts(i+1) {
		i++
	}
	if !p.put(i, short, true) {
		return false
	}
	p.mark(p.Code[first].At, p.Code[i].At, taken)
	p.states[first] |= counting
	p.states[i] |= counting
	return true
}

// enter sees to it that control which comes to an instruction of the original is in the
// copy before any conditional jump. Until then it may run in place.
func (p *planner) enter(i int32) {
	for p.Counted(i) {
		in := &p.Code[i]
		if p.states[i]&counting != 0 {
			p.countsCalls[in.Function] = false // this would look like an entry
		}
		if p.states[i]&(visited|counting) != 0 {
			return
		}
		next, needed := p.stretch(i)
		if needed && p.put(i, long, false) {
			return
		}
		if loops := next >= 0 && p.states[next]&counting != 0; needed && (next < 0 || loops) && p.put(i, short, false) {
			return
		}
		if in.Kind == x86.Conditional {
			p.fail(i)
			return
		}
		p.states[i] |= visited
		p.mark(in.At, in.End(), taken)
		i = p.after(i)
	}
}

// after gives the instruction that control comes to next, or -1 if that is an entry in its own right.
func (p *planner) after(i int32) int32 {
	next := int32(-1)
	switch in := &p.Code[i]; in.Kind {
	case x86.Other:
		next = p.Next(i)
	case x86.Jump:
		next = in.To
	}
	if next >= 0 && p.Starts(next) && p.Code[next].Function != p.Code[i].Function {
		return -1
	}
	return next
}

// stretch follows straight code from an instruction. It reports whether that ends in a jump, and so should
// be in the copy, and gives the anchor that it comes to before any conditional one, or -1.
func (p *planner) stretch(i int32) (next int32, needed bool) {
	next = -1
	for ; p.Code[i].Kind == x86.Other && p.after(i) >= 0; i++ {
		if next < 0 && p.states[i+1]&anchor != 0 {
			next = i + 1
		}
	}
	if in := &p.Code[i]; next < 0 && in.Kind == x86.Jump {
		next = p.after(i)
	}
	return next, p.Code[i].Kind == x86.Conditional || p.Code[i].Kind == x86.Jump && p.after(i) >= 0
}

func (p *planner) fail(i int32) {
	p.Functions[p.Code[i].Function].LeaveOut("it has no room for a jump to its copy")
	p.failed = true
}

// findSlot gives a short pad its long jump. Where there are no dead bytes, a pad that nothing needs makes some.
func (p *planner) findSlot(index int) {
	i := p.pads[index].instruction
	from := p.Code[i].At + short
	pageEnd := p.pageEnd(p.Code[i].At)
	within := code.Span{Start: max(from-128, pageEnd-pageSize, 0), End: min(from+127+long, pageEnd, code.Offset(len(p.bytes)))}
	slot := p.deadBytes(within)
	for k := max(i-64, 0); slot < 0 && k < min(i+64, int32(len(p.Code))); k++ {
		at := p.Code[k].At
		if p.Counted(k) && p.bytes[at] == live && within.Holds(at+long) && within.Holds(at+2*long-1) && p.room(k) >= 2*long && p.put(k, long, false) {
			slot = p.deadBytes(within)
		}
	}
	if slot >= 0 {
		p.mark(slot, slot+long, taken)
		p.pads[index].slot = slot
	} else {
		p.fail(i)
	}
}

// deadBytes finds room for a slot, or gives -1. No slot starts where an instruction
// did, so a thread's PC tells whether it is in one.
func (p *planner) deadBytes(within code.Span) code.Offset {
	for at, run := within.Start, 0; at < within.End; at++ {
		if run++; p.bytes[at] != dead {
			run = 0
		} else if slot := at - long + 1; run >= long {
			if i := p.Index(slot); i < 0 || p.states[i]&unreached != 0 {
				return slot
			}
		}
	}
	return -1
}

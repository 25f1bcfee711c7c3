package stacks

import (
	"encoding/binary"

	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// A walk finishes the unwinding of a sample, from its copy of the stack. Without eBPF that is
// all of it. With eBPF it is from where a rule was missing, and teaches the rules that it takes.
type walk struct {
	*sampler.Sample
	tracker *tracker
	files   *files
	space   *space
	// base is the address of the copy, and missedAt the sample's time until the first rule is taught.
	base, missedAt uint64
	// below is the word before the copy, or 0 if it is not known.
	below uint64
}

const (
	word = 8
	// walking is the end of a walk that goes on.
	walking = sampler.Unfinished
)

// finishWalk leaves nothing of the stack's memory in the sample but its Top and Locals.
func (t *tracker) finishWalk(s *space, sample *sampler.Sample) {
	if sample.Rest == nil || len(sample.Stack) == 0 {
		return
	}
	w := walk{Sample: sample, tracker: t, files: t.files, space: s, base: sample.Rest.Registers[unwind.SP], missedAt: sample.Time}
	w.run()
	if w.End == sampler.Whole {
		w.leaveMorestack()
	}
	if len(w.Stack) > sampler.MaxDepth {
		w.Stack, w.End = w.Stack[:sampler.MaxDepth], sampler.Truncated
	}
	sample.Rest = nil
}

func (w *walk) run() {
	for w.End == walking && len(w.Stack) <= sampler.MaxDepth {
		w.End = w.step()
	}
}

// pc is in the last frame's instruction, which is a call unless it is the leaf.
func (w *walk) pc() process.Address {
	if last := len(w.Stack) - 1; last > 0 {
		return w.Stack[last] - 1
	}
	return w.Stack[0]
}

// rule gives NoRule for an address that is no code.
func (w *walk) rule() (rule unwind.Rule, inGo bool) {
	pc := w.pc()
	m := w.space.find(pc)
	if m == nil {
		return rule, false
	}
	if originals := w.tracker.originalsOf(w.space, m); originals != nil {
		return w.ruleInCopy(pc, originals)
	}
	if g := w.files.goRuntimeIn(m); g.Text <= uint64(pc) && uint64(pc) < g.TextEnd && uint64(pc) != g.Crosscall {
		if w.Space != nil && w.missedAt != 0 {
			w.Space.TeachGo(g)
		}
		return arch.FramePointer, true
	}
	ruleAt := func(at process.Address) (unwind.Rule, process.Address) { return w.files.ruleAt(m, at) }
	if g := w.space.generated; g != nil && m.file == nil && g.holdsTrampolines(m, pc, w.Time) {
		ruleAt = g.trampolineRule
	}
	if w.Space != nil {
		w.Space.Teach(pc, w.missedAt, ruleAt)
	}
	rule, _ = ruleAt(pc)
	return rule, false
}

func (w *walk) read(address uint64) (uint64, bool) {
	at, copied := address-w.base, w.Rest.Copy
	if address == w.base-word && w.below != 0 {
		return w.below, true
	}
	if len(copied) < word || at > uint64(len(copied)-word) {
		return 0, false
	}
	return binary.LittleEndian.Uint64(copied[at:]), true
}

// step adds the last frame's caller.
func (w *walk) step() sampler.WalkEnd {
	r := &w.Rest.Registers
	rule, inGo := w.rule()
	w.missedAt = 0
	if rule.Kind == unwind.Clone && r[unwind.AX] != 0 {
		rule = arch.Frameless
	}
	switch {
	case rule.Kind == unwind.NoRule || rule.Base >= unwind.Registers:
		return sampler.Broken
	case inGo && w.hasCalledC() && w.Rest.Goroutine[0] != 0:
		return w.addChain(w.Rest.Chain)
	case inGo && w.hasCalledC():
		if w.Space != nil { // which knows the way on
			w.Space.TeachGo(w.files.goRuntimeIn(w.space.find(w.pc())))
		}
		return sampler.Truncated
	case rule.Kind == unwind.Outermost, rule.Kind == unwind.Clone, inGo && r[unwind.BP] == 0:
		return sampler.Whole
	case rule.Kind == unwind.Signal:
		return w.leaveSignalFrame()
	}
	cfa := r[rule.Base] + uint64(rule.Offset)
	if rule.Indirect {
		cfa, _ = w.read(cfa)
		cfa += uint64(rule.Addend)
	}
	if w.Rest.LooseSP && rule.Base == unwind.SP && rule.Record && rule != inCrosscall {
		cfa = max(cfa, r[unwind.BP]-uint64(rule.BP.Offset))
	}
	if saved, _ := w.read(cfa - 2*word); inGo && arch == unwind.X86 && saved == cfa-word {
		cfa += word // crosscall2, through which C calls Go, pushes BP twice
	}
	// Go moves between stacks, and vfork keeps its return address in a register.
	if !inGo && (cfa < r[unwind.SP] || cfa == r[unwind.SP] && rule.Return.Where != unwind.InRegister) {
		return sampler.Broken
	}
	caller, found := w.restore(rule.Return, cfa, 0)
	switch {
	case !found && rule.KeepsFramePointer():
		return w.followChain(inGo)
	case !found:
		return sampler.Truncated
	case caller == 0 && rule.Return.Where == unwind.InRegister:
		return sampler.Broken // a call has replaced it
	case caller == 0 && rule.Base == unwind.SP:
		return sampler.Whole
	}
	bp, found := w.restore(rule.BP, cfa, r[unwind.BP])
	if !found && inGo && arch == unwind.ARM64 {
		if bp, found = w.bpBelowSP(); !found {
			return w.followChain(inGo)
		}
		w.below = bp
	}
	w.addLocals()
	bx, _ := w.restore(rule.BX, cfa, r[unwind.BX])
	w.enter(caller&process.AddressMask(), cfa, bp, bx)
	w.Rest.LooseSP = rule.Loose
	return walking
}

// restore gives a register's value in the caller, or else its present one.
func (w *walk) restore(slot unwind.Slot, cfa, present uint64) (value uint64, found bool) {
	r := &w.Rest.Registers
	switch {
	case slot.Register >= unwind.Registers:
	case slot.Where == unwind.AtCFA:
		// Below SP it has been popped already.
		value, found = w.read(cfa + uint64(slot.Offset))
	case slot.Where == unwind.AtRegister:
		value, found = w.read(r[slot.Register] + uint64(slot.Offset))
	case slot.Where == unwind.InRegister:
		value, found = r[slot.Register], true
	}
	if !found {
		return present, false
	}
	return value, true
}

func (w *walk) enter(returnAddress, sp, bp, bx uint64) {
	w.Rest.Registers = [unwind.Registers]uint64{unwind.SP: sp, unwind.BP: bp, unwind.BX: bx}
	w.Stack = append(w.Stack, process.Address(returnAddress))
}

func (w *walk) addLocals() {
	var locals [2]uint64
	bp := w.Rest.Registers[unwind.BP]
	locals[0], _ = w.read(bp - 40)
	locals[1], _ = w.read(bp - 32)
	if last := len(w.Stack) - 1; len(w.Locals) >= last {
		w.Locals = append(w.Locals[:last], locals)
	}
}

func (w *walk) leaveSignalFrame() sampler.WalkEnd {
	if arch == unwind.ARM64 {
		return w.leaveSignalFrameARM64()
	}
	// The offsets are those in the ucontext.
	context := w.Rest.Registers[unwind.SP]
	bp, _ := w.read(context + 120)
	bx, _ := w.read(context + 128)
	sp, _ := w.read(context + 160)
	pc, found := w.read(context + 168)
	if !found {
		return sampler.Truncated
	}
	w.addLocals()
	w.enter(pc+1, sp, bp, bx) // so that it reads like a return address
	return walking
}

// followChain goes on past the copy, if the chain of frame pointers has passed through the last frame.
func (w *walk) followChain(inGo bool) sampler.WalkEnd {
	rest := w.Rest
	if inGo && rest.Goroutine[0] != 0 {
		return w.addChain(rest.Chain)
	}
	for i, bp, found := 0, rest.ChainBP, true; found && i <= len(rest.Chain); i++ {
		if bp == rest.Registers[unwind.BP] {
			return w.addChain(rest.Chain[i:])
		}
		bp, found = w.read(bp)
	}
	return sampler.Truncated
}

// addChain believes return addresses for as long as their frames keep frame pointers.
func (w *walk) addChain(chain []process.Address) sampler.WalkEnd {
	end := sampler.Broken
	for _, caller := range chain {
		w.Stack = append(w.Stack, caller&process.Address(process.AddressMask()))
		switch rule, inGo := w.rule(); {
		case rule.Kind == unwind.NoRule:
			return sampler.Broken
		case rule.Kind == unwind.Outermost:
			return sampler.Whole
		case !rule.KeepsFramePointer(), rule == inCrosscall, inGo && w.hasCalledC():
			return sampler.Truncated
		case inGo:
			end = sampler.Whole
		default:
			end = sampler.Broken
		}
	}
	if w.Rest.ChainCut {
		return sampler.Truncated
	}
	return end
}

// leaveMorestack goes from the code that grows a goroutine's stack on to that goroutine. It
// has stopped before its frame was set up, so the chain lacks its caller.
func (w *walk) leaveMorestack() {
	pc, m := uint64(w.pc()), w.space.find(w.pc())
	if m == nil || len(w.Stack) == 1 {
		return
	}
	if g := w.files.goRuntimeIn(m); pc < g.Morestack || pc >= g.MorestackEnd {
		return
	}
	if w.End = sampler.Truncated; w.Rest.Goroutine[0] != 0 {
		w.Stack = append(w.Stack, w.Rest.Goroutine[0])
		w.End = w.addChain(append([]process.Address{w.Rest.Goroutine[1]}, w.Rest.Chain...))
	}
}

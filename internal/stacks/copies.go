package stacks

import (
	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/process"
)

// A process whose machine code is counted runs copies of its functions. A sample there belongs to
// the original, and is unwound as that would be. No return address lies in a copy.

// originalsOf gives nil for any other memory.
func (t *tracker) originalsOf(s *space, m *Mapping) process.Originals {
	if m == nil || !t.hooks.MayBeCopy(m.Mapping) {
		return nil
	}
	originals, known := s.copies[m.Mapping]
	if !known {
		t.withProcess(s.pid, func(p *process.Process) { originals = t.hooks.Originals(p, m.Mapping) })
		const most = 256
		if s.copies == nil || len(s.copies) >= most {
			s.copies = map[process.Mapping]process.Originals{}
		}
		if s.copies[m.Mapping] = originals; originals == nil {
			t.generatedIn(s)
		}
	}
	return originals
}

// forgetCopy is for new memory, which may be where a copy was.
func (s *space) forgetCopy(m process.Mapping) {
	if _, known := s.copies[m]; known {
		if delete(s.copies, m); s.unwinder != nil {
			s.unwinder.Forget()
		}
	}
}

// leaveCopies changes a stack's addresses to those of the originals.
func (t *tracker) leaveCopies(s *space, stack []process.Address) {
	for i, at := range stack {
		past := process.Address(min(i, 1)) // as a return address is past its call
		if originals := t.originalsOf(s, s.find(at-past)); originals != nil {
			if original, _, _ := originals(at - past); original != 0 {
				stack[i] = original + past
			}
		}
	}
}

func (w *walk) ruleInCopy(pc process.Address, originals process.Originals) (rule unwind.Rule, inGo bool) {
	find := func(at process.Address) (rule unwind.Rule, until process.Address, inGo bool) {
		original, until, lower := originals(at)
		m := w.space.find(original)
		if m == nil {
			return rule, until, false
		}
		if g := w.files.goRuntimeIn(m); g.Text <= uint64(original) && uint64(original) < g.TextEnd {
			return arch.FramePointer, until, true
		}
		rule, end := w.files.ruleAt(m, original)
		if rule.Base == unwind.SP {
			rule.Offset += lower
		}
		return rule, min(until, at+end-original), false
	}
	if w.Space != nil {
		w.Space.Teach(pc, w.missedAt, func(at process.Address) (unwind.Rule, process.Address) {
			rule, until, _ := find(at)
			return rule, until
		})
	}
	rule, _, inGo = find(pc)
	return rule, inGo
}

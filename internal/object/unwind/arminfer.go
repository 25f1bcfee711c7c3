package unwind

import (
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/a64"
)

// inferARM64 is Infer, by the same search. The vDSO needs it too, as arm64's has no table.
func (t *Table) inferARM64(address object.Address) (rule Rule, until object.Address) {
	t.file.Limit.Allow(lookupTime)
	first := address &^ (a64.Size - 1)
	// A C library runs main or a thread by a pointer, and hands the result to an exit.
	if next := first + a64.Size; t.wordAt(first).Flow() == a64.IndirectCall && t.wordAt(next).Flow() == a64.Call && t.searchARM64(next).Kind == NoRule {
		return Rule{Kind: Outermost}, next
	}
	last := first
	for steps := 0; steps < 64 && keepsRuleARM64(t.wordAt(last)) && t.wordAt(last+a64.Size).Flow() != a64.IndirectCall; steps++ {
		last += a64.Size
	}
	return t.searchARM64(first), last + a64.Size
}

func keepsRuleARM64(in a64.Instruction) bool {
	var w armWay
	w.follow(in)
	return w == armWay{} && (in.Flow() == a64.Onward || in.Flow() == a64.Conditional)
}

// A saved is what a way has found out about the caller's value of a register.
type saved struct {
	// known is set by the first load or store. One that is stored first was still in the register.
	known, onStack bool
	at             pointer
}

// An armWay is the state on one path through the code.
type armWay struct {
	at             object.Address
	sp, bp         pointer
	setsBP         bool
	link, callerBP saved
	// linkLost is set from a call until the link register is loaded.
	linkLost, failed bool
}

func (t *Table) searchARM64(start object.Address) Rule {
	open, seen := []armWay{{at: start}}, map[object.Address]bool{}
	for len(open) > 0 && len(seen) < mostSteps {
		w := open[len(open)-1]
		if open = open[:len(open)-1]; w.failed || seen[w.at] {
			continue
		}
		in, here := t.wordAt(w.at), w.at
		seen[here], w.at = true, here+a64.Size
		switch in.Flow() {
		case a64.Return:
			if rule := w.rule(); rule.Kind != NoRule {
				return rule
			}
		case a64.Call, a64.IndirectCall:
			// It may never return, so ways without a call come first.
			w.linkLost = true
			open = append([]armWay{w}, open...)
		case a64.Conditional:
			open = append(open, w)
			fallthrough
		case a64.Jump:
			w.at = here + object.Address(in.Distance())
			open = append(open, w)
		case a64.Onward:
			w.follow(in)
			open = append(open, w)
		case a64.IndirectJump, a64.Trap:
		}
	}
	return Rule{}
}

// rule is for a way that has come to a return.
func (w *armWay) rule() Rule {
	if w.linkLost || w.sp.unknown || w.sp.offset < 0 {
		return Rule{}
	}
	rule := Rule{Kind: Call, Base: SP, Offset: w.sp.offset}
	if w.sp.fromBP {
		rule.Base = BP
	}
	for slot, s := range map[*Slot]saved{&rule.Return: w.link, &rule.BP: w.callerBP} {
		if !s.onStack {
			continue
		} else if s.at.unknown || s.at.fromBP != w.sp.fromBP {
			return Rule{}
		}
		*slot = Slot{Where: AtCFA, Offset: s.at.offset - rule.Offset}
	}
	rule.completeARM64(LR)
	return rule
}

// value gives an unknown pointer for any register but SP and BP.
func (w *armWay) value(register int) pointer {
	switch {
	case register == a64.SP:
		return w.sp
	case register == a64.FP && w.setsBP:
		return w.bp
	}
	return pointer{fromBP: true, unknown: register != a64.FP}
}

// follow applies an instruction's effect on SP, BP and the link register.
func (w *armWay) follow(in a64.Instruction) {
	if to, from, amount, ok := in.Addition(); ok {
		sum := w.value(from)
		if sum.offset += amount; to == a64.SP {
			w.sp = sum
		} else if to == a64.FP {
			w.bp, w.setsBP = sum, true
		}
	} else if in.ComputesSP() {
		w.sp.unknown = true
	} else if t, ok := in.Transfer(); ok && (t.Base == a64.SP || t.Base == a64.FP) {
		at := w.value(t.Base)
		at.offset += t.Offset
		for _, register := range t.Registers {
			w.transfer(register, t.Loads, at)
			at.offset += 8
		}
		if t.Base == a64.SP {
			w.sp.offset += t.Step
		}
	}
}

func (w *armWay) transfer(register int, loads bool, at pointer) {
	found := saved{known: true, onStack: loads, at: at}
	switch register {
	case a64.LR:
		// To save what a call has left there is to begin the next function: that call never returned.
		w.failed = w.failed || w.linkLost && !loads
		if w.linkLost = false; !w.link.known {
			w.link = found
		}
	case a64.FP:
		if !w.callerBP.known {
			w.callerBP = found
		}
	}
}

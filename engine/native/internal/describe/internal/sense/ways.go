package sense

import (
	"slices"
	"strings"

	"github.com/branchd/branchd/engine/native/internal/describe/internal/outline"
	"github.com/branchd/branchd/engine/native/internal/describe/internal/routine"
	"github.com/branchd/branchd/internal/object/x86"
)

// An exit is a way by which the head's jumps settle the decision.
type exit struct {
	routine.Way
	// run is the code that must follow, up to the first anchor that is not a call in the head.
	run []int
	// arm is unknown if the run does not show it. evidence is the code that does.
	arm      int
	evidence []int
	// anchored says that the evidence ends with an anchor.
	anchored bool
}

const unknown = -1

// end returns the last instruction of the run, or unknown.
func (e exit) end() int {
	if len(e.run) == 0 {
		return unknown
	}
	return e.run[len(e.run)-1]
}

func (t *trial) runFrom(w routine.Way) (run []int) {
	for i := t.To[w.From][w.Side]; i >= 0 && len(run) <= len(t.Code); i = max(t.To[i][0], t.To[i][1]) {
		isCall := t.Code[i].Kind == x86.Call || t.Code[i].Kind == x86.IndirectCall
		if run = append(run, i); t.isAnchor(i) && (!isCall || !t.d.Head.Holds(t.at[i].Pos)) {
			break
		}
	}
	return run
}

// sortWays finds the exits and their arms, and reports whether that leaves no doubt.
func (t *trial) sortWays() bool {
	onward := map[int]bool{}
	for _, i := range t.jumps {
		ways := [2]exit{{Way: routine.Way{From: i}}, {Way: routine.Way{From: i, Side: 1}}}
		for side := range ways {
			ways[side].run = t.runFrom(ways[side].Way)
		}
		for side, e := range ways {
			if !t.read(&e, ways[1-side].run) {
				return false
			}
			if e.arm == unknown && t.inHead(e.end()) {
				onward[e.end()] = true
			} else {
				t.exits = append(t.exits, e)
			}
		}
	}
	t.starts = len(t.jumps) - len(onward)
	return t.starts > 0 && t.sortRest() && t.consistent() && t.standsAlone() && t.fitsCondition(onward)
}

// read finds the arm whose code a run holds before it meets the jump's other way.
func (t *trial) read(e *exit, other []int) bool {
	e.arm = unknown
	nested, inherited := false, false
	for n, i := range e.run {
		p := t.at[i].Pos
		// An instruction with no line of its own has that of the one before it, even if that never leads to it.
		inherited = !t.isAnchor(i) && i > 0 && t.at[i-1].Pos == p && (n == 0 || e.run[n-1] != i-1 || inherited)
		if t.Code[i].Kind == x86.IndirectJump && t.d.Head.Holds(p) {
			return false
		}
		arm := slices.IndexFunc(t.d.Arms, func(a outline.Arm) bool { return a.Code.Holds(p) })
		if arm == unknown || inherited || t.Code[i].IsPadding() && !t.Source.IsGo || slices.Contains(other, i) {
			continue
		}
		if e.arm != unknown && e.arm != arm {
			return false
		}
		if e.arm = arm; t.isNested(p, arm) {
			nested = true
		} else {
			e.evidence, e.anchored = append(e.evidence, i), t.isAnchor(i)
		}
	}
	// Code that needs a further condition shows that the jump may have tested that too.
	return !nested || e.anchored
}

// isNested reports whether a position in an arm is also in that of a decision within.
func (t *trial) isNested(p outline.Pos, arm int) bool {
	return slices.ContainsFunc(t.Source.Within(outline.Span{From: t.d.Arms[arm].Code[0].From, To: outline.Pos{Line: p.Line + 1}}), func(d *outline.Decision) bool {
		return d != t.d && t.d.Arms[arm].Code.Holds(d.At) && slices.ContainsFunc(d.Arms, func(a outline.Arm) bool { return a.Code.Holds(p) })
	})
}

// sortRest gives the exits that show no arm to the one arm that has none.
func (t *trial) sortRest() bool {
	shown := make([]bool, len(t.d.Arms))
	var rest []*exit
	for i, e := range t.exits {
		if e.arm == unknown {
			rest = append(rest, &t.exits[i])
		} else {
			shown[e.arm] = true
		}
	}
	arm := slices.Index(shown, false)
	if arm == unknown || len(rest) == 0 {
		return arm == unknown && len(rest) == 0
	}
	// Ways that go to different places may be of different outcomes. A loop's two tests each end it in their own way.
	for _, e := range rest {
		if e.arm = arm; e.end() != rest[0].end() && (!t.d.IsLoop() || t.starts != len(t.jumps)) {
			return false
		}
	}
	return !slices.Contains(shown[arm+1:], false)
}

// consistent reports whether the exits of each arm agree.
func (t *trial) consistent() bool {
	for i, a := range t.exits {
		for _, b := range t.exits[:i] {
			// Where an anchor shows an arm, all that lead to it must show it so. The tests of a loop
			// that lead to different copies of its body have had turns peeled off.
			if a.arm == b.arm && (a.From == b.From || a.end() != b.end() && (a.anchored != b.anchored || t.d.IsLoop() && a.arm == 0)) {
				return false
			}
		}
	}
	// A loop has a test before it and one after each turn, unless it is unrolled.
	return !t.d.IsLoop() || t.starts <= 2
}

// standsAlone reports whether the test cannot have been narrowed to that of a decision which an
// arm begins with, as `if (n < 3) if (n > 1 && ok)` is to `n == 2`. Some arm must need it for itself.
func (t *trial) standsAlone() bool {
	onlyTests := func(e exit) bool {
		return len(e.evidence) > 0 && !slices.ContainsFunc(e.evidence, func(i int) bool { return !t.inLaterHead(t.at[i].Pos) })
	}
	acts := func(e exit) bool { return e.anchored && !t.inLaterHead(t.at[e.end()].Pos) }
	return t.Source.IsGo || t.d.IsLoop() || !slices.ContainsFunc(t.exits, onlyTests) || slices.ContainsFunc(t.exits, acts) || t.unoptimized()
}

func (t *trial) inLaterHead(p outline.Pos) bool {
	return slices.ContainsFunc(t.Source.Within(outline.Span{From: t.d.At, To: outline.Pos{Line: p.Line + 1}}), func(d *outline.Decision) bool {
		return d != t.d && d.Head.Holds(p)
	})
}

// fitsCondition reports whether the jumps can be all of the condition, and no more. onward has those that follow others.
func (t *trial) fitsCondition(onward map[int]bool) bool {
	tests, deep := 0, false
	for _, i := range t.jumps {
		const parity = 5 // jp and jnp, which go with a comparison of floats
		if deep = deep || t.at[i].Deep; !t.at[i].Deep && t.Code[i].Condition>>1 != parity {
			tests++
		}
	}
	operands := t.d.Operands
	switch {
	case slices.ContainsFunc(t.exits, func(e exit) bool { return onward[e.end()] }), slices.ContainsFunc(t.jumps, t.combines):
		return false
	case tests == t.starts*operands && !deep:
		return true
	case !t.Source.IsGo && tests > t.starts*max(operands, 1) && (operands > 0 || t.d.IsLoop()):
		return false // one of them is of another statement; in Go, comparing strings takes several
	}
	// A part of the condition may have been turned into arithmetic, which can stand for any code but an anchor.
	arithmetic := !t.Source.IsGo && (t.d.Kind != "range" || len(onward) > 0)
	return !slices.ContainsFunc(t.exits, func(e exit) bool {
		// With a part of it folded away, a way that shows no code may have been led past that of either arm.
		if arithmetic && len(e.evidence) == 0 && (len(t.d.Arms[e.arm].Code) > 0 && !t.d.IsLoop() || strings.Contains(t.d.Text, "||")) {
			return true
		}
		return t.inHead(e.end()) && !t.d.IsLoop() || !e.anchored && (arithmetic && len(e.evidence) > 0 || slices.ContainsFunc(e.run, t.selects))
	})
}

// combines reports whether a jump tests several conditions at once, of which some may be of other statements.
func (t *trial) combines(jump int) bool {
	results, test := 0, ""
	for i := jump - 1; i >= 0 && t.Code[i].Kind == x86.Other; i-- {
		if test == "" && t.Code[i].Flags() == x86.SetsFlags {
			test = mnemonic(t.Code[i])
		}
		if isSet(t.Code[i]) {
			results++
		}
	}
	// A result that this jump does not test is kept for another.
	return results > 1 || results == 1 && !strings.HasPrefix(test, "test") ||
		strings.HasPrefix(test, "or") && !strings.Contains(strings.ReplaceAll(t.d.Text, "||", ""), "|")
}

// selects reports whether an instruction acts on a condition without a jump.
func (t *trial) selects(i int) bool {
	return conditional.MatchString(mnemonic(t.Code[i]))
}

package sense

import (
	"slices"

	"github.com/branchd/branchd/engine/internal/flowgraph"
	"github.com/branchd/branchd/engine/native/internal/describe/internal/outline"
	"github.com/branchd/branchd/engine/native/internal/describe/internal/routine"
	"github.com/branchd/branchd/internal/object/x86"
)

// prove reports whether the exits are taken as often as the decision is made.
func (t *trial) prove() bool {
	for arm := range t.d.Arms {
		if !t.ownsCode(arm) {
			return false
		}
	}
	if t.d.IsLoop() && (!t.repeatsIn(t.d.Whole) || t.unrolled()) || t.d.Loop != (outline.Span{}) && !t.repeatsIn(t.d.Loop) {
		return false
	}
	return t.followsGate() || t.guardsWhatFollows()
}

func (t *trial) avoidsHead(w routine.Way) bool { return !t.head[w.From] }

// ownsCode reports whether an arm's code is reached only by its exits. Where anchors show the
// arm, other code may have been moved out of it.
func (t *trial) ownsCode(arm int) bool {
	mine := slices.DeleteFunc(slices.Clone(t.exits), func(e exit) bool { return e.arm != arm })
	if len(t.d.Arms[arm].Code) == 0 {
		return true
	}
	reached := t.Reach([]int{t.Entry}, func(w routine.Way) bool {
		return !t.head[w.From] || !slices.ContainsFunc(mine, func(e exit) bool { return e.Way == w })
	})
	strict := t.d.IsLoop() && arm == 0
	for _, e := range mine {
		if len(e.evidence) > 0 && reached[e.evidence[len(e.evidence)-1]] {
			return false
		}
		strict = strict || len(e.evidence) > 0 && !e.anchored
	}
	return !slices.ContainsFunc(t.Places, func(p Place) bool {
		return reached[p.Index] && (t.isAnchor(p.Index) || strict && !t.Code[p.Index].IsPadding()) && t.d.Arms[arm].Code.Holds(p.Pos)
	})
}

// repeatsIn reports whether the head can follow itself within a loop. If not, it was moved out, or the loop is gone.
func (t *trial) repeatsIn(loop outline.Span) bool {
	var from []int
	for _, e := range t.exits {
		from = append(from, t.To[e.From][e.Side])
	}
	reached := t.Reach(from, func(w routine.Way) bool { return !t.isJump(w.From) || loop.Holds(t.at[w.From].Pos) })
	if loop == t.d.Whole {
		return slices.ContainsFunc(t.exits, func(e exit) bool { return e.arm == 0 && reached[e.From] })
	}
	return !slices.ContainsFunc(t.jumps, func(i int) bool { return !reached[i] })
}

// unrolled reports whether a turn of the compiled loop may do the work of several.
func (t *trial) unrolled() bool {
	if t.Source.IsGo {
		return false
	}
	type operation struct {
		outline.Pos
		mnemonic string
		inner    [2]int
	}
	times := map[operation]int{}
	for _, p := range t.Places {
		if in := t.Code[p.Index]; t.d.Arms[0].Code.Holds(p.Pos) && !in.IsPadding() {
			name, inner := mnemonic(in), t.Frames[p.Index][0]
			if isVector(name) {
				return true
			}
			if !isMove(name) {
				times[operation{p.Pos, name, [2]int{inner.Line, inner.Column}}]++
			}
		}
	}
	repeated := 0
	for _, n := range times {
		repeated += min(n-1, 1)
	}
	return 2*repeated >= len(times)
}

// followsGate reports whether the head is sure to follow an outcome that is joined, or else the routine's entry.
func (t *trial) followsGate() bool {
	if gate := t.joined[t.d.Gate]; gate != nil {
		var from []int
		for _, w := range gate.Ways[t.d.GateArm] {
			from = append(from, t.To[w.From][w.Side])
		}
		return t.leadsToHead(from, t.d.Before) && t.followsOnly(gate.Ways[t.d.GateArm])
	}
	return !t.Inlined && t.d.Loop == (outline.Span{}) && t.leadsToHead([]int{t.Entry}, outline.Span{From: outline.Pos{Line: 1}, To: t.d.Whole.From}) && t.followsOnly(nil)
}

// followsOnly reports whether the head is reached only through some ways, and once each time.
// Else a compiler has made one test of several. No ways stand for the entry.
func (t *trial) followsOnly(ways []routine.Way) bool {
	var from []int
	if ways != nil {
		from = append(from, t.Entry)
	}
	for _, e := range t.exits {
		if !t.d.IsLoop() || e.arm != 0 {
			from = append(from, t.To[e.From][e.Side])
		}
	}
	reached := t.Reach(from, func(w routine.Way) bool { return !slices.Contains(ways, w) })
	return !slices.ContainsFunc(t.jumps, func(i int) bool { return reached[i] })
}

// leadsToHead reports whether control gets from some instructions to the head, past no anchors but those in a span.
func (t *trial) leadsToHead(from []int, before outline.Span) bool {
	for i, reached := range t.Reach(from, t.avoidsHead) {
		if !reached || t.head[i] || !t.isAnchor(i) {
			continue
		}
		if p := t.at[i].Pos; !before.Holds(p) && !t.d.Head.Holds(p) || slices.Contains(t.To[i][:], flowgraph.Elsewhere) && t.Code[i].Kind != x86.Trap {
			return false
		}
	}
	return !slices.Contains(from, flowgraph.Elsewhere)
}

// guardsWhatFollows reports whether each exit comes to an anchor that only this decision leads
// to in the source, and does so in the code too. A way around the head would have to come there as well.
func (t *trial) guardsWhatFollows() bool {
	after := outline.Spans{{From: t.d.Whole.From, To: t.d.Whole.To}, t.d.Rest}
	var earlier []int
	around := t.Reach([]int{t.Entry}, t.avoidsHead)
	for _, p := range t.Places {
		switch {
		case !t.isAnchor(p.Index) || t.head[p.Index]:
		case t.d.Before.Holds(p.Pos):
			earlier = append(earlier, p.Index)
		case around[p.Index] && after.Holds(p.Pos) && !t.d.Head.Holds(p.Pos):
			return false
		}
	}
	for _, e := range t.exits {
		end := e.end()
		if t.d.IsLoop() && e.arm == 0 {
			continue // all of the body is its own
		}
		if end == unknown || t.head[end] || around[end] || !after.Holds(t.at[end].Pos) || t.Reach(t.To[end][:], t.avoidsHead)[end] {
			return false
		}
	}
	return t.leadsToHead(earlier, t.d.Before)
}

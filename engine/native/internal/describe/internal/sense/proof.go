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
	if t.d.IsLoop() && !t.testsEachTurn() || t.d.Loop != (outline.Span{}) && !t.repeatsIn(t.d.Loop) {
		return false
	}
	return t.followsGate() || t.Source.IsGo && t.ownsNextAnchors() || t.guardsWhatFollows()
}

func (t *trial) avoidsHead(w routine.Way) bool { return !t.inHead(w.From) }

// ownsCode reports whether an arm's code is reached only by its exits. Where anchors show the
// arm, other code may have been moved out of it.
func (t *trial) ownsCode(arm int) bool {
	if len(t.d.Arms[arm].Code) == 0 {
		return true
	}
	mine := slices.DeleteFunc(slices.Clone(t.exits), func(e exit) bool { return e.arm != arm })
	reached := t.Reach([]int{t.Entry}, func(w routine.Way) bool {
		return !t.inHead(w.From) || !slices.ContainsFunc(mine, func(e exit) bool { return e.Way == w })
	})
	strict := t.d.IsLoop() && arm == 0
	for _, e := range mine {
		if len(e.evidence) > 0 && reached[e.evidence[len(e.evidence)-1]] {
			return false
		}
		strict = strict || len(e.evidence) > 0 && !e.anchored
	}
	return !slices.ContainsFunc(t.Places, func(p Place) bool {
		return reached[p.Index] && t.d.Arms[arm].Code.Holds(p.Pos) && (t.isAnchor(p.Index) || strict && !t.Code[p.Index].IsPadding())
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

// followsGate reports whether the head is sure to follow an outcome that is joined, or else the routine's entry.
func (t *trial) followsGate() bool {
	if gate := t.joined[t.d.Gate]; gate != nil {
		var from []int
		for _, w := range gate.Ways[t.d.GateArm] {
			from = append(from, t.To[w.From][w.Side])
		}
		return t.leadsToHead(from, t.d.Before) && t.followsOnly(gate.Ways[t.d.GateArm])
	}
	return !t.Inlined && t.Source.Begins(t.StartLine, t.d) &&
		t.leadsToHead([]int{t.Entry}, outline.Span{From: outline.Pos{Line: t.StartLine}, To: t.d.Whole.From}) && t.followsOnly(nil)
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
		if !reached || t.inHead(i) || !t.isAnchor(i) {
			continue
		}
		if p := t.at[i].Pos; !before.Holds(p) && !t.d.Head.Holds(p) || slices.Contains(t.To[i][:], flowgraph.Elsewhere) && t.Code[i].Kind != x86.Trap {
			return false
		}
	}
	return !slices.Contains(from, flowgraph.Elsewhere)
}

// ownsNextAnchors reports whether only the head leads to the anchor after each exit. That is
// enough for Go, whose compiler copies no code: a way around the head would join those from it.
func (t *trial) ownsNextAnchors() bool {
	// A gate that has no jump left may have been merged into this one.
	if gate := t.d.Gate; gate != nil && !slices.ContainsFunc(t.Places, func(p Place) bool { return t.isJump(p.Index) && gate.Head.Holds(p.Pos) }) {
		return false
	}
	around := t.Reach([]int{t.Entry}, t.avoidsHead)
	return !slices.ContainsFunc(t.exits, func(e exit) bool {
		// All of a loop's body is known to be its own.
		return (!t.d.IsLoop() || e.arm != 0) && (e.end() == unknown || around[e.end()] || t.inHead(e.end()))
	})
}

// guardsWhatFollows reports whether each exit is sure to come to a call or a return that only this
// decision leads to, in the source and in the code. A way around the head would have to come there too.
func (t *trial) guardsWhatFollows() bool {
	// What is inlined in a condition often gives a constant, which is not tested.
	if !t.d.IsLoop() && slices.ContainsFunc(t.Places, func(p Place) bool { return p.Deep && t.d.Head.Holds(p.Pos) }) {
		return false
	}
	after := outline.Spans{t.d.Whole, t.d.Rest}
	isAfter := func(i int) bool { return after.Holds(t.at[i].Pos) && !t.d.Head.Holds(t.at[i].Pos) }
	isWitness := func(i int) bool {
		return t.isAnchor(i) && !t.isJump(i) && t.Code[i].Kind != x86.IndirectJump && isAfter(i)
	}
	var exits []int
	for _, e := range t.exits {
		// All of a loop's body is known to be its own.
		if !t.d.IsLoop() || e.arm != 0 {
			exits = append(exits, t.To[e.From][e.Side])
		}
	}
	for i, reached := range t.Reach(exits, func(w routine.Way) bool { return !isWitness(w.From) }) {
		if reached && t.isAnchor(i) && !isAfter(i) && (t.inHead(i) || !t.d.Head.Holds(t.at[i].Pos)) {
			return false
		}
	}
	// Starting from every jump elsewhere also finds a way around the head on a later turn of a loop.
	elsewhere, earlier := []int{t.Entry}, []int(nil)
	for i := range t.Code {
		if t.isJump(i) && !after.Holds(t.at[i].Pos) {
			elsewhere = append(elsewhere, i)
		}
		if t.isAnchor(i) && !t.inHead(i) && t.d.Before.Holds(t.at[i].Pos) {
			earlier = append(earlier, i)
		}
	}
	for i, reached := range t.Reach(elsewhere, t.avoidsHead) {
		// A jump table may lead anywhere.
		if reached && (t.isAnchor(i) && isAfter(i) || t.Code[i].Kind == x86.IndirectJump) {
			return false
		}
	}
	return !slices.Contains(exits, flowgraph.Elsewhere) && t.leadsToHead(earlier, t.d.Before)
}

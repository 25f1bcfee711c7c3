package flow

import (
	"cmp"
	"maps"
	"slices"

	"github.com/branchd/branchd/internal/object/x86"
)

// A pairing is an indirect call, and a function that it was seen to call.
type pairing struct{ call, callee int32 }

// addIndirectCalls shares the entries that no direct call explains among the calls that samples
// show above each function. What is left of either comes from Outside, or goes there.
func (n *inference) addIndirectCalls() {
	unexplained, seen := n.unexplainedEntries(), map[pairing]*unknown{}
	for frames, samples := range n.Frames {
		call, callee := n.holding(frames.From), n.holding(frames.To)
		if call < 0 || callee < 0 || !n.functionOf(callee).pointedTo {
			continue
		}
		if to := n.instructions[call].to; n.instructions[call].kind == x86.Call && to >= 0 && n.functionOf(to) != n.functionOf(callee) {
			call = n.indirectTailCall(n.functionOf(to))
		} else if n.instructions[call].kind != x86.IndirectCall {
			continue
		}
		if call < 0 {
			continue
		}
		p := pairing{call, n.instructions[callee].function}
		if seen[p] == nil {
			seen[p] = new(unknown)
		}
		seen[p].count += float64(samples)
	}
	pairings := slices.SortedFunc(maps.Keys(seen), func(a, b pairing) int { return cmp.Or(cmp.Compare(a.call, b.call), cmp.Compare(a.callee, b.callee)) })
	var ofCallees, ofCalls []*sum
	byCallee, byCall := map[int32]*sum{}, map[int32]*sum{}
	for _, p := range pairings {
		if byCallee[p.callee] == nil {
			byCallee[p.callee] = &sum{total: unexplained[p.callee]}
			ofCallees = append(ofCallees, byCallee[p.callee])
		}
		if byCall[p.call] == nil {
			byCall[p.call] = &sum{total: n.ran[p.call], atMost: true}
			ofCalls = append(ofCalls, byCall[p.call])
		}
		byCallee[p.callee].terms, byCall[p.call].terms = append(byCallee[p.callee].terms, seen[p]), append(byCall[p.call].terms, seen[p])
	}
	fit(slices.Concat(ofCallees, ofCalls))
	placed := map[int32]float64{}
	for _, p := range pairings {
		count := float64(whole(seen[p].count))
		n.take(n.instructions[p.call].at, n.functions[p.callee].Start, count)
		placed[p.call], unexplained[p.callee] = placed[p.call]+count, unexplained[p.callee]-count
	}
	for i, in := range n.instructions {
		if in.kind == x86.IndirectCall || placed[int32(i)] > 0 {
			n.take(in.at, Outside, n.ran[i]-placed[int32(i)])
		}
	}
	for i, f := range n.functions {
		n.take(Outside, f.Start, unexplained[i])
	}
}

// indirectTailCall gives the only one of a function that ran, or -1. It leaves no frame, so
// samples show its target directly under the function's caller.
func (n *inference) indirectTailCall(f *function) int32 {
	found := int32(-1)
	for i := f.first; i < f.limit && len(f.tables) == 0; i++ {
		if n.instructions[i].kind != x86.IndirectJump || n.ran[i] <= 0 {
			continue
		} else if found >= 0 {
			return -1
		}
		found = i
	}
	return found
}

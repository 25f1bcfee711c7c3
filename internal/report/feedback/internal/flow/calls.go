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
		if call < 0 || callee < 0 || n.instructions[call].kind != x86.IndirectCall || !n.functionOf(callee).pointedTo {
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
		if in.kind == x86.IndirectCall {
			n.take(in.at, Outside, n.ran[i]-placed[int32(i)])
		}
	}
	for i, f := range n.functions {
		n.take(Outside, f.Start, unexplained[i])
	}
}

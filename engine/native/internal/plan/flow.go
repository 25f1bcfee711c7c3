package plan

import (
	"cmp"
	"slices"

	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/internal/object/x86"
)

// A flow is a graph, and how it lies in the code.
type flow struct {
	*planner
	Graph
	// ahead has the node to which control comes next from each instruction: for a conditional jump, its own.
	ahead []int32
	// padEdges has the edge of the pads that lead to a node.
	padEdges map[int32]int32
	// weights say how often each edge is likely to be gone, and counted which need a counter.
	weights []float32
	counted []bool
	heat    heat
}

func newFlow(p *planner, o Options) *flow {
	f := &flow{planner: p, padEdges: map[int32]int32{}, heat: findHeat(p.Program, o.Samples)}
	f.findNodes()
	costs := f.findEdges()
	if f.counted = make([]bool, len(f.Edges)); o.Tree {
		f.growTree(costs)
	} else {
		for edge := range f.Wanted {
			f.counted[edge] = true
		}
	}
	return f
}

// leaves reports whether going to an instruction, or to -1, is a way out of the copy. So is a tail call, which comes in again by an entry.
func (f *flow) leaves(from, to int32) bool {
	return !f.Counted(to) || f.Starts(to) && f.Code[to].Function != f.Code[from].Function
}

func (f *flow) nodeAfter(from, to int32) int32 {
	if f.leaves(from, to) {
		return Outside
	}
	return f.ahead[to]
}

func (f *flow) findNodes() {
	const unknown = -1
	f.ahead, f.Nodes = slices.Repeat([]int32{unknown}, len(f.Code)), 1
	for i := range int32(len(f.Code)) {
		if f.Code[i].Kind == x86.Conditional && f.Counted(i) {
			f.ahead[i] = int32(f.Nodes)
			f.Nodes++
		}
	}
	var path []int32
	for first := range int32(len(f.Code)) {
		// A path that comes back to itself goes round for ever, and to no node.
		node := int32(Outside)
		for i := first; f.Counted(i); {
			if f.ahead[i] != unknown {
				node = f.ahead[i]
				break
			}
			f.ahead[i], path = Outside, append(path, i)
			i = f.after(i)
		}
		for _, i := range path {
			f.ahead[i] = node
		}
		path = path[:0]
	}
}

func (f *flow) entryEdge(function int32) int32 { return 2*int32(f.Nodes-1) + function }

// findEdges returns what a counter on each would cost.
func (f *flow) findEdges() (costs []float32) {
	add := func(from, to int32, weight, price float32) {
		f.Edges, f.weights, costs = append(f.Edges, Edge{from, to, -1}), append(f.weights, weight), append(costs, weight*price)
	}
	// A counter that is out of line takes a jump too, and one that must keep the flags much more.
	price := func(to int32, place code.Offset, inLine bool) float32 {
		switch {
		case f.NeedsFlagsAt(to, place):
			return 6
		case inLine || f.Counted(to) && !f.fallsInto(to) && !f.callsUntouched(to):
			return 1
		}
		return 2.5
	}
	for i := range int32(len(f.Code)) {
		if in := &f.Code[i]; in.Kind == x86.Conditional && f.Counted(i) {
			taken, notTaken := f.heat.split(i)
			add(f.ahead[i], f.nodeAfter(i, in.To), taken, price(in.To, in.Target, false))
			add(f.ahead[i], f.nodeAfter(i, f.Next(i)), notTaken, price(f.Next(i), in.End(), true))
		}
	}
	for _, function := range f.Functions {
		if function.LeftOut == "" {
			add(Outside, f.ahead[function.First], f.heat.into(function.First), 1)
		} else {
			add(Outside, Outside, 0, 0)
		}
	}
	f.Wanted = len(f.Edges)
	for _, pad := range f.pads {
		i := pad.instruction
		if node := f.ahead[i]; !pad.counts && node != Outside {
			if _, known := f.padEdges[node]; !known {
				f.padEdges[node] = int32(len(f.Edges))
				add(Outside, node, 0, 0)
			}
			weight := f.heat.throughPad(i)
			f.weights[f.padEdges[node]] += weight
			costs[f.padEdges[node]] += weight * price(i, f.Code[i].At, false)
		}
	}
	return costs
}

// fallsInto reports whether an instruction is reached from the one before it.
func (f *flow) fallsInto(i int32) bool {
	return f.Starts(i) || f.states[i-1]&unreached == 0 && f.Code[i-1].GoesOn()
}

// callsUntouched reports whether the original goes straight from an instruction to a call, and past no pad. The copy would only jump there.
func (f *flow) callsUntouched(i int32) bool {
	for ; i >= 0 && f.bytes[f.Code[i].At] != dead; i = f.Next(i) {
		if in := &f.Code[i]; in.Calls() {
			return true
		} else if in.Kind != x86.Other || f.Starts(i) || f.bytes[in.At] == taken || f.bytes[in.End()-1] != live {
			break
		}
	}
	return false
}

// growTree takes the dearest edges that close no cycle, after Kruskal.
func (f *flow) growTree(costs []float32) {
	type priced struct {
		edge int32
		cost float32
	}
	var edges []priced
	for edge, e := range f.Edges {
		if f.counted[edge] = true; e.From != e.To {
			edges = append(edges, priced{int32(edge), costs[edge]})
		}
	}
	slices.SortFunc(edges, func(a, b priced) int { return cmp.Or(cmp.Compare(b.cost, a.cost), cmp.Compare(a.edge, b.edge)) })
	parent, inTree := make([]int32, f.Nodes), make([]bool, len(f.Edges))
	for node := range parent {
		parent[node] = int32(node)
	}
	root := func(node int32) int32 {
		for ; parent[node] != node; node = parent[node] {
			parent[node] = parent[parent[node]]
		}
		return node
	}
	for _, p := range edges {
		if from, to := root(f.Edges[p.edge].From), root(f.Edges[p.edge].To); from != to {
			parent[from], inTree[p.edge], f.counted[p.edge] = to, true, false
		}
	}
	f.order(inTree)
}

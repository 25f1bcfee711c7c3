package plan

// A Graph is the flow of control through a copy. Node 0 is all that is outside it, callees
// included, so nothing assumes that a call returns. Node n is the nth conditional jump.
//
// What comes to a node leaves it, so the edges of a spanning tree need no counters. Each node has a
// cell for the exceptions: a thread that is moved into the copy adds one to that of the node ahead
// of it, and one that is moved out takes one off.
type Graph struct {
	// Edges has taken and not taken for each jump, then the entry of each function, then one
	// for each node that pads lead to. Only the first Wanted are reported.
	Edges  []Edge
	Wanted int
	Nodes  int
	// Counters is how many edges have one. The cells of the nodes follow them.
	Counters int
	// Derived lists the edges of the tree, each after those that it is worked out from.
	Derived []Step
}

// An Edge has no counter if its Counter is negative.
type Edge struct{ From, To, Counter int32 }

// A Step works out an edge, as the last of a node's that is not known.
type Step struct{ Edge, Node int32 }

// Outside is the node of all code but the copy.
const Outside = 0

// Cells is how many of a slab's the graph takes.
func (g *Graph) Cells() int { return g.Counters + g.Nodes }

// Solve gives the counts of the wanted edges, modulo 2^64.
func (g *Graph) Solve(cells []uint64) []uint64 {
	counts := make([]uint64, len(g.Edges))
	// surplus is what has come to a node and is not yet known to have left.
	surplus := append([]uint64(nil), cells[g.Counters:g.Cells()]...)
	flows := func(edge int32, count uint64) {
		counts[edge] = count
		surplus[g.Edges[edge].From] -= count
		surplus[g.Edges[edge].To] += count
	}
	for i, e := range g.Edges {
		if e.Counter >= 0 {
			flows(int32(i), cells[e.Counter])
		}
	}
	for _, step := range g.Derived {
		if g.Edges[step.Edge].From == step.Node {
			flows(step.Edge, surplus[step.Node])
		} else {
			flows(step.Edge, -surplus[step.Node])
		}
	}
	return counts[:g.Wanted]
}

// order fills in Derived from the edges of a forest, by plucking its leaves.
func (g *Graph) order(inTree []bool) {
	// The exclusive or of a leaf's edges is its only one.
	degree, edges := make([]int32, g.Nodes), make([]int32, g.Nodes)
	change := func(edge, by int32) {
		for _, node := range [2]int32{g.Edges[edge].From, g.Edges[edge].To} {
			degree[node], edges[node] = degree[node]+by, edges[node]^edge
		}
	}
	for edge, is := range inTree {
		if is {
			change(int32(edge), 1)
		}
	}
	for first := range int32(g.Nodes) {
		for node := first; node != Outside && degree[node] == 1; {
			edge := edges[node]
			g.Derived = append(g.Derived, Step{edge, node})
			change(edge, -1)
			node ^= g.Edges[edge].From ^ g.Edges[edge].To
		}
	}
}

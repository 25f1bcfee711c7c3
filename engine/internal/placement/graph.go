// Package placement chooses the edges of a control-flow graph that need a counter,
// and says how the other edges' counts follow from theirs. It knows no language.
//
// The method is Knuth and Stevenson's, and Ball and Larus's. Once an edge leads from
// the exit back to the entry, as much flows out of every node as into it. The counts
// of a spanning tree's edges then follow from those of the other edges, the chords.
// A maximum spanning tree leaves the cheapest chords.
package placement

// A Node is a point in a function.
type Node int

// Exit is where control goes when it leaves the function, and where it comes from
// when it enters. So the edge from the exit to the entry is the function's calls.
const Exit Node = 0

// An EdgeID is an edge's index, in the order in which edges were added.
type EdgeID int

// A Role says what may be done with an edge, and what is asked of it.
type Role int

const (
	// Wanted is an edge whose count is asked for. It can hold a counter.
	Wanted Role = iota
	// Spare is an edge that can hold a counter, if that helps.
	Spare
	// Hidden is an edge that cannot, such as the way out of a call that never returns.
	// Its flow may be negative: a call that began before counting did still comes back.
	Hidden
)

type edge struct {
	from, to Node
	role     Role
	weight   float64
}

// A Graph is one function's control flow. The zero Graph holds only Exit.
type Graph struct {
	nodes int // besides Exit
	edges []edge
}

// NewNode adds a node.
func (g *Graph) NewNode() Node {
	g.nodes++
	return Node(g.nodes)
}

// Connect adds an edge. Its weight is what a counter on it would cost.
func (g *Graph) Connect(from, to Node, role Role, weight float64) EdgeID {
	g.edges = append(g.edges, edge{from, to, role, weight})
	return EdgeID(len(g.edges) - 1)
}

// Reweigh changes an edge's weight.
func (g *Graph) Reweigh(id EdgeID, weight float64) { g.edges[id].weight = weight }

// sets are disjoint sets of nodes.
type sets []Node

func (g *Graph) newSets() sets {
	s := make(sets, g.nodes+1)
	for i := range s {
		s[i] = Node(i)
	}
	return s
}

func (s sets) find(n Node) Node {
	for s[n] != n {
		s[n] = s[s[n]]
		n = s[n]
	}
	return n
}

// join puts an edge's ends in one set, and reports whether they were apart.
func (s sets) join(e edge) bool {
	a, b := s.find(e.from), s.find(e.to)
	s[max(a, b)] = min(a, b)
	return a != b
}

// closes reports whether an edge's ends are in one set.
func (s sets) closes(e edge) bool { return s.find(e.from) == s.find(e.to) }

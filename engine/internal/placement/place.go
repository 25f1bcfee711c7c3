package placement

import (
	"cmp"
	"slices"
)

// A Plan gives the count of every wanted edge.
type Plan struct {
	// Counted are the edges that get a counter, in ascending order.
	Counted []EdgeID
	// Derived has the other wanted edges. Each uses only counted edges and earlier
	// derived ones, and no edge is used more than twice.
	Derived []Derivation
}

// A Derivation gives an edge's count as a sum and difference of other edges'. For each
// walk that is under way when counting starts or stops, it may be off by 1.
type Derivation struct {
	Edge        EdgeID
	Plus, Minus []EdgeID
}

// Place plans the counters. If every edge is wanted, no plan has fewer, or a lower weight.
func (g *Graph) Place() Plan {
	var order []EdgeID // heaviest first
	ignored := g.newSets()
	for id, e := range g.edges {
		if e.role == Hidden {
			ignored.join(e)
		} else {
			order = append(order, EdgeID(id))
		}
	}
	// Of two equal edges the spare one joins the tree, so that the wanted one is counted itself.
	slices.SortStableFunc(order, func(a, b EdgeID) int {
		return cmp.Or(cmp.Compare(g.edges[b].weight, g.edges[a].weight), cmp.Compare(g.edges[b].role, g.edges[a].role))
	})
	best := g.span(order, ignored)

	// The tree is the best way to learn every edge, but spare edges need not be learnt:
	// several counters on those can cost more than the wanted edges that they stand for.
	const effort = 1 << 18 // keeps the time linear in a huge function
	trials := effort / (len(order) + g.nodes + 1)
	for _, id := range order {
		if g.edges[id].role != Spare || g.edges[id].weight == 0 || !best.counted[id] {
			continue
		}
		if trials--; trials < 0 {
			break
		}
		more := slices.Clone(ignored)
		more.join(g.edges[id])
		if trial := g.span(order, more); trial.cost < best.cost {
			best, ignored = trial, more
		}
	}
	return g.derive(best)
}

// A tree spans a graph in which the edges that nobody asks about have shrunk to nothing.
type tree struct {
	shrunk   sets
	branches []EdgeID // all wanted
	counted  []bool   // by edge
	cost     float64
}

// span is Kruskal's algorithm, begun with the ignored edges in the tree.
func (g *Graph) span(order []EdgeID, ignored sets) tree {
	t := tree{shrunk: slices.Clone(ignored), counted: make([]bool, len(g.edges))}
	reached := slices.Clone(ignored)
	for _, id := range order {
		switch e := g.edges[id]; {
		case !reached.join(e):
			t.counted[id] = true
		case e.role == Wanted:
			t.branches = append(t.branches, id)
		default:
			t.shrunk.join(e)
		}
	}
	for _, id := range order {
		// A spare chord whose cycle holds no wanted edge tells nothing.
		if e := g.edges[id]; e.role == Spare && t.shrunk.closes(e) {
			t.counted[id] = false
		} else if t.counted[id] {
			t.cost += e.weight
		}
	}
	return t
}

// derive takes the tree's leaves off one by one. At a leaf only one edge is not yet known.
func (g *Graph) derive(t tree) (plan Plan) {
	at := make([][]EdgeID, g.nodes+1) // the edges that meet each node
	meet := func(id EdgeID) (from, to Node) {
		if from, to = t.shrunk.find(g.edges[id].from), t.shrunk.find(g.edges[id].to); from != to {
			at[from], at[to] = append(at[from], id), append(at[to], id)
		}
		return from, to
	}
	for id, counted := range t.counted {
		if counted {
			plan.Counted = append(plan.Counted, EdgeID(id))
			meet(EdgeID(id))
		}
	}
	known, unknown := slices.Clone(t.counted), make([]int, g.nodes+1)
	for _, id := range t.branches {
		from, to := meet(id)
		unknown[from]++
		unknown[to]++
	}
	for first := range at {
		// Exit stays the root, since it has the most edges.
		for leaf := Node(first); leaf != Exit && unknown[leaf] == 1; {
			id := at[leaf][slices.IndexFunc(at[leaf], func(id EdgeID) bool { return !known[id] })]
			enters := func(id EdgeID) bool { return t.shrunk.find(g.edges[id].to) == leaf }
			d := Derivation{Edge: id}
			for _, other := range at[leaf] {
				if enters(other) != enters(id) {
					d.Plus = append(d.Plus, other)
				} else if other != id {
					d.Minus = append(d.Minus, other)
				}
			}
			plan.Derived, known[id] = append(plan.Derived, d), true
			from, to := t.shrunk.find(g.edges[id].from), t.shrunk.find(g.edges[id].to)
			unknown[from]--
			unknown[to]--
			leaf = from + to - leaf
		}
	}
	return plan
}

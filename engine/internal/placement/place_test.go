package placement

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"testing"
)

// randomGraph has edges between any two nodes, so most of its loops are irreducible.
// Every node is on a path from Exit back to it.
func randomGraph(r *rand.Rand, nodes, extra int, roles ...Role) *Graph {
	g := &Graph{}
	connect := func(from, to Node) { g.Connect(from, to, roles[r.IntN(len(roles))], float64(r.IntN(20))) }
	for range nodes {
		n := g.NewNode()
		connect(n-1, n)
	}
	connect(Node(nodes), Exit)
	for range extra {
		connect(Node(r.IntN(nodes+1)), Node(r.IntN(nodes+1)))
	}
	return g
}

// walk goes on from a node until done says so, and returns where it stopped.
func walk(r *rand.Rand, g *Graph, at Node, counts []int, done func(at Node, steps int) bool) Node {
	out := make([][]int, g.nodes+1)
	for id, e := range g.edges {
		out[e.from] = append(out[e.from], id)
	}
	for steps := 0; !done(at, steps); steps++ {
		id := out[at][r.IntN(len(out[at]))]
		counts[id]++
		at = g.edges[id].to
	}
	return at
}

// worstError applies a plan to the counted edges alone, and compares with the truth.
func worstError(t *testing.T, g *Graph, plan Plan, truth []int) (worst int) {
	t.Helper()
	got, uses := map[EdgeID]int{}, map[EdgeID]int{}
	for _, id := range plan.Counted {
		if got[id] = truth[id]; g.edges[id].role == Hidden {
			t.Fatalf("hidden edge %d has a counter", id)
		}
	}
	total := func(ids []EdgeID) (sum int) {
		for _, id := range ids {
			value, known := got[id]
			if uses[id]++; !known || uses[id] > 2 {
				t.Fatalf("edge %d is unknown, or used %d times", id, uses[id])
			}
			sum += value
		}
		return sum
	}
	for _, d := range plan.Derived {
		got[d.Edge] = total(d.Plus) - total(d.Minus)
	}
	for id, e := range g.edges {
		value, known := got[EdgeID(id)]
		if e.role == Wanted && !known {
			t.Fatalf("wanted edge %d has no count", id)
		} else if known {
			worst = max(worst, value-truth[id], truth[id]-value)
		}
	}
	return worst
}

func TestDerivedCountsAreTrue(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 5))
	for i := range 3000 {
		roles := [][]Role{{Wanted}, {Wanted, Spare}, {Wanted, Wanted, Spare, Spare, Hidden}}[i%3]
		g := randomGraph(r, 1+r.IntN(14), r.IntN(20), roles...)
		plan, truth := g.Place(), make([]int, len(g.edges))
		walk(r, g, Exit, truth, func(at Node, steps int) bool { return at == Exit && steps > 200 })
		if worst := worstError(t, g, plan, truth); worst != 0 {
			t.Fatalf("graph %d: a count is off by %d in %v", i, worst, g.edges)
		}
		if fewest := len(g.edges) - g.nodes; len(plan.Counted) > fewest || len(roles) == 1 && len(plan.Counted) != fewest {
			t.Fatalf("graph %d: %d counters, but %d cycles", i, len(plan.Counted), fewest)
		}
	}
}

func TestErrorIsWithinTheWalksInFlight(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 5))
	for i := range 2000 {
		g := randomGraph(r, 1+r.IntN(14), r.IntN(20), Wanted, Wanted, Wanted, Spare, Spare, Hidden)
		truth, inFlight := make([]int, len(g.edges)), 0
		for range 1 + r.IntN(3) {
			start, length := Node(r.IntN(g.nodes+1)), r.IntN(100)
			end := walk(r, g, start, truth, func(_ Node, steps int) bool { return steps == length })
			inFlight += int(min(start, 1) + min(end, 1))
		}
		if worst := worstError(t, g, g.Place(), truth); worst > inFlight {
			t.Fatalf("graph %d: a count is off by %d, with %d in flight", i, worst, inFlight)
		}
	}
}

func TestNoSetOfCountersIsLighter(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 5))
	for i := range 300 {
		g := randomGraph(r, 1+r.IntN(5), r.IntN(6), Wanted)
		var got float64
		for _, id := range g.Place().Counted {
			got += g.edges[id].weight
		}
		// Counters suffice exactly when the edges without one hold no cycle.
		for counted := range uint(1) << len(g.edges) {
			rest, weight, suffice := g.newSets(), 0.0, true
			for id, e := range g.edges {
				if counted>>id&1 == 1 {
					weight += e.weight
				} else {
					suffice = suffice && rest.join(e)
				}
			}
			if suffice && weight < got {
				t.Fatalf("graph %d: %d counters weigh %v, the plan's %v", i, bits.OnesCount(counted), weight, got)
			}
		}
	}
}

// The loop is `for more() { if rare { call() }; if other {} }`, with safe conditions.
func ExampleGraph_Place() {
	var g Graph
	head, first, second := g.NewNode(), g.NewNode(), g.NewNode()
	names := map[EdgeID]string{
		g.Connect(Exit, head, Wanted, 1):      "calls",
		g.Connect(head, first, Wanted, 1000):  "loop",
		g.Connect(head, Exit, Wanted, 2):      "end",
		g.Connect(first, Exit, Wanted, 5):     "rare",
		g.Connect(Exit, second, Spare, 5):     "returned",
		g.Connect(first, second, Wanted, 995): "usual",
		g.Connect(second, head, Wanted, 300):  "other",
		g.Connect(second, head, Wanted, 700):  "not other",
	}
	for _, id := range g.Place().Counted {
		fmt.Println(names[id])
	}
	// Output:
	// calls
	// end
	// rare
	// other
	// not other
}

package join

import (
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/flowgraph"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
)

// A graph is a function's, with the outcome that each of its sites counts.
type graph struct {
	*flowgraph.Graph
	sites map[int]outcome
}

func (p *program) newGraph(f *x86.Function, sites []image.Address) *graph {
	var called []object.Address
	for _, in := range f.Instructions {
		if in.Kind == x86.Call {
			called = append(called, in.Target)
		}
	}
	p.learnCallees(called)
	g := &graph{flowgraph.New(f, func(call x86.Instruction) flowgraph.Callee { return p.callees[call.Target] }), map[int]outcome{}}
	for _, site := range sites {
		if i, ok := f.Index(site); ok {
			if counter, ok := p.table.CounterOf(site, g.Code[i].Bytes); ok {
				if o, ok := p.ownerOf(counter); ok {
					g.sites[i] = o
				}
			}
		}
	}
	return g
}

// labelBySites labels the decisions that have a site on every outcome.
//
// Looking back from any execution of a site, there is a last moment at which it was not
// yet sure to be the next one. What happened then was a jump going one way, or another
// site, and so each execution has one cause. A bounds check, a stack check or a test for
// the write barrier is never that jump: the same site is sure before it as after.
func (g *graph) labelBySites(l labels) {
	next := g.Ahead(func(i int) bool { return g.sites[i].decision != nil })
	// chain visits the sites that are sure to follow an instruction, one after another.
	chain := func(from int, visit func(o outcome, implied bool)) {
		const longest = 64
		for n := 0; from >= 0 && next[from] >= 0; n++ {
			o := g.sites[next[from]]
			if n >= longest {
				o.uncertain = true
			}
			if n == 2*longest { // a loop that nothing ends
				return
			}
			if o.hasAllSites() {
				visit(o, n > 0)
			}
			from = g.To[next[from]][1]
		}
	}
	for _, root := range g.Roots {
		chain(root, func(o outcome, _ bool) { o.uncertain = true })
	}
	for i, in := range g.Code {
		if in.Kind != x86.Conditional || next[i] != flowgraph.Elsewhere {
			continue
		}
		for side, to := range g.To[i] {
			chain(to, func(o outcome, implied bool) {
				l[way{From: i, Side: side}] = append(l[way{From: i, Side: side}], label{o, implied})
			})
		}
	}
	present := map[outcome]bool{}
	for _, o := range g.sites {
		present[o] = true
	}
	for o := range present {
		// A jump table may go straight to a clause that comparisons go to as well. The body
		// of a range over a function is a function of its own, which no jump leads to.
		if o.Kind == "switch" && g.HasIndirectJump || o.Kind == "range" && o.hasAllSites() && !present[outcome{o.decision, 1 - o.index}] {
			o.uncertain = true
		}
	}
}

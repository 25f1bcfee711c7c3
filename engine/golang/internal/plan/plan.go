// Package plan decides where a Go file's sites go under tree placement. It builds each
// function's control-flow graph for package placement, and changes no text.
//
// Control can leave a function in mid-statement, and each such way out is an edge to the
// exit. For code that may block or call anything, nothing is known of that edge, so what
// follows must be counted anew. But code that can only panic has an exit counter, which
// needs no site: when a panic begins, the runtime finds the counter by the line of each
// frame. That holds only while a line's panics all belong to one node, so each hazard
// claims its lines, and nodes that claim the same line are taken to be opaque.
package plan

import (
	"go/ast"
	"go/token"

	"github.com/branchd/branchd/engine/golang/internal/facts"
	"github.com/branchd/branchd/engine/internal/placement"
	"github.com/branchd/branchd/engine/internal/table"
)

// A Spot is a place that can hold a site.
type Spot struct {
	Pos token.Pos
	// Which is the index of an outcome of the decision whose token is at Pos, or one of the constants.
	Which int
}

const (
	// Entry is of the function whose body opens at Pos.
	Entry = -1 - iota
	// Point lies between statements.
	Point
	// Rejoin is of the short circuit at Pos: its right side came out as a skipping left side would have.
	Rejoin
)

// A Plan is that of one file. Of an outcome or an entry that it does not mention, it knows nothing.
type Plan struct {
	Sites   map[Spot]table.Counter
	Derived map[Spot]*table.Flow
	Exits   []Exit
}

// An Exit is a counter of the panics that pass through a line.
type Exit struct {
	Line int
	// Hazard is facts.NilPointer or facts.OtherPanic.
	Hazard  facts.Hazard
	Counter table.Counter
	// First and Last are the ends of its function's counters.
	First, Last table.Counter
}

// Input is what a plan is made from.
type Input struct {
	Tree   *ast.File
	Tokens *token.File
	Facts  *facts.Facts
	// Counts gives what an earlier profile saw at a decision's token, or at a function's. It may give nil.
	Counts func(token.Pos) []uint64
	// Relocated says that line directives hide the file's lines from the runtime.
	Relocated bool
}

// file is a plan in the making.
type file struct {
	Input
	functions []*function
	claims    map[claim]owner
	claimed   []claim // in order, since the build must be reproducible
}

type claim struct {
	line   int
	hazard facts.Hazard
}

type owner struct {
	fn   *function
	node placement.Node
}

// Make plans a file, and takes its counters from the unit.
func Make(in Input, unit *table.Unit) *Plan {
	f := &file{Input: in, claims: map[claim]owner{}}
	top := f.newFunction()
	for _, d := range in.Tree.Decls {
		switch d := d.(type) {
		case *ast.GenDecl:
			if d.Tok == token.VAR {
				top.unplanned(d)
			}
		case *ast.FuncDecl:
			if d.Body != nil && d.Name.Name != "_" {
				f.function(d, d.Body)
			}
		}
	}
	plan := &Plan{Sites: map[Spot]table.Counter{}, Derived: map[Spot]*table.Flow{}}
	exits := map[owner]Exit{}
	for _, fn := range f.functions {
		fn.place(plan, unit, exits)
	}
	for _, c := range f.claimed {
		if exit, counted := exits[f.claims[c]]; counted {
			exit.Line, exit.Hazard = c.line, c.hazard
			plan.Exits = append(plan.Exits, exit)
		}
	}
	return plan
}

// claim says that panics of these kinds on these lines are the owner's.
func (f *file) claim(o owner, hazard facts.Hazard, first, last int) {
	for line := first; line <= last; line++ {
		for _, kind := range [...]facts.Hazard{facts.NilPointer, facts.OtherPanic} {
			if hazard&(kind|facts.Opaque) == 0 {
				continue
			}
			switch other, taken := f.claims[claim{line, kind}]; {
			case !taken:
				f.claims[claim{line, kind}], f.claimed = o, append(f.claimed, claim{line, kind})
			case other != o:
				o.fn.obscure(o.node)
				other.fn.obscure(other.node)
			}
		}
	}
}

func (fn *function) place(plan *Plan, unit *table.Unit, exits map[owner]Exit) {
	placed := fn.graph.Place()
	flows := map[placement.EdgeID]*table.Flow{}
	first := table.Counter(unit.Counters)
	for _, id := range placed.Counted {
		counter := unit.NewCounter()
		flows[id] = counter.Flow()
		if node, isExit := fn.panicking[id]; isExit {
			exits[owner{fn, node}] = Exit{Counter: counter, First: first, Last: first + table.Counter(len(placed.Counted)-1)}
		} else {
			plan.Sites[fn.spots[id]] = counter
		}
	}
	flowsOf := func(ids []placement.EdgeID) (list []*table.Flow) {
		for _, id := range ids {
			list = append(list, flows[id])
		}
		return list
	}
	for _, d := range placed.Derived {
		flows[d.Edge] = table.Derive(flowsOf(d.Plus), flowsOf(d.Minus))
		plan.Derived[fn.spots[d.Edge]] = flows[d.Edge]
	}
}

package plan

import (
	"go/ast"
	"go/token"

	"github.com/branchd/branchd/engine/golang/internal/facts"
	"github.com/branchd/branchd/engine/internal/placement"
)

// evaluate takes a point through expressions or a simple statement, which lie within a node.
func (fn *function) evaluate(p *point, within ast.Node, nodes ...ast.Node) *point {
	e := fn.Facts.Evaluate(nodes...)
	for _, closure := range e.Closures {
		fn.function(closure, closure.Body)
	}
	hazard, proofs := e.Hazard, p.proofs
	for _, pointer := range e.Checked {
		switch earlier := proofs.find(pointer); {
		case earlier == nil:
			hazard, proofs = hazard|facts.NilPointer, &proof{pointer, p.node, proofs}
		case earlier.node == p.node: // the compiler may leave the check to this later access
			hazard |= facts.NilPointer
		}
	}
	if hazard != 0 && len(e.ShortCircuits) > 0 {
		hazard |= facts.Opaque // it may strike before or after each of them
	}
	p = fn.endanger(p, hazard, within, e.Closures)
	for _, s := range e.ShortCircuits {
		yes, no := fn.shortCircuit(p, within, s)
		p = fn.endanger(fn.join(p.proofs, yes, no), hazard, within, e.Closures)
	}
	if len(e.ShortCircuits) == 0 && proofs != p.proofs {
		return &point{p.node, p.weight, p.known, proofs}
	}
	return p
}

// condition returns the points at which e has turned out true, and false.
func (fn *function) condition(p *point, within ast.Node, e ast.Expr) (yes, no *point) {
	if !fn.Facts.IsConstant(e) {
		switch e := ast.Unparen(e).(type) {
		case *ast.BinaryExpr:
			if e.Op == token.LAND || e.Op == token.LOR {
				return fn.shortCircuit(p, within, e)
			}
		case *ast.UnaryExpr:
			if e.Op == token.NOT {
				no, yes = fn.condition(p, within, e.X)
				return yes, no
			}
		}
	}
	p = fn.evaluate(p, within, e)
	share := fn.likelihood(e)
	return &point{node: p.node, weight: p.weight * share, proofs: p.proofs}, &point{node: p.node, weight: p.weight * (1 - share), proofs: p.proofs}
}

func (fn *function) shortCircuit(p *point, within ast.Node, e *ast.BinaryExpr) (yes, no *point) {
	// Said of &&: the way on is true, and the way out false.
	turn := func(yes, no *point) (on, out *point) {
		if e.Op == token.LOR {
			return no, yes
		}
		return yes, no
	}
	on, out := turn(fn.condition(p, within, e.X))
	weights := fn.weights(e.OpPos, on.weight, out.weight)
	skipped := fn.edge(out, Spot{e.OpPos, 1}, weights[1], operandSite)
	on, out = turn(fn.condition(fn.edge(on, Spot{e.OpPos, 0}, weights[0], operandSite), within, e.Y))

	rejoined := out.weight
	if fn.Counts(e.OpPos) != nil {
		rejoined = weights[0] // at most
	}
	fn.spots[fn.graph.Connect(out.node, skipped.node, placement.Spare, (rejoined+rarely)*operandSite*spareSite)] = Spot{e.OpPos, Rejoin}
	return turn(on, &point{node: skipped.node, weight: skipped.weight + out.weight, proofs: skipped.proofs})
}

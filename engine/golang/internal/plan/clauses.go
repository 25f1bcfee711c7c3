package plan

import (
	"go/ast"
	"go/token"

	"github.com/branchd/branchd/engine/golang/internal/facts"
)

// A clause is one way through a switch or a select.
type clause struct {
	// from is the point at which it is chosen.
	from *point
	body []ast.Stmt
	// odds is a guess, beside the other clauses'.
	odds float64
}

func (fn *function) switchStatement(s *ast.SwitchStmt, p *point, named *label) *point {
	header := between{s.Switch, s.Body.Lbrace}
	p = fn.evaluate(fn.evaluate(p, header, s.Init), header, s.Tag)
	start := p
	clauses := make([]clause, len(s.Body.List))
	for i, c := range s.Body.List {
		c := c.(*ast.CaseClause)
		head, before := between{c.Case, c.Colon}, p
		if s.Tag == nil && len(c.List) == 1 {
			clauses[i].from, p = fn.condition(p, head, c.List[0])
			continue
		}
		for _, e := range c.List {
			// No proof outlives the expression, which is not evaluated if an earlier one matched.
			if p = fn.evaluate(p, head, e); s.Tag != nil {
				hazard := fn.Facts.Comparing(s.Tag, e)
				p = fn.endanger(fn.endanger(p, hazard, head, nil), hazard, header, nil)
			}
			fn.flow(p, before.node) // any of them may be the one that matches
			p = &point{node: before.node, weight: before.weight, proofs: before.proofs}
		}
		if c.List != nil {
			clauses[i].from = p
		}
	}
	return fn.choose(s.Switch, s.Body, clauses, start, p, named)
}

func (fn *function) typeSwitchStatement(s *ast.TypeSwitchStmt, p *point, named *label) *point {
	header := between{s.Switch, s.Body.Lbrace}
	p = fn.evaluate(fn.evaluate(p, header, s.Init), header, s.Assign)
	clauses := make([]clause, len(s.Body.List))
	for i, c := range s.Body.List {
		if c.(*ast.CaseClause).List != nil {
			clauses[i].from = p
		}
	}
	return fn.choose(s.Switch, s.Body, clauses, p, p, named)
}

// choose goes through a switch's clauses, of which the default has no point yet. It is
// chosen at unmatched.
func (fn *function) choose(pos token.Pos, body *ast.BlockStmt, clauses []clause, start, unmatched *point, named *label) *point {
	if len(clauses) == 0 {
		return start
	}
	hasDefault := false
	for i, c := range body.List {
		clauses[i].body = c.(*ast.CaseClause).Body
		if clauses[i].odds = fn.appeal(clauses[i].body); clauses[i].from == nil {
			clauses[i].from, hasDefault = unmatched, true
		}
	}
	if !hasDefault {
		clauses = append(clauses, clause{from: unmatched, odds: 1})
	}
	return fn.clauses(pos, clauses, start, named)
}

func (fn *function) selectStatement(s *ast.SelectStmt, p *point, named *label) *point {
	p = fn.endanger(p, facts.Opaque, between{s.Select, s.Body.Lbrace}, nil)
	var clauses []clause
	for _, c := range s.Body.List {
		c := c.(*ast.CommClause)
		if c.Comm != nil {
			fn.unplanned(c.Comm)
		}
		clauses = append(clauses, clause{p, c.Body, fn.appeal(c.Body)})
	}
	return fn.clauses(s.Select, clauses, p, named)
}

func (fn *function) clauses(pos token.Pos, clauses []clause, start *point, named *label) *point {
	odds := make([]float64, len(clauses))
	for i, c := range clauses {
		odds[i] = c.odds
	}
	weights := fn.weights(pos, shares(start.weight, odds...)...)
	t := fn.enter(named, nil)
	var ends []*point
	for i, c := range clauses {
		fallen, cost := t.fallen, float64(plainSite)
		if t.fallen, fn.unrated = nil, nil; fallen != nil {
			cost = 2 * operandSite // it takes a flag
		}
		ends = append(ends, fn.statements(c.body, fn.join(start.proofs, fn.edge(c.from, Spot{pos, i}, weights[i], cost), fallen)))
	}
	return fn.join(start.proofs, append(ends, fn.finish(t)...)...)
}

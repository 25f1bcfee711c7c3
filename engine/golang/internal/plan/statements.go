package plan

import (
	"go/ast"

	"github.com/branchd/branchd/engine/golang/internal/facts"
)

// Each method here takes the point that reaches a statement, and returns the one that
// goes on to the next. That is nil after whatever Go calls a terminating statement,
// where a site would not compile.

func (fn *function) statements(list []ast.Stmt, p *point) *point {
	for _, s := range list {
		if _, empty := s.(*ast.EmptyStmt); empty {
			continue
		}
		if p == nil {
			p = &point{node: fn.graph.NewNode(), known: true}
		}
		p = fn.spare(fn.statement(s, p, nil), s.End())
	}
	return p
}

func (fn *function) statement(s ast.Stmt, p *point, named *label) *point {
	switch s := s.(type) {
	case *ast.BlockStmt:
		return fn.statements(s.List, p)
	case *ast.LabeledStmt:
		l := fn.label(s.Label.Name)
		fn.flow(p, l.node)
		return fn.statement(s.Stmt, &point{node: l.node, weight: p.weight + l.weight}, l)
	case *ast.IfStmt:
		return fn.ifStatement(s, p)
	case *ast.ForStmt:
		return fn.forStatement(s, p, named)
	case *ast.RangeStmt:
		return fn.rangeStatement(s, p, named)
	case *ast.SwitchStmt:
		return fn.switchStatement(s, p, named)
	case *ast.TypeSwitchStmt:
		return fn.typeSwitchStatement(s, p, named)
	case *ast.SelectStmt:
		return fn.selectStatement(s, p, named)
	case *ast.BranchStmt:
		fn.jump(s, p)
		return nil
	}
	p = fn.evaluate(p, s, s)
	switch s := s.(type) {
	case *ast.DeferStmt:
		fn.defers = true
	case *ast.ReturnStmt:
		fn.returns = append(fn.returns, s)
		fn.leave(p)
		return nil
	case *ast.ExprStmt:
		if fn.Facts.NeverReturns(s.X) {
			fn.leave(p)
			return nil
		}
	}
	return p
}

func (fn *function) ifStatement(s *ast.IfStmt, p *point) *point {
	head := between{s.If, s.Body.Lbrace}
	yes, no := fn.condition(fn.evaluate(p, head, s.Init), head, s.Cond)
	otherwise, cost := []ast.Stmt(nil), addedSite
	if block, ok := s.Else.(*ast.BlockStmt); ok {
		otherwise, cost = block.List, plainSite
	} else if s.Else != nil || fn.appeal(s.Body.List) < 1 { // no arm has to jump over it
		cost = plainSite
	}
	weights := fn.weights(s.If, shares(yes.weight+no.weight, yes.weight*fn.appeal(s.Body.List), no.weight*fn.appeal(otherwise))...)
	proofs := commonProofs(yes.proofs, no.proofs)
	yes = fn.statements(s.Body.List, fn.edge(yes, Spot{s.If, 0}, weights[0], plainSite))
	fn.unrated = nil
	if no = fn.edge(no, Spot{s.If, 1}, weights[1], cost); s.Else != nil {
		no = fn.statement(s.Else, no, nil)
	}
	return fn.join(proofs, yes, no)
}

// commonProofs returns the shorter of two lists, if the other goes on from it.
func commonProofs(a, b *proof) *proof {
	for longer := a; longer != nil; longer = longer.earlier {
		if longer == b {
			return b
		}
	}
	for longer := b; longer != nil; longer = longer.earlier {
		if longer == a {
			return a
		}
	}
	return nil
}

func (fn *function) forStatement(s *ast.ForStmt, p *point, named *label) *point {
	header := between{s.For, s.Body.Lbrace}
	p = fn.evaluate(p, header, s.Init)
	fn.unrated = nil
	// What runs before the loop and what runs between its trips cannot be told apart, so they share a node.
	head := &point{node: p.node, weight: p.weight * trips, proofs: p.proofs}
	if s.Post != nil {
		after := fn.evaluate(head, header, s.Post)
		fn.flow(after, head.node)
	}
	loop := fn.enter(named, head)
	if s.Cond == nil {
		fn.flow(fn.statements(s.Body.List, fn.spare(head, s.Body.Lbrace+1)), head.node)
		return fn.join(head.proofs, fn.finish(loop)...)
	}
	yes, no := fn.condition(head, header, s.Cond)
	weights := fn.weights(s.For, head.weight, p.weight)
	fn.flow(fn.statements(s.Body.List, fn.edge(yes, Spot{s.For, 0}, weights[0], plainSite)), head.node)
	return fn.join(head.proofs, append(fn.finish(loop), fn.edge(no, Spot{s.For, 1}, weights[1], plainSite))...)
}

func (fn *function) rangeStatement(s *ast.RangeStmt, p *point, named *label) *point {
	header := between{s.For, s.Body.Lbrace}
	if !fn.Facts.SkipsOperand(s) {
		p = fn.evaluate(p, header, s.X)
	} else if e := fn.Facts.Evaluate(s.X); e.Hazard != 0 || len(e.Checked)+len(e.ShortCircuits) > 0 {
		p = fn.endanger(p, facts.Opaque, header, nil) // in case the compiler evaluates it after all
	}
	fn.unrated = nil
	head := fn.endanger(&point{node: p.node, weight: p.weight * trips, proofs: p.proofs}, fn.Facts.Iterating(s), header, nil)
	for _, variable := range [...]ast.Expr{s.Key, s.Value} {
		if _, plain := variable.(*ast.Ident); variable != nil && !plain {
			fn.unplanned(variable)
		}
	}
	loop := fn.enter(named, head)
	outer := fn.yielded
	if fn.Facts.MayRangeOverFunc(s) {
		fn.yielded, loop.yields = s, true
		fn.claimAll(s.Body.Rbrace, s.Body.Rbrace)
	}
	weights := fn.weights(s.For, head.weight, p.weight)
	fn.flow(fn.statements(s.Body.List, fn.edge(head, Spot{s.For, 0}, weights[0], plainSite)), head.node)
	fn.yielded = outer
	return fn.join(head.proofs, append(fn.finish(loop), fn.edge(head, Spot{s.For, 1}, weights[1], plainSite))...)
}

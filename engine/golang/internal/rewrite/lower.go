package rewrite

import (
	"bytes"
	"go/ast"
	"go/token"

	"github.com/branchd/branchd/engine/golang/internal/plan"
)

// A site within an expression makes the compiler work out a boolean and then test it,
// where it would have jumped. So a condition that has such sites is turned into jumps
// here, in place:
//
//	if a && b {X}  becomes  { if a {} else {skipped; goto no}; evaluated; if b {} else {goto no}; {X}; no: }

// shortCircuitIn returns the short circuit that e is, under parentheses and negations, or nil.
func (fn *function) shortCircuitIn(e ast.Expr) *ast.BinaryExpr {
	for !fn.facts.IsConstant(e) {
		switch inner := ast.Unparen(e).(type) {
		case *ast.UnaryExpr:
			if e = inner.X; inner.Op == token.NOT {
				continue
			}
		case *ast.BinaryExpr:
			if inner.Op == token.LAND || inner.Op == token.LOR {
				return inner
			}
		}
		break
	}
	return nil
}

// lowers reports whether a condition is to be turned into jumps. One with a constant
// operand is not, since the compiler would no longer see dead code early.
func (fn *function) lowers(e ast.Expr) bool {
	counted, constant := false, false
	var look func(ast.Expr)
	look = func(e ast.Expr) {
		s := fn.shortCircuitIn(e)
		if s == nil {
			constant = constant || fn.facts.IsConstant(e)
			return
		}
		_, rejoins := fn.planned.Sites[plan.Spot{Pos: s.OpPos, Which: plan.Rejoin}]
		counted = counted || rejoins || fn.planned.Derived[plan.Spot{Pos: s.OpPos}] == nil || fn.planned.Derived[plan.Spot{Pos: s.OpPos, Which: 1}] == nil
		look(s.X)
		look(s.Y)
	}
	look(e)
	return counted && !constant && !fn.text.isTranslated()
}

// lower turns e into statements that do jump if it has the value, and else go on.
func (fn *function) lower(e ast.Expr, value bool, jump string) {
	if fn.shortCircuitIn(e) == nil {
		fn.text.insert(e.Pos(), "if(")
		fn.expressions(e)
		fn.text.insert(e.End(), map[bool]string{true: "){", false: "){}else{"}[value]+jump+"};")
		return
	}
	switch e := e.(type) {
	case *ast.ParenExpr:
		fn.text.replace(e.Lparen, e.Lparen+1, "")
		fn.lower(e.X, value, jump)
		fn.text.replace(e.Rparen, e.Rparen+1, "")
	case *ast.UnaryExpr:
		fn.text.replace(e.OpPos, e.OpPos+1, "")
		fn.lower(e.X, !value, jump)
	case *ast.BinaryExpr:
		fn.lowerShortCircuit(e, value, jump)
	}
}

func (fn *function) lowerShortCircuit(e *ast.BinaryExpr, value bool, jump string) {
	evaluated, skipped := fn.decideShortCircuit(e)
	decisive, next, rejoin := e.Op == token.LOR, fn.temporary(), ""
	if counter, ok := fn.planned.Sites[plan.Spot{Pos: e.OpPos, Which: plan.Rejoin}]; ok {
		rejoin = fn.site(counter)
	}
	skip, tail := jump, ""
	if value != decisive {
		skip, tail = "goto "+next, next+":;"
	}
	skip = fn.siteOf(skipped) + skip
	if hasSite(skipped) && fn.shortCircuitIn(e.X) != nil { // several jumps share the site
		aside := fn.temporary()
		skip, tail = "goto "+aside, "goto "+next+";"+aside+":"+skip+";"+next+":;"
	}
	fn.lower(e.X, decisive, skip)
	fn.text.replace(e.OpPos, e.OpPos+2, fn.siteOf(evaluated))
	if value == decisive {
		jump, rejoin = rejoin+jump, ""
	}
	fn.lower(e.Y, value, jump)
	fn.text.insert(e.End(), rejoin+tail)
}

// lowerIf rewrites the head of an if, and returns the label for its false outcome, or "".
func (fn *function) lowerIf(s *ast.IfStmt) (no string) {
	if !fn.lowers(s.Cond) || s.Else != nil && !fn.text.onOneLine(s.Body.End(), s.Else.Pos()) {
		fn.expressions(s.Cond)
		return ""
	}
	no = fn.temporary()
	fn.text.replace(s.If, s.If+2, "{")
	fn.lower(s.Cond, false, "goto "+no)
	return no
}

// lowerFor moves a loop's condition into its body, if it can. The caller must then close one more brace.
//
//	for i := 0; a && b; i++ {X}  becomes  for i := 0; ; i++ { ... break ... {X} }
func (fn *function) lowerFor(s *ast.ForStmt) (lowered bool) {
	rest := fn.text.between(s.Cond.End(), s.Body.Lbrace)
	// The last clause's text moves, so it must need no change, and stay on its line.
	movable := !bytes.ContainsAny(rest, "&|{/\n") && (s.Post == nil || fn.text.onOneLine(s.Cond.Pos(), s.Cond.End()))
	if !movable || !fn.lowers(s.Cond) {
		fn.expressions(s.Cond)
		fn.expressions(s.Post)
		return false
	}
	fn.text.insert(s.Cond.Pos(), string(rest)+"{")
	fn.lower(s.Cond, false, "break")
	fn.text.replace(s.Cond.End(), s.Body.Lbrace, "")
	return true
}

// lowerReturn rewrites `return a && b` as a jump on a and a return of b, if it can.
func (fn *function) lowerReturn(s *ast.ReturnStmt) (lowered bool) {
	if len(s.Results) != 1 {
		return false
	}
	e, _ := s.Results[0].(*ast.BinaryExpr)
	if e == nil || fn.shortCircuitIn(e) == nil || !fn.facts.IsPlainBool(e) || !fn.lowers(e) {
		return false
	}
	evaluated, skipped := fn.decideShortCircuit(e)
	decisive, aside := e.Op == token.LOR, fn.temporary()
	fn.text.replace(s.Return, s.Return+token.Pos(len("return")), "{")
	fn.lower(e.X, decisive, "goto "+aside)
	fn.text.replace(e.OpPos, e.OpPos+2, fn.siteOf(evaluated)+"return(")
	fn.expressions(e.Y)
	fn.text.insert(e.End(), ");"+aside+":"+fn.siteOf(skipped)+"return "+map[bool]string{true: alwaysTrue, false: alwaysFalse}[decisive]+"}")
	return true
}

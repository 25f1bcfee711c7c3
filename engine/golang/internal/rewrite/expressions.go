package rewrite

import (
	"go/ast"
	"go/token"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
)

// expressions rewrites the closures and short circuits under a node that holds no
// other decisions.
func (fn *function) expressions(root ast.Node) {
	if root == nil {
		return
	}
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.GenDecl:
			return n.Tok == token.VAR
		case *ast.ArrayType: // its length is constant
			return false
		case *ast.FuncLit:
			fn.closure(n)
			return false
		case *ast.BinaryExpr:
			if n.Op == token.LAND || n.Op == token.LOR {
				fn.condition(n)
				return false
			}
		case *ast.CallExpr: // a constant one, such as unsafe.Sizeof, evaluates nothing
			return !fn.facts.isConstant(n)
		}
		return true
	})
}

// condition rewrites a boolean expression, and returns what the compiler knows of it.
func (fn *function) condition(e ast.Expr) verdict {
	if fn.facts.isConstant(e) {
		return fn.facts.constantVerdict(e)
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.BinaryExpr:
		if e.Op == token.LAND || e.Op == token.LOR {
			return fn.shortCircuit(e)
		}
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return [...]verdict{knownFalse: knownTrue, knownTrue: knownFalse}[fn.condition(e.X)]
		}
	}
	fn.expressions(e)
	return unknown
}

// shortCircuit counts the left operand's two values, where T and F are sites
// that yield true and false:
//
//	a && b  becomes  (a && T() || F()) && b
//	a || b  becomes  (a && T() || F()) || b
//
// Where the compiler would know the left operand's value, that is restated for
// it, so that `debug && expensive()` stays dead code.
func (fn *function) shortCircuit(e *ast.BinaryExpr) verdict {
	kind, decisive := branch.Kind("and"), knownFalse
	if e.Op == token.LOR {
		kind, decisive = "or", knownTrue
	}
	excerpt := table.ExcerptAround(fn.text.between(e.Pos(), e.End()), len(fn.text.between(e.Pos(), e.OpPos)))
	outcomes := fn.decide(e.OpPos, kind, excerpt, "evaluated", "skipped")
	ifTrue, ifFalse := outcomes[0].Counter, outcomes[1].Counter
	if e.Op == token.LOR {
		ifTrue, ifFalse = ifFalse, ifTrue
	}
	last := fn.text.line(e.End())
	if !fn.text.endsLine(e.End()) {
		last--
	}
	outcomes[0].Enclose(fn.text.line(e.OpPos)+1, last)

	// A comparison is untyped, and so combines with a named boolean type too.
	untype := ""
	if !fn.facts.isPlainBool(e) {
		untype = "==(" + alwaysTrue + ")"
	}
	fn.text.insert(e.Pos(), "(((")
	left := fn.condition(e.X)
	restated := [...]string{knownFalse: "&&" + alwaysFalse, knownTrue: "||" + alwaysTrue}[left]
	fn.text.insert(e.OpPos, ")&&"+fn.sites.call(ifTrue, true)+untype+"||"+fn.sites.call(ifFalse, false)+untype+")"+restated+")")
	right := fn.condition(e.Y)

	switch {
	case left == decisive || right == decisive:
		return decisive
	case left == right:
		return left
	}
	return unknown
}

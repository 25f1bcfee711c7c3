package rewrite

import (
	"go/ast"
	"go/token"
	"sync"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/excerpts"
	"github.com/branchd/branchd/engine/golang/internal/facts"
	"github.com/branchd/branchd/engine/golang/internal/plan"
	"github.com/branchd/branchd/engine/internal/table"
)

// expressions rewrites the closures, short circuits and value sites under a node that holds no
// other decisions.
func (fn *function) expressions(root ast.Node) {
	if root == nil {
		return
	}
	lastEffect := sync.OnceValue(func() token.Pos { return fn.facts.LastEffect(root) })
	ast.Inspect(root, func(n ast.Node) bool {
		if fn.recordsValues() && !fn.table.TopLevel {
			fn.typeSite(n, lastEffect)
		}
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
			return !fn.facts.IsConstant(n)
		}
		return true
	})
}

// condition rewrites a boolean expression, and returns what the compiler knows of it.
func (fn *function) condition(e ast.Expr) facts.Verdict {
	if fn.facts.IsConstant(e) {
		return fn.facts.ConstantVerdict(e)
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.BinaryExpr:
		if e.Op == token.LAND || e.Op == token.LOR {
			return fn.shortCircuit(e)
		}
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return [...]facts.Verdict{facts.KnownFalse: facts.KnownTrue, facts.KnownTrue: facts.KnownFalse}[fn.condition(e.X)]
		}
	}
	fn.expressions(e)
	return facts.Unknown
}

// shortCircuit counts the left operand's two values, where T and F are sites
// that yield true and false:
//
//	a && b  becomes  (a && T() || F()) && b
//	a || b  becomes  (a && T() || F()) || b
//
// Where the compiler would know the left operand's value, that is restated for
// it, so that `debug && expensive()` stays dead code.
func (fn *function) shortCircuit(e *ast.BinaryExpr) facts.Verdict {
	ifTrue, ifFalse := fn.decideShortCircuit(e)
	decisive := facts.KnownFalse
	if e.Op == token.LOR {
		ifTrue, ifFalse, decisive = ifFalse, ifTrue, facts.KnownTrue
	}
	// A comparison is untyped, and so combines with a named boolean type too.
	untype := ""
	if !fn.facts.IsPlainBool(e) {
		untype = "==(" + alwaysTrue + ")"
	}
	// counting returns what follows an operand, to count one of its values and leave it as it is.
	counting := func(c table.Counter, value bool) string {
		return map[bool]string{true: "&&", false: "||"}[value] + fn.sites.call(c, value) + untype
	}
	counted := hasSite(ifTrue) || hasSite(ifFalse)
	if counted {
		fn.text.insert(e.Pos(), "(((")
	}
	left := fn.condition(e.X)
	if counted {
		text := ")"
		if hasSite(ifTrue) {
			text += counting(ifTrue.Counter, true)
		}
		if hasSite(ifFalse) {
			text += counting(ifFalse.Counter, false)
		}
		restated := [...]string{facts.KnownFalse: "&&" + alwaysFalse, facts.KnownTrue: "||" + alwaysTrue}[left]
		fn.text.insert(e.OpPos, text+")"+restated+")")
	}
	rejoin, rejoins := fn.planned.Sites[plan.Spot{Pos: e.OpPos, Which: plan.Rejoin}]
	if rejoins {
		fn.text.insert(e.Y.Pos(), "((")
	}
	right := fn.condition(e.Y)
	if rejoins {
		fn.text.insert(e.End(), ")"+counting(rejoin, e.Op == token.LOR)+")")
	}

	switch {
	case left == decisive || right == decisive:
		return decisive
	case left == right:
		return left
	}
	return facts.Unknown
}

func (fn *function) decideShortCircuit(e *ast.BinaryExpr) (evaluated, skipped *table.Outcome) {
	kind := branch.Kind("and")
	if e.Op == token.LOR {
		kind = "or"
	}
	outcomes := fn.decide(e.OpPos, kind, excerpts.Operator(e, fn.text.between), "evaluated", "skipped")
	last := fn.text.line(e.End())
	if !fn.text.endsLine(e.End()) {
		last--
	}
	outcomes[0].Enclose(fn.text.line(e.OpPos)+1, last)
	return outcomes[0], outcomes[1]
}

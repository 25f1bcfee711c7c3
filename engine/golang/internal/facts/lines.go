package facts

import (
	"go/ast"
	"go/token"
	"go/types"
)

// MayNotGoOn reports whether expressions or simple statements, which may be nil, can panic,
// exit or block. Unlike Evaluate it trusts no function, since even one that only computes
// may be where the process is killed.
func (f *Facts) MayNotGoOn(nodes ...ast.Node) bool {
	e := evaluator{Facts: f}
	visit := func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.BinaryExpr:
			if n.Op == token.LAND || n.Op == token.LOR {
				return true
			}
		case *ast.CallExpr:
			if _, isFunction := f.callee(n).(*types.Func); isFunction {
				e.Hazard |= Opaque
			}
		}
		return e.Hazard == 0 && e.visit(n)
	}
	for _, n := range nodes {
		if n != nil {
			ast.Inspect(n, visit)
		}
	}
	return e.Hazard != 0 || len(e.Checked) > 0
}

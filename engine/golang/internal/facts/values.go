package facts

import (
	"go/ast"
	"go/token"
	"go/types"
)

// IsInterface reports whether e has a dynamic type. A type parameter's value has none.
func (f *Facts) IsInterface(e ast.Expr) bool {
	_, isParameter := types.Unalias(f.info.TypeOf(e)).(*types.TypeParam)
	_, isInterface := f.underlying(e).(*types.Interface)
	return isInterface && !isParameter && f.info.Types[e].IsValue()
}

// IsSettled reports whether e gives the same value whenever its statement evaluates it:
// it is a call, which keeps its turn, or a local variable that never changes.
// It needs LookForHazards.
func (f *Facts) IsSettled(e ast.Expr) bool {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok {
		return f.hasEffects(call)
	}
	return f.constantLocal(e) != nil
}

// LastEffect returns where the last call or receive under a node begins, or token.NoPos.
func (f *Facts) LastEffect(root ast.Node) (last token.Pos) {
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.CallExpr:
			if f.hasEffects(n) {
				last = max(last, n.Pos())
			}
		case *ast.UnaryExpr:
			if n.Op == token.ARROW {
				last = max(last, n.Pos())
			}
		}
		return true
	})
	return last
}

func (f *Facts) hasEffects(call *ast.CallExpr) bool {
	builtin, isBuiltin := f.callee(call).(*types.Builtin)
	return !f.info.Types[call.Fun].IsType() && (!isBuiltin || builtin.Name() != "len" && builtin.Name() != "cap")
}

// Destination returns the place of the label that a jump names.
func (f *Facts) Destination(jump *ast.BranchStmt) token.Pos {
	if label := f.info.Uses[jump.Label]; label != nil {
		return label.Pos()
	}
	return token.NoPos
}

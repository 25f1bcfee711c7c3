package facts

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
)

// Clears reports whether a loop does nothing but clear a slice, a map or an array, which
// the compiler turns into one call. Its operand can then be written again, inside len.
// length is an array's, and otherwise -1.
func (f *Facts) Clears(loop *ast.RangeStmt) (length int64, clears bool) {
	if loop.Tok != token.DEFINE || loop.Value != nil || len(loop.Body.List) != 1 || !isVariable(loop.X) {
		return 0, false
	}
	scope := f.pkg.Scope().Innermost(loop.For)
	if scope == nil {
		return 0, false
	}
	if _, found := scope.LookupParent("len", loop.For); found != types.Universe.Lookup("len") {
		return 0, false
	}
	container, key := f.cleared(loop.Body.List[0])
	if container == nil || types.ExprString(ast.Unparen(container)) != types.ExprString(ast.Unparen(loop.X)) || types.ExprString(key) != types.ExprString(loop.Key) {
		return 0, false
	}
	t := f.underlying(loop.X)
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem().Underlying()
	}
	_, deletes := loop.Body.List[0].(*ast.ExprStmt)
	switch t := t.(type) {
	case *types.Array:
		return t.Len(), true
	case *types.Slice:
		return -1, true
	case *types.Map:
		return -1, deletes
	}
	return 0, false
}

// cleared takes `container[key] = zero` or `delete(container, key)` apart, and gives nil for all else.
func (f *Facts) cleared(s ast.Stmt) (container, key ast.Expr) {
	switch s := s.(type) {
	case *ast.AssignStmt:
		if element, ok := s.Lhs[0].(*ast.IndexExpr); ok && s.Tok == token.ASSIGN && len(s.Lhs) == 1 && f.isZero(s.Rhs[0]) {
			return element.X, element.Index
		}
	case *ast.ExprStmt:
		if call, ok := s.X.(*ast.CallExpr); ok && f.callee(call) == types.Universe.Lookup("delete") && len(call.Args) == 2 {
			return call.Args[0], call.Args[1]
		}
	}
	return nil, nil
}

func (f *Facts) isZero(e ast.Expr) bool {
	if literal, ok := e.(*ast.CompositeLit); ok {
		return len(literal.Elts) == 0
	}
	switch value := f.info.Types[e].Value; {
	case value == nil:
		return f.info.Types[e].IsNil()
	case value.Kind() == constant.Bool:
		return !constant.BoolVal(value)
	case value.Kind() == constant.String:
		return constant.StringVal(value) == ""
	default:
		return constant.Sign(value) == 0
	}
}

// isVariable reports whether e is a name, or is reached from one by fields and pointers.
func isVariable(e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return true
	case *ast.SelectorExpr:
		return isVariable(e.X)
	case *ast.StarExpr:
		return isVariable(e.X)
	}
	return false
}

package facts

import (
	"go/ast"
	"go/token"
	"go/types"
)

// A Hazard is a set of the ways in which code may fail to go on to what follows it.
type Hazard uint8

const (
	// NilPointer is the panic of that name, and OtherPanic any other. Either ends every
	// call between it and the code that has the hazard, since none of those can recover.
	NilPointer Hazard = 1 << iota
	OtherPanic
	// Opaque code may block, end its goroutine or run anything at all.
	Opaque

	anyPanic = NilPointer | OtherPanic
)

// A Risk is a piece of code's hazards, and how many calls deep they can lie.
type Risk struct {
	Hazard Hazard
	Depth  uint8
}

// An Evaluation is what a statement or an expression does, short circuits and the
// bodies of closures aside. Go leaves open in which order it does those things.
type Evaluation struct {
	Risk
	// Checked lists the local pointers that it goes through, and that never change.
	// Hazard leaves them out: each is a NilPointer, unless it has been gone through before.
	Checked []*types.Var
	// ShortCircuits are the outermost ones that are decisions, in text order.
	ShortCircuits []*ast.BinaryExpr
	Closures      []*ast.FuncLit
}

// Evaluate looks at expressions and simple statements, which may be nil.
func (f *Facts) Evaluate(nodes ...ast.Node) Evaluation {
	e := evaluator{Facts: f}
	for _, n := range nodes {
		if n != nil {
			ast.Inspect(n, e.visit)
		}
	}
	return e.Evaluation
}

type evaluator struct {
	*Facts
	Evaluation
}

func (e *evaluator) visit(n ast.Node) (descend bool) {
	if expression, ok := n.(ast.Expr); ok && (e.IsConstant(expression) || e.info.Types[expression].IsType()) {
		return false
	}
	switch n := n.(type) {
	case *ast.GenDecl:
		return n.Tok == token.VAR
	case *ast.ArrayType:
		return false
	case *ast.FuncLit:
		e.Closures = append(e.Closures, n)
		return false
	case *ast.BinaryExpr:
		if n.Op == token.LAND || n.Op == token.LOR {
			e.ShortCircuits = append(e.ShortCircuits, n)
			return false
		}
		e.operator(n.Op, n.X, n.Y)
	case *ast.AssignStmt:
		for _, target := range n.Lhs {
			e.assignment(target)
		}
		e.operator(n.Tok, n.Lhs[0], n.Rhs[0])
	case *ast.IncDecStmt:
		e.assignment(n.X)
	case *ast.UnaryExpr:
		if n.Op == token.ARROW {
			e.Hazard |= Opaque
		}
	case *ast.SendStmt, *ast.GoStmt, *ast.DeferStmt:
		e.Hazard |= Opaque
	case *ast.StarExpr:
		e.through(n.X)
	case *ast.SelectorExpr:
		e.selector(n)
	case *ast.IndexExpr:
		e.index(n)
	case *ast.SliceExpr:
		e.sequence(n.X)
	case *ast.TypeAssertExpr:
		if _, commaOK := e.info.TypeOf(n).(*types.Tuple); n.Type != nil && !commaOK {
			e.Hazard |= OtherPanic
		}
	case *ast.CompositeLit:
		switch t := e.underlying(n).(type) {
		case *types.Struct, *types.Slice, *types.Array:
		case *types.Map:
			e.comparing(t.Key())
		default:
			e.Hazard |= OtherPanic
		}
	case *ast.CallExpr:
		e.call(n)
	}
	return true
}

// underlying gives an interface for a type parameter, and nil for a type that is not known.
func (f *Facts) underlying(e ast.Expr) types.Type {
	if t := f.info.TypeOf(e); t != nil && t.Underlying() != types.Typ[types.Invalid] {
		return t.Underlying()
	}
	return nil
}

func (f *Facts) is(e ast.Expr, kind types.BasicInfo) bool {
	basic, ok := f.underlying(e).(*types.Basic)
	return ok && basic.Info()&kind != 0
}

func (e *evaluator) operator(op token.Token, x, y ast.Expr) {
	switch op {
	case token.QUO, token.REM, token.QUO_ASSIGN, token.REM_ASSIGN:
		if !e.IsConstant(y) && !e.is(y, types.IsFloat|types.IsComplex) {
			e.Hazard |= OtherPanic
		}
	case token.SHL, token.SHR, token.SHL_ASSIGN, token.SHR_ASSIGN:
		if !e.IsConstant(y) && !e.is(y, types.IsUnsigned) {
			e.Hazard |= OtherPanic
		}
	case token.EQL, token.NEQ:
		e.Hazard |= e.Comparing(x, y)
	}
}

// Comparing gives the hazard of x == y: an interface may hold what cannot be compared.
func (f *Facts) Comparing(x, y ast.Expr) Hazard {
	for _, operand := range [...]ast.Expr{x, y} {
		if f.info.Types[operand].IsNil() || alwaysCompares(f.underlying(operand)) {
			return 0
		}
	}
	return OtherPanic
}

func alwaysCompares(t types.Type) bool {
	switch t.(type) {
	case *types.Basic, *types.Pointer, *types.Chan:
		return true
	}
	return false
}

func (e *evaluator) comparing(t types.Type) {
	if !alwaysCompares(t.Underlying()) {
		e.Hazard |= OtherPanic
	}
}

// assignment notes that a map may be nil.
func (e *evaluator) assignment(target ast.Expr) {
	if _, ok := ast.Unparen(target).(*ast.IndexExpr); ok {
		e.Hazard |= OtherPanic
	}
}

func (e *evaluator) through(pointer ast.Expr) {
	if v := e.constantLocal(pointer); v != nil {
		e.Checked = append(e.Checked, v)
	} else {
		e.Hazard |= NilPointer
	}
}

// constantLocal returns the variable that e is, if that is local and never changes.
func (f *Facts) constantLocal(e ast.Expr) *types.Var {
	name, _ := ast.Unparen(e).(*ast.Ident)
	if v, ok := f.info.Uses[name].(*types.Var); ok && v.Pkg() == f.pkg && v.Parent() != f.pkg.Scope() && !f.changing[v] {
		return v
	}
	return nil
}

func (e *evaluator) selector(s *ast.SelectorExpr) {
	selection := e.info.Selections[s]
	if selection == nil {
		name, _ := s.X.(*ast.Ident)
		if _, qualified := e.info.Uses[name].(*types.PkgName); !qualified {
			e.Hazard |= Opaque
		}
		return
	}
	path := selection.Index()
	switch selection.Kind() {
	case types.MethodExpr:
		return
	case types.MethodVal:
		// It may be called on a copy, or be an interface's, or be promoted through a pointer.
		_, byPointer := selection.Obj().(*types.Func).Signature().Recv().Type().Underlying().(*types.Pointer)
		_, onPointer := selection.Recv().Underlying().(*types.Pointer)
		if len(path) > 1 || onPointer && !byPointer || types.IsInterface(selection.Recv()) {
			e.Hazard |= NilPointer
		}
		return
	}
	t := selection.Recv().Underlying()
	for i, field := range path {
		if pointer, ok := t.(*types.Pointer); ok {
			if t = pointer.Elem().Underlying(); i == 0 {
				e.through(s.X)
			} else {
				e.Hazard |= NilPointer
			}
		}
		fields, ok := t.(*types.Struct)
		if !ok {
			e.Hazard |= Opaque
			return
		}
		t = fields.Field(field).Type().Underlying()
	}
}

func (e *evaluator) index(x *ast.IndexExpr) {
	switch t := e.underlying(x.X).(type) {
	case *types.Signature: // an instance of a generic function
	case *types.Map:
		e.comparing(t.Key())
	case *types.Array:
		if index, _ := e.underlying(x.Index).(*types.Basic); !e.IsConstant(x.Index) && (t.Len() < 256 || index == nil || index.Kind() != types.Uint8) {
			e.Hazard |= OtherPanic
		}
	default:
		e.sequence(x.X)
	}
}

func (e *evaluator) sequence(x ast.Expr) {
	switch e.underlying(x).(type) {
	case *types.Slice, *types.Array, *types.Basic:
		e.Hazard |= OtherPanic
	default:
		e.Hazard |= anyPanic
	}
}

// Iterating gives the hazard of each step of a range loop, between its body's runs.
func (f *Facts) Iterating(loop *ast.RangeStmt) Hazard {
	for _, target := range [...]ast.Expr{loop.Key, loop.Value} {
		if _, plain := target.(*ast.Ident); target != nil && !plain {
			return Opaque
		}
	}
	switch f.underlying(loop.X).(type) {
	case *types.Slice, *types.Array, *types.Map, *types.Basic:
		return 0
	case *types.Pointer:
		return NilPointer
	}
	return Opaque
}

// Failing reports whether a condition is of the form err != nil.
func (f *Facts) Failing(e *ast.BinaryExpr) bool {
	return e.Op == token.NEQ && f.info.Types[e.Y].IsNil() && f.info.TypeOf(e.X) == types.Universe.Lookup("error").Type()
}

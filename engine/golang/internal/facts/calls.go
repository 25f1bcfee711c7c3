package facts

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"
)

// maxDepth is how far below a caller a panic may begin, for the runtime to still find
// that caller. Those of the library count as half of it.
const maxDepth = 12

var opaque = Risk{Hazard: Opaque}

// LookForHazards must come before Evaluate. imported gives what Calm gave for another
// package, or nil.
func (f *Facts) LookForHazards(trees []*ast.File, imported func(path string) map[string]Risk) {
	f.bodies, f.risks, f.changing = map[*types.Func]*ast.BlockStmt{}, map[*types.Func]Risk{}, map[*types.Var]bool{}
	f.imported = imported
	change := func(targets ...ast.Expr) {
		for _, target := range targets {
			name, _ := ast.Unparen(target).(*ast.Ident)
			if v, ok := f.info.Uses[name].(*types.Var); ok {
				f.changing[v] = true
			}
		}
	}
	for _, tree := range trees {
		for n := range ast.Preorder(tree) {
			switch n := n.(type) {
			case *ast.FuncDecl:
				if function, ok := f.info.Defs[n.Name].(*types.Func); ok {
					f.declared, f.bodies[function] = append(f.declared, function), n.Body
				}
			case *ast.AssignStmt:
				change(n.Lhs...)
			case *ast.RangeStmt:
				change(n.Key, n.Value)
			case *ast.UnaryExpr:
				if n.Op == token.AND {
					change(n.X)
				}
			}
		}
	}
}

// Calm returns the exported functions and methods that are not opaque.
func (f *Facts) Calm() map[string]Risk {
	calm := map[string]Risk{}
	for _, function := range f.declared {
		if risk := f.riskOf(function); function.Exported() && risk.Hazard&Opaque == 0 {
			calm[nameOf(function)] = risk
		}
	}
	return calm
}

// nameOf gives "Function" or "Type.Method".
func nameOf(function *types.Func) string {
	receiver := function.Signature().Recv()
	if receiver == nil {
		return function.Name()
	}
	t := types.Unalias(receiver.Type())
	if pointer, ok := t.(*types.Pointer); ok {
		t = types.Unalias(pointer.Elem())
	}
	if named, ok := t.(*types.Named); ok {
		return named.Obj().Name() + "." + function.Name()
	}
	return "?"
}

// callee returns what a call names, or nil.
func (f *Facts) callee(call *ast.CallExpr) types.Object {
	switch name := f.withoutTypeArguments(ast.Unparen(call.Fun)).(type) {
	case *ast.Ident:
		return f.info.Uses[name]
	case *ast.SelectorExpr:
		return f.info.Uses[name.Sel]
	}
	return nil
}

func (f *Facts) withoutTypeArguments(e ast.Expr) ast.Expr {
	switch e := e.(type) {
	case *ast.IndexListExpr:
		return e.X
	case *ast.IndexExpr:
		if f.info.Types[e.Index].IsType() {
			return e.X
		}
	}
	return e
}

func (e *evaluator) call(call *ast.CallExpr) {
	if e.info.Types[call.Fun].IsType() {
		switch e.underlying(call.Fun).(type) {
		case *types.Basic, *types.Slice, *types.Struct, *types.Map, *types.Signature:
		default: // a slice may be too short for an array
			if len(call.Args) != 1 || !alwaysCompares(e.underlying(call.Args[0])) {
				e.Hazard |= OtherPanic
			}
		}
		return
	}
	switch callee := e.callee(call).(type) {
	case *types.Builtin:
		switch callee.Name() {
		case "len", "cap", "copy", "clear", "new", "min", "max", "complex", "real", "imag", "recover", "Add", "StringData", "SliceData":
		case "append", "make", "delete", "close", "Slice", "String":
			e.Hazard |= OtherPanic
		case "panic": // perhaps again, with the error of a nil pointer
			e.Hazard |= anyPanic
		default:
			e.Hazard |= Opaque
		}
	case *types.Func:
		risk := e.riskOf(callee.Origin())
		if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && e.info.Types[selector.X].IsType() {
			risk.Hazard |= anyPanic // a method expression may go through a wrapper
		}
		if e.Hazard |= risk.Hazard; risk.Hazard != 0 {
			e.Depth = max(e.Depth, risk.Depth+1)
		}
		if e.Depth > maxDepth {
			e.Hazard |= Opaque
		}
	default:
		e.Hazard |= Opaque
	}
}

func (f *Facts) riskOf(function *types.Func) Risk {
	receiver := function.Signature().Recv()
	switch {
	case function.Pkg() == nil || receiver != nil && types.IsInterface(receiver.Type()):
		return opaque
	case function.Pkg() != f.pkg:
		if risk, ok := f.imported(function.Pkg().Path())[nameOf(function)]; ok {
			return risk
		}
		return riskInLibrary(function)
	case f.bodies[function] == nil:
		return opaque
	}
	if _, known := f.risks[function]; !known {
		f.risks[function] = opaque // recursion has no limit to its depth
		f.risks[function] = f.riskOfBody(f.bodies[function])
	}
	return f.risks[function]
}

func (f *Facts) riskOfBody(body *ast.BlockStmt) Risk {
	e := evaluator{Facts: f}
	ast.Inspect(body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SelectStmt:
			e.Hazard |= Opaque
		case *ast.RangeStmt:
			e.Hazard |= f.Iterating(n)
		case *ast.SwitchStmt:
			if n.Tag != nil {
				e.Hazard |= f.Comparing(n.Tag, n.Tag)
			}
		case *ast.BinaryExpr:
			if n.Op == token.LAND || n.Op == token.LOR {
				return true
			}
		}
		return e.Hazard&Opaque == 0 && e.visit(n)
	})
	if len(e.Checked) > 0 {
		e.Hazard |= NilPointer
	}
	return e.Risk
}

// riskInLibrary knows the parts of the standard library that only compute, which are
// most often compiled without counters, and so without a look at their source.
func riskInLibrary(function *types.Func) Risk {
	owner, _, isMethod := strings.Cut(nameOf(function), ".")
	switch function.Pkg().Path() {
	case "math":
		return Risk{}
	case "math/bits":
		if !strings.HasPrefix(owner, "Div") && !strings.HasPrefix(owner, "Rem") {
			return Risk{}
		}
	case "unicode", "unicode/utf8", "unicode/utf16", "strconv":
	case "strings", "bytes":
		if isMethod && owner != "Builder" && owner != "Buffer" && owner != "Reader" {
			return opaque
		}
	case "encoding/binary":
		if isMethod && !strings.HasSuffix(owner, "Endian") {
			return opaque
		}
	case "sync/atomic":
		if owner == "Value" {
			return opaque
		}
	default:
		return opaque
	}
	for parameter := range function.Signature().Params().Variables() {
		switch parameter.Type().Underlying().(type) {
		case *types.Signature, *types.Interface:
			return opaque
		}
	}
	if isMethod && owner == "NumError" { // it calls the error that it wraps
		return opaque
	}
	return Risk{anyPanic, maxDepth / 2}
}

// Package facts answers the questions about a Go package that syntax cannot: what is
// constant, and what can panic or block. Where types are unknown, each answer is the
// one that still gives a right program and right counts. It knows nothing of counters.
package facts

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"strings"
)

// Facts are those of one package.
type Facts struct {
	info *types.Info
	pkg  *types.Package
	// These are for hazards, and are empty until LookForHazards.
	declared []*types.Func
	bodies   map[*types.Func]*ast.BlockStmt
	risks    map[*types.Func]Risk
	imported func(path string) map[string]Risk
	changing map[*types.Var]bool
}

// Check ignores errors: the compiler is the judge, and may be newer than go/types.
// importer may be nil.
func Check(fset *token.FileSet, symbol string, importer types.Importer, trees []*ast.File) (f *Facts) {
	f = &Facts{pkg: types.NewPackage(symbol, ""), info: &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Selections: map[*ast.SelectorExpr]*types.Selection{},
		Uses: map[*ast.Ident]types.Object{}, Defs: map[*ast.Ident]types.Object{},
	}}
	config := types.Config{Importer: importer, Sizes: types.SizesFor("gc", "amd64"), Error: func(error) {}}

	defer func() { _ = recover() }() // export data from a newer Go can panic the checker
	_ = types.NewChecker(&config, fset, f.pkg, f.info).Files(trees)
	return f
}

// IsConstant reports whether e has a value that the compiler works out.
func (f *Facts) IsConstant(e ast.Expr) bool { return f.info.Types[e].Value != nil }

// IsPlainBool reports whether e may be combined with a value of type bool.
func (f *Facts) IsPlainBool(e ast.Expr) bool {
	basic, ok := f.info.TypeOf(e).(*types.Basic)
	return ok && basic.Info()&types.IsBoolean != 0
}

// A Verdict is what the compiler knows of a condition before it optimises.
type Verdict int

// The verdicts.
const (
	Unknown Verdict = iota
	KnownFalse
	KnownTrue
)

// ConstantVerdict gives the value of a constant condition.
func (f *Facts) ConstantVerdict(e ast.Expr) Verdict {
	switch value := f.info.Types[e].Value; {
	case value == nil || value.Kind() != constant.Bool:
		return Unknown
	case constant.BoolVal(value):
		return KnownTrue
	}
	return KnownFalse
}

// MayRangeOverFunc reports whether the loop's body may be compiled as a closure.
func (f *Facts) MayRangeOverFunc(loop *ast.RangeStmt) bool {
	if t := f.info.TypeOf(loop.X); t != nil {
		switch t := t.Underlying().(type) {
		case *types.Slice, *types.Array, *types.Pointer, *types.Map, *types.Chan:
			return false
		case *types.Basic:
			return t.Kind() == types.Invalid
		}
	}
	return true
}

// SkipsOperand reports whether the loop needs only its operand's constant length.
// A site in there would be a call, and so would have the operand evaluated.
func (f *Facts) SkipsOperand(loop *ast.RangeStmt) bool {
	t := f.info.TypeOf(loop.X)
	if t == nil || loop.Value != nil {
		return false
	}
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	_, skips := t.Underlying().(*types.Array)
	ast.Inspect(loop.X, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			skips = skips && (f.IsConstant(n) || f.info.Types[n.Fun].IsType())
		case *ast.UnaryExpr:
			skips = skips && n.Op != token.ARROW
		}
		return skips
	})
	return skips
}

// NeverReturns reports whether e calls something that is known to end the goroutine's flow.
func (f *Facts) NeverReturns(e ast.Expr) bool {
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok {
		return false
	}
	switch callee := f.callee(call).(type) {
	case *types.Builtin:
		return callee.Name() == "panic"
	case *types.Func:
		if callee.Pkg() == nil {
			return false
		}
		switch name := callee.Name(); callee.Pkg().Path() {
		case "os", "syscall":
			return name == "Exit"
		case "runtime":
			return name == "Goexit"
		case "log":
			return strings.HasPrefix(name, "Fatal") || strings.HasPrefix(name, "Panic")
		}
	}
	return false
}

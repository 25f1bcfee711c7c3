package rewrite

import (
	"errors"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"strings"
)

// facts answers the few questions that syntax cannot. Where the types are
// unknown, each answer is the one that still gives a right program.
type facts struct {
	info *types.Info
}

type noImports struct{}

func (noImports) Import(string) (*types.Package, error) { return nil, errors.ErrUnsupported }

// check ignores errors: the compiler is the judge, and may be newer than go/types.
func check(fset *token.FileSet, p Package, trees []*ast.File) (f facts) {
	f.info = &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}}
	config := types.Config{Importer: p.Importer, Sizes: types.SizesFor("gc", "amd64"), Error: func(error) {}}
	if config.Importer == nil {
		config.Importer = noImports{}
	}
	defer func() { _ = recover() }() // export data from a newer Go can panic the checker
	_, _ = config.Check(p.Symbol, fset, trees, f.info)
	return f
}

func (f facts) isConstant(e ast.Expr) bool { return f.info.Types[e].Value != nil }

// isPlainBool reports whether e may be combined with a value of type bool.
func (f facts) isPlainBool(e ast.Expr) bool {
	basic, ok := f.info.TypeOf(e).(*types.Basic)
	return ok && basic.Info()&types.IsBoolean != 0
}

// A verdict is what the compiler knows of a condition before it optimises.
type verdict int

const (
	unknown verdict = iota
	knownFalse
	knownTrue
)

func (f facts) constantVerdict(e ast.Expr) verdict {
	switch value := f.info.Types[e].Value; {
	case value == nil || value.Kind() != constant.Bool:
		return unknown
	case constant.BoolVal(value):
		return knownTrue
	}
	return knownFalse
}

// mayRangeOverFunc reports whether the loop's body may be compiled as a closure.
func (f facts) mayRangeOverFunc(loop *ast.RangeStmt) bool {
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

// skipsOperand reports whether the loop needs only its operand's constant length.
// A site in there would be a call, and so would have the operand evaluated.
func (f facts) skipsOperand(loop *ast.RangeStmt) bool {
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
			skips = skips && (f.isConstant(n) || f.info.Types[n.Fun].IsType())
		case *ast.UnaryExpr:
			skips = skips && n.Op != token.ARROW
		}
		return skips
	})
	return skips
}

// neverReturns reports whether e calls something that is known to end the goroutine's flow.
func (f facts) neverReturns(e ast.Expr) bool {
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok {
		return false
	}
	name, _ := ast.Unparen(call.Fun).(*ast.Ident)
	if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		name = selector.Sel
	}
	switch callee := f.info.Uses[name].(type) {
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

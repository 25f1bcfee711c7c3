package rewrite

import (
	"fmt"
	"go/ast"
	"go/token"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
)

// A value site is a call of a helper that is inlined to a test of one byte: that of a
// site which never runs, and so is switched with the counters. The runtime does the rest.
// The inliner charges nothing for that call, which hides in an assignment to a "counter"
// of no size. These helpers need Go 1.18.
const valueHelpers = `
//go:linkname _branchd_values %[1]s
var _branchd_values struct { on *_branchd_runtime.Uint8; first _branchd_runtime.Uint64 }
var %[2]sFree [1]struct{}
//go:linkname _branchd_recordType runtime._branchd_recordType
//go:noescape
func _branchd_recordType(site _branchd_runtime.Uint64, x interface{}) struct{}
//go:linkname _branchd_recordTrips runtime._branchd_recordTrips
func _branchd_recordTrips(site, trips _branchd_runtime.Uint64) struct{}
func _branchd_type[T interface{}](site _branchd_runtime.Uint64, x T) T {
	if *_branchd_values.on == 0xff { %[2]sFree[0] = _branchd_recordType(_branchd_values.first+site, x) }
	return x
}
func _branchd_trips(site, trips _branchd_runtime.Uint64) _branchd_runtime.Uint64 {
	if *_branchd_values.on == 0xff { %[2]sFree[0] = _branchd_recordTrips(_branchd_values.first+site, trips) }
	return 0
}
const _branchd_noTrips _branchd_runtime.Uint64 = 0
`

func (fn *function) recordsValues() bool { return fn.values && !fn.text.isTranslated() }

func (fn *function) valueSite(pos token.Pos, kind branch.Kind, subject ast.Node) int {
	line, column := fn.text.position(pos)
	site := table.ValueSite{Line: line, Column: column, Kind: kind, Text: fn.text.excerpt(subject), Index: fn.sites.unit.ValueSites}
	fn.sites.unit.ValueSites++
	fn.table.Values = append(fn.table.Values, site)
	return site.Index
}

// typeSite records the dynamic type at n, if that is an interface's call or an assertion.
//
// The compiler reads a variable after the calls in its statement, and would read it for
// the helper before them. So where one of those could change it, there is no site.
// lastEffect gives the last call in the statement.
func (fn *function) typeSite(n ast.Node, lastEffect func() token.Pos) {
	var (
		operand ast.Expr
		kind    branch.Kind
		pos     token.Pos
		subject = n
	)
	switch n := n.(type) {
	case *ast.CallExpr:
		method, ok := n.Fun.(*ast.SelectorExpr)
		if !ok {
			return
		}
		operand, kind, pos, subject = method.X, "call", method.Sel.Pos(), method
		lastEffect = func() (last token.Pos) {
			for _, argument := range n.Args {
				last = max(last, fn.facts.LastEffect(argument))
			}
			return last
		}
	case *ast.TypeAssertExpr:
		if operand, kind, pos = n.X, "assert", n.Lparen; n.Type == nil {
			kind = "typeswitch"
		}
	default:
		return
	}
	if fn.facts.IsInterface(operand) && (fn.facts.IsSettled(operand) || lastEffect() < operand.End()) {
		fn.text.insert(operand.Pos(), fmt.Sprintf("_branchd_type(%d,", fn.valueSite(pos, kind, subject)))
		fn.text.insert(operand.End(), ")")
	}
}

// countTrips has a loop count its trips in a variable, and returns the statement that
// records them, which each way out of the loop must pass.
func (fn *function) countTrips(pos token.Pos, subject ast.Node, body *ast.BlockStmt) (record string) {
	if !fn.recordsValues() || fn.rangesOverFunc() {
		return ""
	}
	trips := fn.temporary()
	fn.text.insert(fn.body.Lbrace+1, trips+":=_branchd_noTrips;") // where no goto can jump over it
	fn.text.insert(body.Lbrace+1, trips+"++;")
	return fmt.Sprintf("%[1]s=_branchd_trips(%[2]d,%[1]s);", trips, fn.valueSite(pos, "trips", subject))
}

// rangesOverFunc reports whether a part of the function may become a closure, whose
// variables the program might have to allocate.
func (fn *function) rangesOverFunc() bool {
	if fn.yields == nil {
		fn.yields = new(bool)
		ast.Inspect(fn.body, func(n ast.Node) bool {
			loop, isRange := n.(*ast.RangeStmt)
			_, isClosure := n.(*ast.FuncLit)
			*fn.yields = *fn.yields || isRange && fn.facts.MayRangeOverFunc(loop)
			return !*fn.yields && !isClosure
		})
	}
	return *fn.yields
}

// recordTrips goes before a statement that jumps out of the loops up to a target, which may be nil.
func (fn *function) recordTrips(s ast.Stmt, upTo *target) {
	destination := token.NoPos
	if jump, ok := s.(*ast.BranchStmt); ok && jump.Tok == token.GOTO {
		destination, upTo = fn.facts.Destination(jump), nil
	}
	for i := len(fn.targets) - 1; i >= 0 && fn.targets[i] != upTo; i-- {
		if t := fn.targets[i]; t.record != "" && (destination < t.body.Pos() || destination > t.body.End()) {
			fn.text.insert(s.Pos(), t.record)
		}
	}
}

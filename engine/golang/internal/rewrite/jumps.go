package rewrite

import (
	"go/ast"
	"go/token"
	"slices"

	"github.com/branchd/branchd/engine/internal/table"
)

type label struct {
	statement *ast.LabeledStmt
	flow      *table.Flow
	// used says that a jump still names it, and bypassed that one did before it was rewritten.
	used, bypassed bool
}

// A target is a loop, switch or select that is being rewritten.
type target struct {
	label  *label
	breaks []*table.Flow
	// head takes the flow of a continue. It is nil unless this is a loop.
	head *table.Flow
	// yields says that the loop's body may be a closure, which a function calls.
	yields bool
	// done is the label that a break must go to instead, if any.
	done string
	// record is the statement that records a loop's trips, if any, and body the loop's.
	record string
	body   *ast.BlockStmt
	// fallen is the flow of the present clause's fallthrough, and fallenFlag the
	// variable by which that tells the next clause not to count, if siteAhead.
	fallen     *table.Flow
	fallenFlag string
	siteAhead  bool
}

func (fn *function) label(name string) *label {
	if fn.labels[name] == nil {
		fn.labels[name] = &label{flow: table.NewJunction()}
	}
	return fn.labels[name]
}

func (fn *function) enter(named *label) *target {
	t := &target{label: named}
	fn.targets = append(fn.targets, t)
	return t
}

// leave ends the innermost target, and returns the flow of its breaks.
func (fn *function) leave() *table.Flow {
	t := fn.targets[len(fn.targets)-1]
	fn.targets = fn.targets[:len(fn.targets)-1]
	return table.Join(t.breaks...)
}

func (fn *function) jump(s *ast.BranchStmt, flow *table.Flow) {
	var named *label
	if s.Label != nil {
		named = fn.label(s.Label.Name)
	}
	t := fn.targetOf(s, named)
	if fn.leavesYield(s, t, named) {
		flow = flow.Leak()
	}
	fn.recordTrips(s, t)
	switch {
	case s.Tok == token.GOTO && named != nil:
		named.flow.Add(fn.repeat(flow, named.flow, s.Pos()))
	case t == nil: // the compiler will object
	case s.Tok == token.CONTINUE:
		t.head.Add(fn.repeat(flow, t.head, s.Pos()))
	case s.Tok == token.FALLTHROUGH:
		t.fallen = table.NewJunction()
		if t.fallen.Add(flow); !t.siteAhead {
			break
		}
		if t.fallenFlag == "" {
			t.fallenFlag = fn.temporary()
			// At the function's top, where no goto can jump over it.
			fn.text.insert(fn.body.Lbrace+1, t.fallenFlag+":="+alwaysFalse+";")
		}
		fn.text.insert(s.Pos(), t.fallenFlag+"="+alwaysTrue+";")
	default:
		t.breaks = append(t.breaks, flow)
		if t.done != "" {
			fn.text.replace(s.Pos(), s.End(), "goto "+t.done)
			if named != nil {
				named.bypassed = true
			}
			return
		}
	}
	if named != nil {
		named.used = true
	}
}

// leavesYield reports whether a jump may take effect only once a range's function has run on, and returned.
func (fn *function) leavesYield(s *ast.BranchStmt, to *target, named *label) bool {
	for _, t := range slices.Backward(fn.targets) {
		switch {
		case s.Tok == token.GOTO:
			if t.yields && (named == nil || named.statement == nil || named.statement.Pos() < t.body.Pos()) {
				return true
			}
		case t == to:
			return t.yields && s.Tok == token.BREAK
		case t.yields:
			return true
		}
	}
	return false
}

func (fn *function) targetOf(s *ast.BranchStmt, named *label) *target {
	for _, t := range slices.Backward(fn.targets) {
		if (named == nil || t.label == named) && (s.Tok != token.CONTINUE || t.head != nil) {
			return t
		}
	}
	return nil
}

// dropUnusedLabels blanks those that only rewritten breaks named, since Go forbids unused labels.
func (fn *function) dropUnusedLabels() {
	for _, l := range fn.labels {
		if l.bypassed && !l.used {
			fn.text.replace(l.statement.Label.Pos(), l.statement.Label.End(), "_")
		}
	}
}

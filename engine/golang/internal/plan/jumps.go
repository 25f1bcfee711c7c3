package plan

import (
	"go/ast"
	"go/token"
	"slices"

	"github.com/branchd/branchd/engine/internal/placement"
)

type label struct {
	node   placement.Node
	weight float64 // of the jumps to it so far
}

// A target is a loop, switch or select around the code.
type target struct {
	label *label
	// head takes a continue. It is nil unless this is a loop.
	head *point
	// yields says that the loop's body may be a closure, which a function calls.
	yields bool
	breaks []*point
	fallen *point
}

func (fn *function) label(name string) *label {
	if fn.labels[name] == nil {
		fn.labels[name] = &label{node: fn.graph.NewNode()}
	}
	return fn.labels[name]
}

func (fn *function) enter(named *label, head *point) *target {
	t := &target{label: named, head: head}
	fn.targets = append(fn.targets, t)
	return t
}

// finish ends the innermost target, and returns its breaks.
func (fn *function) finish(t *target) []*point {
	fn.targets, fn.unrated = fn.targets[:len(fn.targets)-1], nil
	return t.breaks
}

func (fn *function) jump(s *ast.BranchStmt, p *point) {
	var named *label
	if s.Label != nil {
		named = fn.label(s.Label.Name)
	}
	// A jump out of a closure's body takes effect only once the function that called it has returned.
	escape := func() {
		fn.obscure(p.node)
		p = &point{node: p.node, weight: p.weight, proofs: p.proofs}
	}
	fn.unrated = nil
	if s.Tok == token.GOTO && named != nil {
		if fn.yielded != nil {
			escape()
		}
		named.weight += p.weight
		fn.flow(p, named.node)
		return
	}
	for _, t := range slices.Backward(fn.targets) {
		if t.yields {
			escape()
		}
		if named != nil && t.label != named || s.Tok == token.CONTINUE && t.head == nil {
			continue
		}
		switch s.Tok {
		case token.CONTINUE:
			fn.flow(p, t.head.node)
		case token.FALLTHROUGH:
			t.fallen = p
		default:
			t.breaks = append(t.breaks, p)
		}
		return
	}
}

// Package routine is the flow of control through a compiled function, with the source positions
// of its instructions. It knows no source text and no counts.
package routine

import (
	"slices"
	"strings"

	"github.com/branchd/branchd/engine/internal/flowgraph"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/x86"
)

// A Routine is a function with its cold parts. It names instructions by their index in Code.
type Routine struct {
	Code   []x86.Instruction
	Frames [][]symbol.Frame
	Entry  int
	// To is as in a flowgraph. The ways that only a Check takes lead nowhere.
	To [][2]int
	// Check marks the conditional jumps that the compiler made up, as for an index.
	Check []bool
	// orphans are what no jump names, and so the likely targets of jump tables.
	orphans []int
}

// A Way leaves an instruction for its target (side 0), or for the next one (side 1).
type Way struct{ From, Side int }

// New takes instructions in the order of their addresses. name gives the function at an address.
func New(code []x86.Instruction, frames [][]symbol.Frame, entry object.Address, name func(object.Address) string) *Routine {
	f := &x86.Function{Instructions: code}
	r := &Routine{Code: code, Frames: frames, Check: make([]bool, len(code))}
	r.Entry, _ = f.Index(entry)
	r.To = flowgraph.New(f, func(call x86.Instruction) flowgraph.Callee {
		if neverReturns(name(call.Target)) {
			return flowgraph.FailsCheck
		}
		return flowgraph.Returns
	}).To
	for i, in := range code {
		if next := r.To[i][1]; next >= 0 && code[next].Address != in.Next() {
			r.To[i][1] = flowgraph.Nowhere // a part ends with a call that does not return
		}
	}
	r.findOrphans()
	for i, in := range code {
		for side := 0; side < 2 && in.Kind == x86.Conditional && !r.Check[i]; side++ {
			if r.servesCheck(Way{i, side}, name) {
				r.Check[i], r.To[i][side] = true, flowgraph.Nowhere
			}
		}
	}
	return r
}

func (r *Routine) findOrphans() {
	named := make([]bool, len(r.Code))
	for _, to := range r.To {
		if to[0] >= 0 {
			named[to[0]] = true
		}
	}
	named[r.Entry] = true
	for i, in := range r.Code {
		if !named[i] && in.IsPadding() {
			continue
		}
		if !named[i] {
			r.orphans = append(r.orphans, i)
		}
		if next := r.To[i][1]; next >= 0 {
			named[next] = true
		}
	}
}

// servesCheck reports whether a way goes straight to a call that the compiler made up for the jump's line.
func (r *Routine) servesCheck(w Way, name func(object.Address) string) bool {
	const farthest = 64
	for n, i := 0, r.To[w.From][w.Side]; n < farthest && i >= 0; n, i = n+1, max(r.To[i][0], r.To[i][1]) {
		switch in := r.Code[i]; in.Kind {
		case x86.Other, x86.Jump:
		case x86.Call:
			callee, a, b := name(in.Target), r.Frames[w.From], r.Frames[i]
			return hasPrefix(callee, checkCallees) && len(a) > 0 && len(b) > 0 && a[0].Line == b[0].Line && a[0].Copy == b[0].Copy
		default:
			return false
		}
	}
	return false
}

var (
	checkCallees = []string{
		"runtime.morestack", "runtime.panic", "runtime.goPanic", "runtime.gcWriteBarrier", "runtime.wbMove", "runtime.wbZero",
		"runtime.growslice", "__stack_chk_fail", "core::panicking::panic_bounds_check", "core::panicking::panic_const::",
	}
	endingPrefixes = []string{"runtime.panic", "runtime.goPanic", "core::panicking::", "std::__throw_", "__stack_chk_fail"}
	endingNames    = []string{
		"runtime.gopanic", "runtime.throw", "runtime.fatal", "abort", "exit", "_exit", "__assert_fail", "longjmp", "siglongjmp",
		"__longjmp_chk", "__cxa_throw", "__cxa_rethrow", "_Unwind_Resume", "std::terminate",
	}
)

func hasPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func neverReturns(name string) bool {
	return hasPrefix(name, endingPrefixes) || slices.Contains(endingNames, strings.TrimSuffix(name, "@plt"))
}

// Reach returns the instructions that control can get to from some, these included, by the ways that are open.
func (r *Routine) Reach(from []int, open func(Way) bool) []bool {
	reached, pending := make([]bool, len(r.Code)), slices.Clone(from)
	for tables := false; len(pending) > 0; {
		i := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; i < 0 || reached[i] {
			continue
		}
		reached[i] = true
		if r.Code[i].Kind == x86.IndirectJump && !tables && open(Way{i, 0}) {
			pending, tables = append(pending, r.orphans...), true
		}
		for side, next := range r.To[i] {
			if next >= 0 && open(Way{i, side}) {
				pending = append(pending, next)
			}
		}
	}
	return reached
}

// Package flowgraph is the flow of control within one function's machine code.
// It knows no language, no file and no counter.
package flowgraph

import "github.com/branchd/branchd/internal/object/x86"

// A Graph names a function's instructions by their index in Code.
type Graph struct {
	Code []x86.Instruction
	// To has where each goes: a jump's target, and the next instruction.
	To   [][2]int
	From [][]Edge
	// Roots are the entry, and what no edge reaches, such as the targets of jump tables.
	Roots           []int
	HasIndirectJump bool
}

// An Edge leaves an instruction for its target (side 0), or for the next one (side 1).
type Edge struct{ From, Side int }

// What stands in place of an index.
const (
	// Nowhere is no edge, or one that only a failed check takes.
	Nowhere = -1
	// Elsewhere is out of the function or, of a next stop, not always the same one.
	Elsewhere = -2
)

// A Callee says what becomes of a call.
type Callee int

const (
	// Returns is any function that may.
	Returns Callee = iota
	// Leaves never returns, and the source asks for it, as with a throw.
	Leaves
	// FailsCheck never returns, and ends a check that the compiler put in, as of an index.
	FailsCheck
)

// New asks callee about each direct call.
func New(f *x86.Function, callee func(call x86.Instruction) Callee) *Graph {
	n := len(f.Instructions)
	g := &Graph{Code: f.Instructions, To: make([][2]int, n), From: make([][]Edge, n)}
	afterNoReturn := false // the instruction follows a call that does not return
	for i, in := range g.Code {
		to, fate := [2]int{Nowhere, i + 1}, Returns
		if i+1 == n {
			to[1] = Elsewhere
		}
		if in.Kind == x86.Call {
			fate = callee(in)
		}
		switch {
		case in.Kind == x86.Conditional:
			to[0] = targetOf(f, in)
		case in.Kind == x86.Jump:
			to = [2]int{targetOf(f, in), Nowhere}
		case fate == FailsCheck, afterNoReturn && string(in.Bytes) == "\x90": // NOP, as padding
			to[1] = Nowhere
		case fate == Leaves, in.Kind == x86.Return, in.Kind == x86.Trap, in.Kind == x86.IndirectJump:
			to[1] = Elsewhere
			g.HasIndirectJump = g.HasIndirectJump || in.Kind == x86.IndirectJump
		}
		g.To[i], afterNoReturn = to, fate != Returns
		for side, next := range to {
			if next >= 0 {
				g.From[next] = append(g.From[next], Edge{i, side})
			}
		}
	}
	for i := range g.Code {
		if i == 0 || len(g.From[i]) == 0 {
			g.Roots = append(g.Roots, i)
		}
	}
	return g
}

func targetOf(f *x86.Function, jump x86.Instruction) int {
	if i, ok := f.Index(jump.Target); ok {
		return i
	}
	return Elsewhere
}

// Ahead gives, for each instruction, the first stop that control is sure to reach from
// it, itself included: Elsewhere if that is not one stop, and Nowhere if only a failed
// check lies ahead.
func (g *Graph) Ahead(isStop func(int) bool) []int {
	next := make([]int, len(g.Code))
	var changed []int
	for i := range next {
		switch next[i] = Nowhere; {
		case isStop(i):
			next[i] = i
		case g.To[i][0] == Elsewhere || g.To[i][1] == Elsewhere:
			next[i] = Elsewhere
		default:
			continue
		}
		changed = append(changed, i)
	}
	// An entry goes from Nowhere to a stop to Elsewhere, and so changes twice at most.
	for len(changed) > 0 {
		i := changed[len(changed)-1]
		changed = changed[:len(changed)-1]
		for _, e := range g.From[i] {
			switch known := next[e.From]; {
			case known == next[i] || known == Elsewhere || isStop(e.From):
				continue
			case known == Nowhere:
				next[e.From] = next[i]
			default:
				next[e.From] = Elsewhere
			}
			changed = append(changed, e.From)
		}
	}
	return next
}

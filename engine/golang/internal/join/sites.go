package join

import (
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/internal/object/x86"
)

// A graph is the flow of control between a function's instructions, which it names by index.
type graph struct {
	code []x86.Instruction
	// to has where each goes: a jump's target, and the next instruction.
	to   [][2]int
	from [][]way
	// roots are reached by no edge: the entry, and the targets of jump tables.
	roots    []int
	hasTable bool
	sites    map[int]outcome
}

// What stands in place of an index.
const (
	// nowhere is no edge, or one that only a failed check takes.
	nowhere = -1
	// elsewhere is out of the function or, of a next site, not always the same one.
	elsewhere = -2
)

func (p *program) newGraph(f *x86.Function, sites []image.Address) *graph {
	g := &graph{code: f.Instructions, to: make([][2]int, len(f.Instructions)), from: make([][]way, len(f.Instructions)), sites: map[int]outcome{}}
	for _, site := range sites {
		if i, ok := f.Index(uint64(site)); ok {
			if counter, ok := p.table.CounterOf(site, g.code[i].Bytes); ok {
				if o, ok := p.ownerOf(counter); ok {
					g.sites[i] = o
				}
			}
		}
	}
	var called []uint64
	for _, in := range g.code {
		if in.Kind == x86.Call {
			called = append(called, in.Target)
		}
	}
	p.learnCallees(called)

	indexOf := func(address uint64) int {
		if i, ok := f.Index(address); ok {
			return i
		}
		return elsewhere
	}
	// dead is the padding after a call that does not return.
	dead := map[int]bool{}
	for i, in := range g.code {
		to := [2]int{nowhere, indexOf(in.Next())}
		switch {
		case in.Kind == x86.Conditional:
			to[0] = indexOf(in.Target)
		case in.Kind == x86.Jump:
			to = [2]int{indexOf(in.Target), nowhere}
		case in.Kind == x86.Call && p.callees[in.Target] == failsCheck:
			to[1], dead[i+1] = nowhere, true
		case in.Kind == x86.Call && p.callees[in.Target] == panics:
			to[1], dead[i+1] = elsewhere, true
		case in.Kind == x86.Return, in.Kind == x86.Trap, in.Kind == x86.IndirectJump:
			to[1] = elsewhere
			g.hasTable = g.hasTable || in.Kind == x86.IndirectJump
		case dead[i] && len(in.Bytes) == 1 && in.Bytes[0] == 0x90: // nop
			to[1] = nowhere
		}
		g.to[i] = to
		for side, next := range to {
			if next >= 0 {
				g.from[next] = append(g.from[next], way{i, side})
			}
		}
	}
	for i := range g.code {
		if i == 0 || len(g.from[i]) == 0 {
			g.roots = append(g.roots, i)
		}
	}
	return g
}

// ahead gives, for each instruction, the first stop that control is sure to reach from
// it, itself included: elsewhere if that is not one stop, and nowhere if only a failed
// check lies ahead.
func (g *graph) ahead(isStop func(int) bool) []int {
	next := make([]int, len(g.code))
	var changed []int
	for i := range next {
		switch next[i] = nowhere; {
		case isStop(i):
			next[i] = i
		case g.to[i][0] == elsewhere || g.to[i][1] == elsewhere:
			next[i] = elsewhere
		default:
			continue
		}
		changed = append(changed, i)
	}
	// An entry goes from nowhere to a stop to elsewhere, and so changes twice at most.
	for len(changed) > 0 {
		i := changed[len(changed)-1]
		changed = changed[:len(changed)-1]
		for _, w := range g.from[i] {
			switch known := next[w.jump]; {
			case known == next[i] || known == elsewhere || isStop(w.jump):
				continue
			case known == nowhere:
				next[w.jump] = next[i]
			default:
				next[w.jump] = elsewhere
			}
			changed = append(changed, w.jump)
		}
	}
	return next
}

// labelBySites labels the decisions that have a site on every outcome.
//
// Looking back from any execution of a site, there is a last moment at which it was not
// yet sure to be the next one. What happened then was a jump going one way, or another
// site, and so each execution has one cause. A bounds check, a stack check or a test for
// the write barrier is never that jump: the same site is sure before it as after.
func (g *graph) labelBySites(l labels) {
	next := g.ahead(func(i int) bool { return g.sites[i].decision != nil })
	// chain visits the sites that are sure to follow an instruction, one after another.
	chain := func(from int, visit func(o outcome, implied bool)) {
		const longest = 64
		for n := 0; from >= 0 && next[from] >= 0; n++ {
			o := g.sites[next[from]]
			if n >= longest {
				o.uncertain = true
			}
			if n == 2*longest { // a loop that nothing ends
				return
			}
			if o.hasAllSites() {
				visit(o, n > 0)
			}
			from = g.to[next[from]][1]
		}
	}
	for _, root := range g.roots {
		chain(root, func(o outcome, _ bool) { o.uncertain = true })
	}
	for i, in := range g.code {
		if in.Kind != x86.Conditional || next[i] != elsewhere {
			continue
		}
		for side, to := range g.to[i] {
			chain(to, func(o outcome, implied bool) {
				l[way{i, side}] = append(l[way{i, side}], label{o, implied})
			})
		}
	}
	present := map[outcome]bool{}
	for _, o := range g.sites {
		present[o] = true
	}
	for o := range present {
		// A jump table may go straight to a clause that comparisons go to as well. The body
		// of a range over a function is a function of its own, which no jump leads to.
		if o.Kind == "switch" && g.hasTable || o.Kind == "range" && o.hasAllSites() && !present[outcome{o.decision, 1 - o.index}] {
			o.uncertain = true
		}
	}
}

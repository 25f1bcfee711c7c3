package join

import (
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/flowgraph"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/x86"
)

// Where only one outcome of two has a site, nothing marks the start of the other. It is
// every other way out of the decision's head: the jumps that evaluate its condition.
// Those are found by going back from the site for as long as jumps have the head's lines.

// forks are the conditional jumps of a function but for the compiler's checks.
type forks struct {
	*graph
	frames map[int][]symbol.Frame
	// next is the fork that each instruction comes to first.
	next []int
	// into has the ways that come to each fork first.
	into map[int][]way
	// entered has the forks that a root comes to first.
	entered map[int]bool
}

func (g *graph) labelHeads(p *program, l labels) {
	var f *forks
	inHeads := map[*decision][]int{}
	for site := range g.Code {
		o := g.sites[site]
		if o.decision == nil || o.hasAllSites() {
			continue
		}
		if f == nil {
			f = g.findForks(p)
		}
		found, head := f.head(site, o)
		inHeads[o.decision] = append(inHeads[o.decision], head...)
		if found == nil {
			o.uncertain = true
		}
		for w, index := range found {
			// Two copies in a row can be taken for one head.
			if slices.ContainsFunc(l[w], func(other label) bool { return other.decision == o.decision }) {
				o.uncertain = true
			}
			l[w] = append(l[w], label{outcome: outcome{o.decision, index}})
		}
	}
	// The lines of a condition are not all known where its block is empty. The walk back
	// then stops short, and leaves jumps of the first line behind.
	for d, head := range inHeads {
		if d.uncertain || d.Kind != "if" && d.Kind != "loop" {
			continue
		}
		for jump := range f.frames {
			d.uncertain = d.uncertain || f.depthIn(d, jump) >= 0 && !slices.Contains(head, jump)
		}
	}
}

func (g *graph) findForks(p *program) *forks {
	f := &forks{graph: g, frames: map[int][]symbol.Frame{}, into: map[int][]way{}, entered: map[int]bool{}}
	ends := g.Ahead(func(i int) bool { return g.Code[i].Kind == x86.Conditional })
	var jumps []int
	var addresses []object.Address
	for i, in := range g.Code {
		failing := func(to int) bool { return to >= 0 && ends[to] == flowgraph.Nowhere }
		if in.Kind == x86.Conditional && !failing(g.To[i][0]) && !failing(g.To[i][1]) {
			jumps, addresses = append(jumps, i), append(addresses, in.Address)
		}
	}
	for i, frames := range p.framesAt(addresses) {
		f.frames[jumps[i]] = frames
	}
	f.next = g.Ahead(f.isFork)
	for _, jump := range jumps {
		for side := range 2 {
			to := f.after(way{From: jump, Side: side})
			f.into[to] = append(f.into[to], way{From: jump, Side: side})
		}
	}
	for _, root := range g.Roots {
		f.entered[f.next[root]] = true
	}
	return f
}

func (f *forks) isFork(i int) bool {
	_, is := f.frames[i]
	return is
}

// after gives the fork that a way comes to first.
func (f *forks) after(w way) int {
	if to := f.To[w.From][w.Side]; to >= 0 {
		return f.next[to]
	}
	return flowgraph.Elsewhere
}

// head gives the index of the outcome that each way out of a site's head leads to, and the
// head's jumps; or nil if they are not certain.
func (f *forks) head(site int, o outcome) (ways map[way]int, head []int) {
	leading := f.waysTo(site)
	if len(o.Outcomes) != 2 || o.Kind == "switch" || o.Kind == "select" || len(leading) == 0 || sharesLine(o.decision) {
		return nil, nil
	}
	ways = map[way]int{}
	for _, w := range leading {
		if f.depthIn(o.decision, w.From) < 0 {
			return nil, nil
		}
		if ways[w] = o.index; !slices.Contains(head, w.From) {
			head = append(head, w.From)
		}
	}
	const largest = 64
	entry, before := flowgraph.Nowhere, []way(nil)
	for i := 0; i < len(head); i++ {
		isEntry := f.entered[head[i]]
		for _, w := range f.into[head[i]] {
			if f.depthIn(o.decision, w.From) < 0 {
				isEntry, before = true, append(before, w)
			} else if !slices.Contains(head, w.From) {
				head = append(head, w.From)
			}
		}
		// The jumps of an inlined iterator need not be one to a trip.
		if isEntry && entry != flowgraph.Nowhere || len(head) > largest || o.Kind == "range" && f.depthIn(o.decision, head[i]) > 0 {
			return nil, nil
		}
		if isEntry {
			entry = head[i]
		}
	}
	// An operator shares its line with the operands of others.
	if entry == flowgraph.Nowhere || len(head) > 1 && (o.Kind == "and" || o.Kind == "or") {
		return nil, nil
	}
	for _, jump := range head {
		for side := range 2 {
			w := way{From: jump, Side: side}
			to := f.after(w)
			if _, leads := ways[w]; leads || to != entry && slices.Contains(head, to) {
				continue
			}
			// A way back to the entry starts the decision anew, unless it is a loop in an inlined call.
			if to == entry && f.depthIn(o.decision, entry) > 0 || f.mayBeThreaded(o.decision, before, to) {
				return nil, nil
			}
			ways[w] = 1 - o.index
		}
	}
	return ways, head
}

// waysTo gives the ways that come to a site before any fork, or nil if a root does.
func (f *forks) waysTo(site int) (ways []way) {
	seen := map[int]bool{site: true}
	for todo := []int{site}; len(todo) > 0; todo = todo[1:] {
		if todo[0] == 0 || len(f.From[todo[0]]) == 0 {
			return nil
		}
		for _, w := range f.From[todo[0]] {
			if f.isFork(w.From) {
				ways = append(ways, w)
			} else if !seen[w.From] {
				seen[w.From], todo = true, append(todo, w.From)
			}
		}
	}
	return ways
}

// mayBeThreaded reports whether a jump before the head goes where the outcome without a
// site does, and is not that of a decision around this one. The compiler does that to
// `ok := a && b; if ok`, so that a false a never comes to the head.
func (f *forks) mayBeThreaded(d *decision, before []way, to int) bool {
	return slices.ContainsFunc(before, func(w way) bool {
		if f.after(way{From: w.From, Side: 1 - w.Side}) != to {
			return false
		}
		for i := range d.function.Decisions {
			outer := &decision{Decision: &d.function.Decisions[i], file: d.file}
			if outer.encloses(d.Line) && f.depthIn(outer, w.From) >= 0 {
				return false
			}
		}
		return true
	})
}

func (d *decision) encloses(line int) bool {
	return slices.ContainsFunc(d.Outcomes, func(o branch.Outcome) bool {
		return slices.ContainsFunc(o.Encloses, func(r branch.LineRange) bool { return r.First <= line && line <= r.Last })
	})
}

// depthIn gives how many inlined calls deep a jump lies in a decision's head, or -1.
func (f *forks) depthIn(d *decision, jump int) int {
	last := d.Line
	if len(d.Outcomes) > 0 && len(d.Outcomes[0].Encloses) > 0 {
		last = max(last, d.Outcomes[0].Encloses[0].First-1)
	}
	return slices.IndexFunc(f.frames[jump], func(frame symbol.Frame) bool {
		return frame.File == d.file.Path && d.Line <= frame.Line && frame.Line <= last
	})
}

// sharesLine reports whether two statements on a decision's line decide something.
func sharesLine(d *decision) bool {
	statements := 0
	for _, other := range d.function.Decisions {
		if other.Line == d.Line && other.Kind != "and" && other.Kind != "or" {
			statements++
		}
	}
	return statements > 1
}

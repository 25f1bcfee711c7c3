package merge

import (
	"cmp"
	"slices"
	"sort"

	"github.com/branchd/branchd/branch"
)

// A nest is a forest of line ranges, ordered so that a span follows those around it.
type nest[T any] []span[T]

type span[T any] struct {
	lines branch.LineRange
	item  T
	// parent is the index of the last earlier span that reaches this one, or -1.
	parent int
}

// link orders the spans and finds their parents. Of equal ranges, the earlier is the outer.
func (n nest[T]) link() nest[T] {
	slices.SortStableFunc(n, func(a, b span[T]) int {
		return cmp.Or(cmp.Compare(a.lines.First, b.lines.First), cmp.Compare(b.lines.Last, a.lines.Last))
	})
	for i := range n {
		parent := i - 1
		for parent >= 0 && n[parent].lines.Last < n[i].lines.First {
			parent = n[parent].parent
		}
		n[i].parent = parent
	}
	return n
}

// around returns the spans that hold a line, outermost first.
func (n nest[T]) around(line int) []span[T] {
	var found []span[T]
	i := sort.Search(len(n), func(i int) bool { return n[i].lines.First > line }) - 1
	for ; i >= 0; i = n[i].parent {
		if holds(n[i].lines, line) {
			found = append(found, n[i])
		}
	}
	slices.Reverse(found)
	return found
}

func holds(r branch.LineRange, line int) bool { return r.First <= line && line <= r.Last }

// A way is an outcome together with its decision.
type way struct {
	decision *branch.Decision
	outcome  *branch.Outcome
}

func (w way) step(file *branch.File) branch.Step {
	d := w.decision
	return branch.Step{File: file.Name, Line: d.Line, Column: d.Column, Kind: d.Kind, Outcome: w.outcome.Name}
}

func nestOutcomes(f *branch.Function) nest[way] {
	n := nest[way]{}
	for i := range f.Decisions {
		d := &f.Decisions[i]
		for j := range d.Outcomes {
			for _, lines := range d.Outcomes[j].Encloses {
				n = append(n, span[way]{lines: lines, item: way{d, &d.Outcomes[j]}})
			}
		}
	}
	return n.link()
}

func nestFunctions(file *branch.File) nest[*branch.Function] {
	n := make(nest[*branch.Function], len(file.Functions))
	for i := range n {
		f := &file.Functions[i]
		n[i] = span[*branch.Function]{lines: f.Lines, item: f}
	}
	return n.link()
}

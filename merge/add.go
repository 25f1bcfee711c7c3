package merge

import (
	"cmp"
	"math"
	"slices"

	"github.com/branchd/branchd/branch"
)

// addFile adds the counts and times of f to total, which has the same source.
//
// The two nearly always list the same decisions, but need not: what is constant
// depends on the build, and what is counted on branchd's version. Whatever only one
// of them counted may have run unseen in the other, so it becomes partial.
func addFile(total, f *branch.File) {
	total.Functions = zip(total.Functions, f.Functions, compareFunctions, addFunction, doubtFunction)
	total.Lines = zip(total.Lines, f.Lines,
		func(a, b *branch.LineCount) int { return cmp.Compare(a.Line, b.Line) },
		addLine,
		// A line has no evidence to lower, and its zero would claim absence.
		func(l *branch.LineCount) bool { return l.Count > 0 })
	total.Gaps = addGaps(total.Gaps, f.Gaps)
	total.Binary = addBinaries(total.Binary, f.Binary)
	addSeams(total, f.Seams)
	total.Bound = highestBound(total.Functions)
}

func addGaps(a, b *branch.Gaps) *branch.Gaps {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	lines := slices.Concat(a.Lines, b.Lines)
	slices.Sort(lines)
	return &branch.Gaps{Functions: max(a.Functions, b.Functions), Outcomes: max(a.Outcomes, b.Outcomes), Lines: slices.Compact(lines)}
}

func addLine(total, l *branch.LineCount) {
	total.AtMost = total.AtMost && total.Count > 0 || l.AtMost && l.Count > 0
	total.Count = addCounts(total.Count, l.Count)
}

func compareFunctions(a, b *branch.Function) int {
	switch {
	case a.TopLevel && b.TopLevel:
		return 0
	case a.TopLevel:
		return -1
	case b.TopLevel:
		return 1
	case a.Column == 0 && b.Column == 0 && a.Lines.First == b.Lines.First:
		return cmp.Compare(a.Name, b.Name) // line tables give a function no column
	}
	return cmp.Or(cmp.Compare(a.Lines.First, b.Lines.First), cmp.Compare(a.Column, b.Column))
}

func addFunction(total, f *branch.Function) {
	unfold(total, f)
	unfold(f, total)
	total.CallsUnknown = total.CallsUnknown || f.CallsUnknown
	total.Calls = addCounts(total.Calls, f.Calls)
	total.CPU += f.CPU
	total.Bound = addCounts(total.Bound, f.Bound)
	total.Evidence = weaker(total.Evidence, f.Evidence)
	total.Margin = addMargins(total.Margin, f.Margin)
	total.Values = zip(total.Values, f.Values, compareSites, addSite, func(*branch.ValueSite) bool { return true })
	total.Decisions = zip(total.Decisions, f.Decisions, compareDecisions, addDecision, doubtDecision)
}

func doubtFunction(f *branch.Function) bool {
	f.Evidence = branch.Partial
	for i := range f.Decisions {
		doubtDecision(&f.Decisions[i])
	}
	return true
}

func compareDecisions(a, b *branch.Decision) int {
	if c := cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Address, b.Address)); c != 0 {
		return c
	}
	return slices.CompareFunc(a.Outcomes, b.Outcomes, func(a, b branch.Outcome) int { return cmp.Compare(a.Name, b.Name) })
}

func addDecision(total, d *branch.Decision) {
	addObserved(total, d)
	total.Evidence = weaker(total.Evidence, d.Evidence)
	total.Margin = addMargins(total.Margin, d.Margin)
	for i, o := range d.Outcomes {
		total.Outcomes[i].Count = addCounts(total.Outcomes[i].Count, o.Count)
		total.Outcomes[i].CPU += o.CPU
		total.Outcomes[i].Text = cmp.Or(total.Outcomes[i].Text, o.Text)
	}
}

func doubtDecision(d *branch.Decision) bool {
	d.Evidence = branch.Partial
	return true
}

// zip adds the items of more to their equals in total. An item without an equal goes
// to lone, which says whether to keep it. It allocates only where the two differ.
func zip[T any](total, more []T, compare func(a, b *T) int, add func(total, item *T), lone func(*T) bool) []T {
	same := 0
	for same < min(len(total), len(more)) && compare(&total[same], &more[same]) == 0 {
		add(&total[same], &more[same])
		same++
	}
	if same == len(total) && same == len(more) {
		return total
	}
	sum := slices.Clone(total[:same])
	a, b := total[same:], more[same:]
	for _, rest := range [][]T{a, b} {
		slices.SortStableFunc(rest, func(x, y T) int { return compare(&x, &y) })
	}
	takeLone := func(items []T) []T {
		if lone(&items[0]) {
			sum = append(sum, items[0])
		}
		return items[1:]
	}
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && compare(&a[0], &b[0]) < 0:
			a = takeLone(a)
		case len(a) == 0 || compare(&a[0], &b[0]) > 0:
			b = takeLone(b)
		default:
			add(&a[0], &b[0])
			sum = append(sum, a[0])
			a, b = a[1:], b[1:]
		}
	}
	return sum
}

// addCounts saturates, since a sum that wrapped could read as "never ran".
func addCounts(a, b uint64) uint64 { return a + min(b, math.MaxUint64-a) }

// addMargins returns the margin of a sum of two independent estimates.
func addMargins(a, b uint64) uint64 {
	if a == 0 || b == 0 {
		return a + b
	}
	sum := math.Ceil(math.Hypot(float64(a), float64(b)))
	if sum >= math.MaxUint64 {
		return math.MaxUint64
	}
	return uint64(sum)
}

// strongestFirst ranks the evidence of counters. A sum keeps its parts' bounds and
// margins, so one that is partial is a lower bound only within those.
var strongestFirst = []branch.Evidence{branch.Exact, branch.Derived, branch.Burst, branch.Partial}

// weaker returns the evidence of a sum of two counts.
func weaker(a, b branch.Evidence) branch.Evidence {
	if a == b {
		return a
	}
	i, j := slices.Index(strongestFirst, a), slices.Index(strongestFirst, b)
	if i < 0 || j < 0 {
		return branch.Partial
	}
	return strongestFirst[max(i, j)]
}

package match

import (
	"cmp"
	"slices"
	"sort"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// test returns the text whose value picks a decision's outcome. For a default, whose
// value comes from elsewhere, it is the whole.
func test(p *rewrite.Point) syntax.Span {
	switch p.Kind {
	case "if":
		return syntax.Span{Start: p.Anchors[0], End: p.Arms[0].Start}
	case "switch":
		return syntax.Span{Start: p.Anchors[0], End: p.Anchors[1]}
	case "range":
		return syntax.Span{Start: p.Anchors[1], End: p.Anchors[2]}
	case "loop":
		if testsLast(p) {
			return syntax.Span{Start: p.Anchors[0], End: p.Extent.End}
		}
		return syntax.Span{Start: p.Anchors[0], End: p.Anchors[1]}
	case "default", "try", rewrite.Function:
		return p.Extent
	}
	return syntax.Span{Start: p.Extent.Start, End: p.Offset}
}

func testsLast(loop *rewrite.Point) bool { return loop.Anchors[0] > loop.Anchors[1] }

// A testIndex holds the decisions of each kind, ordered by where their tests end.
type testIndex map[branch.Kind][]*rewrite.Point

func newTestIndex(points []rewrite.Point) testIndex {
	x := testIndex{}
	for i := range points {
		x[points[i].Kind] = append(x[points[i].Kind], &points[i])
	}
	for _, list := range x {
		slices.SortFunc(list, func(a, b *rewrite.Point) int {
			return cmp.Or(cmp.Compare(test(a).End, test(b).End), cmp.Compare(test(b).Start, test(a).Start))
		})
	}
	return x
}

// around returns the decision with the smallest test that holds two offsets.
func (x testIndex) around(kind branch.Kind, first, last int) *rewrite.Point {
	// Only tests that the compiler removed from inside that one can end between.
	const mostBetween = 8
	list := x[kind]
	list = list[sort.Search(len(list), func(i int) bool { return test(list[i]).End > last }):]
	for _, p := range list[:min(len(list), mostBetween)] {
		if lead(p) <= first {
			return p
		}
	}
	return nil
}

// lead returns where a test begins, with any parentheses before its first token.
func lead(p *rewrite.Point) int { return min(p.Offset, test(p).Start) }

func (m *matcher) decision(c *rewrite.Point) (*original, *rewrite.Point) {
	from, ok := m.trace.back.bounds(test(c))
	source, first := split(from.least)
	lastSource, last := split(from.greatest)
	if !ok || source < 0 || source != lastSource {
		return nil, nil
	}
	o := m.originals[source]
	p := o.tests.around(c.Kind, first, last)
	if p == nil || len(p.Arms) != len(c.Arms) || !m.wholeTest(o, p, c) || !m.sameSense(o, p, c) || m.sunk(o, p, c) {
		return nil, nil
	}
	return o, p
}

// wholeTest reports whether no token of p's test went anywhere but into c's.
func (m *matcher) wholeTest(o *original, p, c *rewrite.Point) bool {
	if p.Kind == "default" {
		// Renaming makes two tokens of the first: {a = 1} becomes {a: t = 1}.
		return true
	}
	to, ok := m.trace.forth[o.source].bounds(test(p))
	return !ok || lead(c) <= int(to.least) && int(to.greatest) < test(c).End
}

// sameSense reports whether each outcome of c is the like outcome of p.
func (m *matcher) sameSense(o *original, p, c *rewrite.Point) bool {
	leadsTo := func(compiled, original syntax.Span) bool {
		source, offset, ok := m.trace.origin(compiled)
		return ok && source == o.source && holds(original, offset)
	}
	switch c.Kind {
	case "range":
		return true
	case "loop":
		return testsLast(p) == testsLast(c)
	case "default":
		return leadsTo(syntax.Span{Start: c.Offset, End: c.Extent.End}, syntax.Span{Start: p.Offset, End: p.Extent.End})
	case "optional":
		// An earlier ?. skips this one, unless parentheses end its chain.
		earlier := o.optionalsIn(test(p))
		return earlier == m.compiled.optionalsIn(test(c)) && (earlier == 0 || o.chainGoesOn(p) == m.compiled.chainGoesOn(c))
	case "switch":
		if len(p.Anchors) != len(c.Anchors) {
			return false
		}
		for i := 1; i < len(c.Anchors); i++ {
			if !leadsTo(clause(c, i), clause(p, i)) {
				return false
			}
		}
		return true
	case "if", "conditional":
		if leadsTo(c.Arms[0], p.Arms[1]) || leadsTo(c.Arms[1], p.Arms[0]) {
			return false
		}
		return leadsTo(c.Arms[0], p.Arms[0]) || leadsTo(c.Arms[1], p.Arms[1])
	}
	return leadsTo(c.Arms[0], p.Arms[0])
}

func clause(p *rewrite.Point, anchor int) syntax.Span {
	if anchor+1 < len(p.Anchors) {
		return syntax.Span{Start: p.Anchors[anchor], End: p.Anchors[anchor+1]}
	}
	return syntax.Span{Start: p.Anchors[anchor], End: p.Extent.End}
}

// chainGoesOn reports whether an earlier ?. in the same chain can skip this one. Nested
// in brackets, it cannot. Strings are not told apart, as they are alike on both sides.
func (s *side) chainGoesOn(p *rewrite.Point) bool {
	depth := 0
	for i := p.Offset - 1; i >= p.Extent.Start; i-- {
		switch s.Code[i] {
		case ')', ']':
			depth++
		case '(', '[':
			depth--
		case '?':
			if depth == 0 && s.byOffset[i] != nil {
				return true
			}
		}
	}
	return false
}

// try pairs by the keyword. A try has no test, and no compiler inverts one.
func (m *matcher) try(c *rewrite.Point) (*original, *rewrite.Point) {
	source, offset, ok := m.trace.origin(syntax.Span{Start: c.Offset, End: c.Offset + 1})
	if !ok || source < 0 {
		return nil, nil
	}
	o := m.originals[source]
	p := o.byOffset[offset]
	if p == nil || p.Kind != c.Kind {
		return nil, nil
	}
	// A generated try, such as that of a `using`, may be mapped to the statement within.
	source, offset, ok = m.trace.origin(syntax.Span{Start: c.Anchors[1], End: c.Extent.End})
	if ok && (source != o.source || !holds(p.Extent, offset)) {
		return nil, nil
	}
	return o, p
}

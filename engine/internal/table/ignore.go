package table

import (
	"cmp"
	"slices"
	"sort"

	"github.com/branchd/branchd/branch"
)

// Ignored is what the comments in a file take out of coverage. Its lists may overlap,
// and need no order.
type Ignored struct {
	// Spans take out the functions and decisions whose positions they hold.
	Spans    []Span
	Lines    []branch.LineRange
	Outcomes []OutcomeAt
}

// A Position is a line and a byte column, both from 1.
type Position struct {
	Line, Column int
}

func (p Position) compare(q Position) int { return cmp.Or(p.Line-q.Line, p.Column-q.Column) }

// A Span is the text from Start up to End.
type Span struct {
	Start, End Position
}

// An OutcomeAt names one outcome of the decision at a position, by its index.
type OutcomeAt struct {
	Position
	Index int
}

// ignored ends the unit. It writes nothing if nothing is ignored, as in all Go code.
func (e *encoder) ignored(files []*File) {
	if !slices.ContainsFunc(files, func(f *File) bool { return f.Ignored != nil }) {
		return
	}
	numbers := func(list ...int) {
		for _, n := range list {
			e.number(n)
		}
	}
	for _, f := range files {
		ignored := cmp.Or(f.Ignored, &Ignored{})
		e.number(len(ignored.Spans))
		for _, s := range ignored.Spans {
			numbers(s.Start.Line, s.Start.Column, s.End.Line, s.End.Column)
		}
		e.number(len(ignored.Lines))
		for _, r := range ignored.Lines {
			numbers(r.First, r.Last-r.First)
		}
		e.number(len(ignored.Outcomes))
		for _, o := range ignored.Outcomes {
			numbers(o.Line, o.Column, o.Index)
		}
	}
}

func (d *decoder) ignored(files []branch.File) {
	if len(d.in) == 0 {
		return
	}
	position := func() Position { return Position{d.number(), d.number()} }
	for i := range files {
		Ignored{
			Spans:    list(d, 4, func() Span { return Span{position(), position()} }),
			Lines:    list(d, 2, func() branch.LineRange { return d.lineRange(0) }),
			Outcomes: list(d, 3, func() OutcomeAt { return OutcomeAt{position(), d.number()} }),
		}.mark(&files[i])
	}
}

func (g Ignored) mark(file *branch.File) {
	var lines []Span
	for _, r := range g.Lines {
		lines = append(lines, Span{Position{Line: r.First}, Position{Line: r.Last + 1}})
	}
	inLines, inSpans := holder(lines), holder(g.Spans)
	for i, l := range file.Lines {
		file.Lines[i].Ignored = inLines(Position{Line: l.Line})
	}
	outcomes := map[OutcomeAt]bool{}
	for _, o := range g.Outcomes {
		outcomes[o] = true
	}
	for i := range file.Functions {
		f := &file.Functions[i]
		f.Ignored = !f.TopLevel && inSpans(Position{f.Lines.First, f.Column})
		for _, d := range f.Decisions {
			at := Position{d.Line, d.Column}
			whole := inSpans(at)
			for j := range d.Outcomes {
				d.Outcomes[j].Ignored = whole || outcomes[OutcomeAt{at, j}]
			}
		}
	}
}

// holder returns a test of whether any of the spans holds a position. It reuses their memory.
func holder(spans []Span) func(Position) bool {
	slices.SortFunc(spans, func(a, b Span) int { return a.Start.compare(b.Start) })
	for i := 1; i < len(spans); i++ {
		if spans[i].End.compare(spans[i-1].End) < 0 {
			spans[i].End = spans[i-1].End
		}
	}
	return func(p Position) bool {
		i := sort.Search(len(spans), func(i int) bool { return spans[i].Start.compare(p) > 0 })
		return i > 0 && p.compare(spans[i-1].End) < 0
	}
}

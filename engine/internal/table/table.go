// Package table describes instrumented code: which counter belongs to which
// outcome, entry and line. A rewriter builds a Unit and encodes it; whoever reads
// the counters resolves the encoding into counts. It knows no language.
package table

import (
	"cmp"
	"slices"

	"github.com/branchd/branchd/branch"
)

// Limits on a source file. One past either runs without counters, and is listed as skipped.
const (
	MaxFileSize = 64 << 20
	MaxNesting  = 2000
)

// A Counter is an index into a unit's counters.
type Counter int

// A Unit is the code that shares one array of counters, such as a Go package.
type Unit struct {
	Counters int
	// ValueSites is the number of those in its files.
	ValueSites int
	Files      []*File
	Skipped    []branch.SkippedFile
}

// NewCounter reserves the next counter.
func (u *Unit) NewCounter() Counter {
	u.Counters++
	return Counter(u.Counters - 1)
}

// File mirrors branch.File, with counters in place of counts.
type File struct {
	Name, Path, Hash string
	Source           string
	Functions        []*Function
	Ignored          *Ignored
	Aliases          []branch.Alias
	lines            []markedLine
}

// Sorted puts the functions, and their decisions, in text order, and returns them.
func (f *File) Sorted() []*Function {
	slices.SortStableFunc(f.Functions, func(a, b *Function) int { return cmp.Or(a.Lines.First-b.Lines.First, a.Column-b.Column) })
	for _, function := range f.Functions {
		slices.SortFunc(function.Decisions, func(a, b *Decision) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
		slices.SortFunc(function.Values, func(a, b ValueSite) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	}
	return f.Functions
}

type markedLine struct {
	line   int
	flow   *Flow
	atMost bool
}

// MarkLine records that a statement reached by flow begins on the line. The
// first statement of a line speaks for it, even if its flow is Unknown. If the flow leaks by
// now, the line's count is an upper bound.
func (f *File) MarkLine(line int, flow *Flow) {
	if n := len(f.lines); n == 0 || f.lines[n-1].line != line {
		f.lines = append(f.lines, markedLine{line, flow, flow.Leaks()})
	}
}

// Function mirrors branch.Function. A TopLevel one has no Entry.
type Function struct {
	Name     string
	Lines    branch.LineRange
	Column   int
	TopLevel bool
	Entry    Counter
	// Calls, if set, takes the place of Entry.
	Calls     *Flow
	Decisions []*Decision
	Values    []ValueSite
}

// ValueSite mirrors branch.ValueSite.
type ValueSite struct {
	Line, Column int
	Kind         branch.Kind
	Text         string
	// Index numbers it within its unit.
	Index int
}

// Decision mirrors branch.Decision.
type Decision struct {
	Line, Column int
	Kind         branch.Kind
	Text         string
	Outcomes     []*Outcome
	// Derived says that an outcome's difference may fall short of the truth.
	Derived bool
}

// Outcome mirrors branch.Outcome.
type Outcome struct {
	Name, Text string
	Counter    Counter
	// Sum, if set, takes the place of Counter. The count is Sum minus Less, or zero
	// if that would be negative.
	Sum, Less *Flow
	Encloses  []branch.LineRange
}

// Flow returns the control that takes the outcome. It must have no Less.
func (o *Outcome) Flow() *Flow {
	if o.Sum != nil {
		return o.Sum
	}
	return o.Counter.Flow()
}

// Enclose adds the lines from first to last, if there are any.
func (o *Outcome) Enclose(first, last int) {
	if first <= last {
		o.Encloses = append(o.Encloses, branch.LineRange{First: first, Last: last})
	}
}

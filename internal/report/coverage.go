package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
)

// A tally sorts lines, functions or outcomes by whether they ran.
type tally struct {
	seen, unseen int
	// unknown is the number of counts that show neither: zeros that are not exact, and
	// counts within their bound.
	unknown int
	// reached is the number of those that are lines with an upper bound: each ran, unless
	// a call before it never returned.
	reached int
}

func (t *tally) note(seen, exact bool) {
	switch {
	case seen:
		t.seen++
	case exact:
		t.unseen++
	default:
		t.unknown++
	}
}

func (t tally) total() int { return t.seen + t.unseen + t.unknown }

func (t tally) plus(u tally) tally {
	return tally{t.seen + u.seen, t.unseen + u.unseen, t.unknown + u.unknown, t.reached + u.reached}
}

type coverage struct {
	lines, functions, outcomes tally
}

func (c coverage) plus(d coverage) coverage {
	return coverage{c.lines.plus(d.lines), c.functions.plus(d.functions), c.outcomes.plus(d.outcomes)}
}

func totalCoverage(p *branch.Profile) (c coverage) {
	for i := range p.Files {
		c = c.plus(fileCoverage(&p.Files[i], p.Whole))
	}
	return c
}

func fileCoverage(file *branch.File, whole bool) (c coverage) {
	file = measured(file)
	for i := range file.Functions {
		f := &file.Functions[i]
		if !f.TopLevel {
			entry := entryOf(f, whole)
			c.functions.note(entry.ran(), entry.missed())
		}
		if readingOf(f, 0, f.Evidence, 0).missed() {
			c.outcomes.unseen += f.Unlisted
		} else {
			c.outcomes.unknown += f.Unlisted
		}
		for j, d := range f.Decisions {
			for _, o := range d.Outcomes {
				count := countOf(f, &f.Decisions[j], o)
				c.outcomes.note(count.ran(), count.missed())
			}
		}
	}
	for _, l := range lineReadings(file) {
		if c.lines.note(l.seen, l.missed()); l.atMost && !l.seen {
			c.lines.reached++
		}
	}
	return c.plus(gapCoverage(file, c))
}

// gapCoverage returns the coverage of what has no counters, given that of the rest.
func gapCoverage(file *branch.File, counted coverage) (c coverage) {
	if file.Gaps == nil {
		return c
	}
	c.functions.unknown = max(file.Gaps.Functions-counted.functions.total(), 0)
	c.outcomes.unknown = max(file.Gaps.Outcomes-counted.outcomes.total(), 0)
	others := lineCounts(&branch.File{Functions: settled(file).Functions})
	for _, line := range file.Gaps.Lines {
		if _, known := lineFrom(file.Lines, line); !known {
			i, found := lineFrom(others, line)
			c.lines.note(found && others[i].Count > 0, false)
		}
	}
	return c
}

func hasGaps(file branch.File) bool { return file.Gaps != nil }

// inGap reports whether a line has no count, whatever was counted on it.
func inGap(file *branch.File, line int) bool {
	if file.Gaps == nil {
		return false
	}
	_, listed := slices.BinarySearch(file.Gaps.Lines, line)
	_, known := lineFrom(file.Lines, line)
	return listed && !known
}

// lineCounts returns the lines that coverage is measured on, in ascending order: those
// where a statement, a function or a decision begins. The latter two give the count
// where no statement does, since lcov wants a line under each function and branch.
func lineCounts(file *branch.File) []branch.LineCount {
	if file.Binary != nil {
		return nil
	}
	var others []branch.LineCount
	for _, f := range file.Functions {
		if !f.TopLevel && (!f.CallsUnknown || f.Calls > f.Bound) {
			others = append(others, branch.LineCount{Line: f.Lines.First, Count: f.Calls})
		}
		for i, d := range f.Decisions {
			others = append(others, branch.LineCount{Line: d.Line, Count: decided(&f.Decisions[i])})
		}
	}
	others = slices.DeleteFunc(others, func(l branch.LineCount) bool { return inGap(file, l.Line) })
	slices.SortFunc(others, func(a, b branch.LineCount) int { return cmp.Compare(b.Count, a.Count) })
	all := slices.Concat(file.Lines, others)
	slices.SortStableFunc(all, func(a, b branch.LineCount) int { return cmp.Compare(a.Line, b.Line) })
	lines := all[:0]
	for _, l := range all {
		switch last := len(lines) - 1; {
		case last < 0 || lines[last].Line != l.Line:
			lines = append(lines, l)
		case lines[last].Count == 0:
			lines[last] = l
		}
	}
	return lines
}

// countedInPart reports whether a skipped file has counts all the same: a compiler removed
// some of its decisions, or it was also loaded in a form that could be counted.
func countedInPart(p *branch.Profile, f branch.SkippedFile) bool {
	i, found := slices.BinarySearchFunc(p.Files, f.Name, func(file branch.File, name string) int { return cmp.Compare(file.Name, name) })
	return found && len(p.Files[i].Functions) > 0
}

func explainSkip(p *branch.Profile, f branch.SkippedFile) string {
	if countedInPart(p, f) {
		return f.Name + " is counted in part: " + f.Reason
	}
	return f.Name + " has no counters: " + f.Reason
}

// watched returns the time for which every file's counters were on.
func watched(p *branch.Profile) time.Duration {
	var least time.Duration
	for _, file := range p.Files {
		if file.Watched > 0 && (least == 0 || file.Watched < least) {
			least = file.Watched
		}
	}
	return cmp.Or(least, p.Duration)
}

// absence returns what an exact zero means in this profile.
func absence(p *branch.Profile) string {
	if p.Whole {
		return "Never ran"
	}
	return "Not seen in " + formatDuration(watched(p))
}

package report

import (
	"slices"

	"github.com/branchd/branchd/branch"
)

// A lineDoubt stands in for the evidence of a line, which has none of its own. It comes
// from the function that the line is in, and is zero if its counts are exact.
type lineDoubt struct {
	// unwatched is set if a zero proves nothing.
	unwatched bool
	// bound is the most that the line may count though it never ran.
	bound uint64
}

// A lineReading is the count of a line that coverage is measured on.
type lineReading struct {
	reading
	line int
	// seen says that the line is known to have run.
	seen bool
	// atMost marks a count above the bound that is too high if an earlier call did not
	// return. The line is then seen only if a decision or a function on it shows that it ran.
	atMost bool
}

// lineReadings returns the lines that coverage is measured on, in ascending order.
func lineReadings(file *branch.File) []lineReading {
	lines, sure, short := lineCounts(file), lineCounts(settled(file)), holds(file, mayBeShort)
	readings := make([]lineReading, len(lines))
	for i, doubt := range lineDoubts(file, lines) {
		r := reading{count: lines[i].Count, evidence: branch.Exact, bound: doubt.bound}
		switch {
		case short:
			r.evidence = branch.Partial
		case doubt.unwatched:
			r.evidence = branch.Burst
		case doubt.bound > 0:
			r.evidence = branch.Derived
		}
		readings[i] = lineReading{r, lines[i].Line, sure[i].Count > 0, lines[i].AtMost && r.ran()}
	}
	return readings
}

func lineDoubts(file *branch.File, lines []branch.LineCount) []lineDoubt {
	doubts := make([]lineDoubt, len(lines))
	short := holds(file, mayBeShort)
	for i := range doubts {
		doubts[i].unwatched = short
	}
	if !holds(file, func(e branch.Evidence) bool { return e != branch.Exact }) && file.Bound == 0 {
		return doubts
	}
	// A nested function follows the one around it, and takes its inner lines from that.
	for i := range file.Functions {
		f := &file.Functions[i]
		own := doubtOf(f)
		own.unwatched = own.unwatched || short
		for j, _ := lineFrom(lines, f.Lines.First); j < len(lines) && lines[j].Line <= f.Lines.Last; j++ {
			if line := lines[j].Line; f.TopLevel || line == f.Lines.First || line == f.Lines.Last {
				doubts[j] = lineDoubt{doubts[j].unwatched || own.unwatched, max(doubts[j].bound, own.bound)}
			} else {
				doubts[j] = own
			}
		}
	}
	return doubts
}

func doubtOf(f *branch.Function) (doubt lineDoubt) {
	// A line's count is a sum of its function's. If it never ran, all its terms are within their bound.
	var within uint64
	note := func(r reading) {
		doubt.unwatched = doubt.unwatched || !watchedThroughout(r.evidence)
		if !r.ran() {
			within = plus(within, r.count)
		}
	}
	if !f.TopLevel {
		note(readingOf(f, f.Calls, f.Evidence, f.Margin))
	}
	for i := range f.Decisions {
		for _, o := range f.Decisions[i].Outcomes {
			note(countOf(f, &f.Decisions[i], o))
		}
	}
	doubt.bound = max(f.Bound, within)
	return doubt
}

func upperBound(l branch.LineCount) bool { return l.AtMost }

// settled returns a file in which each count that does not show that its code ran is zero.
func settled(file *branch.File) *branch.File {
	if file.Bound == 0 && !slices.ContainsFunc(file.Lines, upperBound) {
		return file
	}
	sure := *file
	sure.Lines, sure.Functions = slices.Clone(file.Lines), slices.Clone(file.Functions)
	for i, doubt := range lineDoubts(file, file.Lines) {
		if l := &sure.Lines[i]; l.Count <= doubt.bound || l.AtMost {
			l.Count = 0
		}
	}
	for i := range sure.Functions {
		if f := &sure.Functions[i]; f.Bound > 0 {
			settle(f)
		}
	}
	return &sure
}

// settle does that for a copy of a function, and leaves the original as it is.
func settle(f *branch.Function) {
	if !callsOf(f).ran() {
		f.Calls = 0
	}
	f.Decisions = slices.Clone(f.Decisions)
	for j := range f.Decisions {
		d := &f.Decisions[j]
		d.Outcomes = slices.Clone(d.Outcomes)
		for k, o := range d.Outcomes {
			if !countOf(f, d, o).ran() {
				d.Outcomes[k].Count = 0
			}
		}
	}
}

// holds reports whether any count in a file has such evidence.
func holds(file *branch.File, such func(branch.Evidence) bool) bool {
	return slices.ContainsFunc(file.Functions, func(f branch.Function) bool {
		return !f.TopLevel && such(f.Evidence) || slices.ContainsFunc(f.Decisions, func(d branch.Decision) bool { return such(d.Evidence) })
	})
}

// mayBeShort is true of partial evidence, and of any that this version does not know.
func mayBeShort(e branch.Evidence) bool { return !watchedThroughout(e) && !estimated(e) }

func estimated(e branch.Evidence) bool { return e == branch.Burst }

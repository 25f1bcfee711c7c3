package report

import (
	"iter"
	"slices"

	"github.com/branchd/branchd/branch"
)

// A lineDoubt stands in for the evidence of a line, which has none of its own. It comes
// from the functions around the line, and is zero if their counts are exact.
type lineDoubt struct {
	// unwatched is set if a zero proves nothing.
	unwatched bool
	// bound is the most that the line may count though it never ran.
	bound uint64
}

// lineReadings yields each line that coverage is measured on, with its count.
func lineReadings(file *branch.File) iter.Seq2[int, reading] {
	return func(yield func(int, reading) bool) {
		lines, short := lineCounts(file), holds(file, mayBeShort)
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
			if !yield(lines[i].Line, r) {
				return
			}
		}
	}
}

func lineDoubts(file *branch.File, lines []branch.LineCount) []lineDoubt {
	doubts := make([]lineDoubt, len(lines))
	short := holds(file, mayBeShort)
	for i := range doubts {
		doubts[i].unwatched = short
	}
	for i := range file.Functions {
		f := &file.Functions[i]
		doubt := doubtOf(file, f)
		if doubt == (lineDoubt{}) {
			continue
		}
		for j, _ := lineFrom(lines, f.Lines.First); j < len(lines) && lines[j].Line <= f.Lines.Last; j++ {
			doubts[j] = lineDoubt{doubts[j].unwatched || doubt.unwatched, max(doubts[j].bound, doubt.bound)}
		}
	}
	return doubts
}

func doubtOf(file *branch.File, f *branch.Function) (doubt lineDoubt) {
	// A line's count is a sum of its function's. If it never ran, all its terms are within their bound.
	var within uint64
	note := func(r reading) {
		doubt.unwatched = doubt.unwatched || !watchedThroughout(r.evidence)
		if doubt.bound = max(doubt.bound, r.bound); !r.ran() {
			within = plus(within, r.count)
		}
	}
	if !f.TopLevel {
		note(callsOf(file, f))
	}
	for i := range f.Decisions {
		for _, o := range f.Decisions[i].Outcomes {
			note(countOf(file, &f.Decisions[i], o))
		}
	}
	doubt.bound = max(doubt.bound, within)
	return doubt
}

// settled returns a file in which each count that does not show that its code ran is zero.
func settled(file *branch.File) *branch.File {
	if file.Bound == 0 {
		return file
	}
	sure := *file
	sure.Lines, sure.Functions = slices.Clone(file.Lines), slices.Clone(file.Functions)
	for i, doubt := range lineDoubts(file, file.Lines) {
		if sure.Lines[i].Count <= doubt.bound {
			sure.Lines[i].Count = 0
		}
	}
	for i := range sure.Functions {
		f := &sure.Functions[i]
		if !callsOf(file, f).ran() {
			f.Calls = 0
		}
		f.Decisions = slices.Clone(f.Decisions)
		for j := range f.Decisions {
			d := &f.Decisions[j]
			d.Outcomes = slices.Clone(d.Outcomes)
			for k, o := range d.Outcomes {
				if !countOf(file, d, o).ran() {
					d.Outcomes[k].Count = 0
				}
			}
		}
	}
	return &sure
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

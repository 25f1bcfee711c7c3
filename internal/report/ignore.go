package report

import (
	"slices"

	"github.com/branchd/branchd/branch"
)

// measured returns the part of a file that coverage is measured on: all but what ignore
// comments take out. It shares memory with file.
func measured(file *branch.File) *branch.File {
	if !slices.ContainsFunc(file.Lines, lineIgnored) && !slices.ContainsFunc(file.Functions, holdsIgnored) {
		return file
	}
	part := *file
	part.Lines = slices.DeleteFunc(slices.Clone(file.Lines), lineIgnored)
	part.Functions = slices.Clone(file.Functions)
	for i := range part.Functions {
		f := &part.Functions[i]
		// An ignored range can end inside a function. Like top-level code, it then has
		// decisions to measure but no entry.
		f.TopLevel = f.TopLevel || f.Ignored
		var decisions []branch.Decision
		for _, d := range f.Decisions {
			if d.Outcomes = slices.DeleteFunc(slices.Clone(d.Outcomes), outcomeIgnored); len(d.Outcomes) > 0 {
				decisions = append(decisions, d)
			}
		}
		f.Decisions = decisions
	}
	return &part
}

func lineIgnored(l branch.LineCount) bool  { return l.Ignored }
func outcomeIgnored(o branch.Outcome) bool { return o.Ignored }

func holdsIgnored(f branch.Function) bool {
	return f.Ignored || slices.ContainsFunc(f.Decisions, func(d branch.Decision) bool {
		return slices.ContainsFunc(d.Outcomes, outcomeIgnored)
	})
}

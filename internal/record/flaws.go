package record

import (
	"slices"

	"github.com/branchd/branchd/branch"
)

// A Flaw is a way in which a window holds less than happened. Its text is the label of a metric.
type Flaw string

const (
	countsMissing  Flaw = "counts_missing"
	countsPartial  Flaw = "counts_partial"
	samplesMissing Flaw = "samples_missing"
	samplesLost    Flaw = "samples_lost"
)

// Flaws are those of a window that is recorded in this state.
func (s State) Flaws() (flaws []Flaw) {
	if s.SamplerErr != nil {
		flaws = append(flaws, samplesMissing)
	}
	if s.CountersErr != nil {
		flaws = append(flaws, countsMissing)
	}
	return flaws
}

// flawsOf gives those of what was read.
func flawsOf(samples branch.Samples, counts []branch.Counts) (flaws []Flaw) {
	if samples.Lost > 0 {
		flaws = append(flaws, samplesLost)
	}
	for _, c := range counts {
		switch {
		case c.Lost || len(c.Files) == 0 && len(c.Notes) > 0:
			flaws = append(flaws, countsMissing)
		case slices.Contains(c.Notes, interruptedNote) || slices.ContainsFunc(c.Files, isPartial):
			flaws = append(flaws, countsPartial)
		}
	}
	return flaws
}

func isPartial(file branch.File) bool {
	return slices.ContainsFunc(file.Functions, func(f branch.Function) bool {
		return f.Evidence == branch.Partial || slices.ContainsFunc(f.Decisions, func(d branch.Decision) bool { return d.Evidence == branch.Partial })
	})
}

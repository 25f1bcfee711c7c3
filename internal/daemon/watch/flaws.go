package watch

import (
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
)

// A flaw is a way in which a window holds less than happened. Its text is the metric's label.
type flaw string

const (
	countsMissing  flaw = "counts_missing"
	countsPartial  flaw = "counts_partial"
	samplesMissing flaw = "samples_missing"
	samplesLost    flaw = "samples_lost"
)

// lacking gives the flaws of a slice for which a tool could not be had.
func (t *tools) lacking() (flaws []flaw) {
	if isTrouble(t.samplerErr) {
		flaws = append(flaws, samplesMissing)
	}
	if isTrouble(t.countersErr) {
		flaws = append(flaws, countsMissing)
	}
	return flaws
}

// flawsOf gives those of what the tools read.
func flawsOf(samples branch.Samples, counts []branch.Counts) (flaws []flaw) {
	if samples.Lost > 0 {
		flaws = append(flaws, samplesLost)
	}
	for _, c := range counts {
		switch {
		case c.Lost || len(c.Files) == 0 && len(c.Notes) > 0:
			flaws = append(flaws, countsMissing)
		case slices.ContainsFunc(c.Files, isPartial):
			flaws = append(flaws, countsPartial)
		}
	}
	return flaws
}

func isPartial(file branch.File) bool {
	for i := range file.Functions {
		f := &file.Functions[i]
		if f.Evidence == branch.Partial || slices.ContainsFunc(f.Decisions, func(d branch.Decision) bool { return d.Evidence == branch.Partial }) {
			return true
		}
	}
	return false
}

// report marks the windows that get a flawed slice, and logs each kind of flaw once for the process.
func (s *session) report(flaws []flaw, notes branch.Notes, takers []*window) {
	s.flaws = flaws
	for _, f := range flaws {
		for _, w := range takers {
			if !slices.Contains(w.flaws, f) {
				w.flaws = append(w.flaws, f)
			}
		}
		if !slices.Contains(s.logged, f) {
			s.logged = append(s.logged, f)
			s.fleet.log.Warn("a window is incomplete; further ones show only in branchd_incomplete_windows_total",
				"pid", s.id.PID, "reason", string(f), "notes", strings.Join(notes.Lines(), "; "))
		}
	}
}

// shownProblems are those of the tools, and what else the last slice lacked.
func (s *session) shownProblems() []string {
	problems, explained := s.problems().Lines(), s.lacking()
	for _, f := range s.flaws {
		if !slices.Contains(explained, f) {
			problems = append(problems, "the last window is incomplete: "+string(f))
		}
	}
	return problems
}

package report

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/branchd/branchd/branch"
)

// NeedCoverage fails if less than the percentage least of the outcomes are known to have run.
func NeedCoverage(p *branch.Profile, least float64) error {
	if err := NeedIntact(p); err != nil {
		return err
	}
	if len(p.Files) == 0 {
		return errNoCounts
	}
	t := totalCoverage(shown(p)).outcomes
	const rounding = 1e-9
	if t.total() == 0 || 100*float64(t.seen)/float64(t.total()) >= least-rounding {
		return nil
	}
	// Rounding down keeps the figure under the one that it missed.
	text := fmt.Sprintf("branch coverage is %g%% (%s of %s), under the %g%% of --fail-under",
		math.Floor(1e4*float64(t.seen)/float64(t.total())+rounding)/100, grouped(t.seen), plural(t.total(), "outcome"), least)
	if t.unknown > 0 {
		remedy := "for exact ones, use `branchd run` with --placement direct"
		if slices.ContainsFunc(p.Files, hasGaps) {
			remedy = "the text report ends with the files that lack counters, and why"
		}
		text += fmt.Sprintf("; %s more may have run, but the counts cannot show it: %s", grouped(t.unknown), remedy)
	}
	return errors.New(text)
}

var errNoCounts = errors.New("the profile has no counts, so it gives no coverage: record it with `branchd run`, or attach to a program built by `branchd go build`")

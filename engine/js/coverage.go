package js

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/js/internal/instrument"
	"github.com/branchd/branchd/internal/pattern"
)

// Unmatched returns those of the patterns that match no source file in the project, and the
// project's folder. chosen says whether to look among its dependencies.
func Unmatched(patterns, chosen pattern.Set) (left pattern.Set, root string) {
	root = projectRoot()
	return instrument.Unmatched(root, patterns, chosen), root
}

// NotCounted returns the patterns that match none of the scripts in a run's counts.
func NotCounted(patterns pattern.Set, counts branch.Counts) pattern.Set {
	return instrument.NotCounted(projectRoot(), patterns, counts)
}

// AllGaps returns a file with no counts for each script of a run that was skipped whole, so that it stays in the totals.
func AllGaps(counts branch.Counts) []branch.File { return instrument.AllGaps(projectRoot(), counts) }

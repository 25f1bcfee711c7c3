package main

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/examples"
	"github.com/branchd/branchd/internal/record"
	"github.com/branchd/branchd/internal/report"
)

// restoreTexts gives a profile the texts that are only in its source. That may be in the folder source.
func restoreTexts(p *branch.Profile, source string) {
	report.RestoreTexts(p, source, examples.Shop(), record.Engines().Texts)
}

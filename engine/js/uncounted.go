package js

import (
	"os"
	"path/filepath"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/handover"
	"github.com/branchd/branchd/engine/js/internal/bypass"
	"github.com/branchd/branchd/engine/js/internal/live"
)

// kind is live.Handover, with what it takes to learn of code that ran uncounted.
func (r *run) kind() handover.Kind {
	_, err := os.Stat(filepath.Join(projectRoot(), "package.json"))
	inProject := err == nil
	kind := live.Handover
	kind.Identify = func(file *os.File) *handover.Program { return bypass.Identify(file, inProject) }
	kind.Read = func(region *os.File, whole bool) (branch.Counts, error) {
		counts, err := live.Handover.Read(region, whole)
		if err != nil {
			return counts, err
		}
		return counts, live.ReadNotes(region, counts.Files, &r.evidence)
	}
	return kind
}

func (r *run) Uncounted(files []branch.File) (short []*branch.File, notes branch.Notes) {
	r.Ignore(r.evidence.IdlePIDs)
	short, notes = r.Collector.Uncounted(files)
	more, moreNotes := r.evidence.Bypassed(files, func(f *branch.File) bool { return r.skipped[f.Name] || r.skipped[f.Path] })
	return append(short, more...), append(notes, moreNotes...)
}

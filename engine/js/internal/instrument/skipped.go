package instrument

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/gaps"
	"github.com/branchd/branchd/engine/js/internal/packages"
	"github.com/branchd/branchd/internal/regular"
)

// AllGaps returns a file that is all gaps for each script that was skipped and has no counts,
// so that it stays in the totals. One that cannot be read or parsed has no size to give.
func AllGaps(root string, counts branch.Counts) (files []branch.File) {
	p, listed := project{root: root}, map[string]bool{}
	for _, file := range counts.Files {
		listed[file.Path] = true
	}
	var whole table.Resolver
	for _, skipped := range counts.Skipped {
		path := p.path(skipped.Name)
		if _, known := dialectOf(path, true); known && !listed[path] {
			listed[path] = true
			_ = guard(func() error { return p.addZeros(&whole, path) }) // it is listed with a reason already
		}
	}
	for _, file := range whole.Counts.Files {
		files = append(files, gaps.Only(file))
	}
	packages.Identify(files, regular.Open)
	return files
}

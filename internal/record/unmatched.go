package record

import (
	"os/exec"
	"path"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang"
	"github.com/branchd/branchd/engine/js"
	"github.com/branchd/branchd/internal/pattern"
)

// unmatched returns a note for each pattern that had no effect on a run, in any language.
func unmatched(chosen pattern.Set, cmd *exec.Cmd, counts branch.Counts) []string {
	left := js.NotCounted(chosen, counts)
	goFiles := slices.DeleteFunc(slices.Clone(counts.Files), func(f branch.File) bool { return path.Ext(f.Name) != ".go" })
	for _, f := range goFiles {
		left = left.Without(pattern.Subject{Path: f.Path, Name: f.Name, Package: path.Dir(f.Name), Own: true, Standard: true})
	}
	left, listed := golang.Unmatched(left, cmd)
	notes := pattern.Set{Include: left.Include}.Complaints("that this run loaded or could build")
	if len(goFiles) > 0 && !listed {
		return notes // what was excluded has left no trace
	}
	excluded, root := js.Unmatched(pattern.Set{Exclude: left.Exclude}, chosen)
	return append(notes, excluded.Complaints("in "+root)...)
}

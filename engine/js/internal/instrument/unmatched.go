package instrument

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/pattern"
)

// Unmatched returns those of the patterns that match no source file under root. It looks among
// the dependencies if chosen names them. In a tree that is too large to search at once, it returns none.
func Unmatched(root string, patterns, chosen pattern.Set) pattern.Set {
	const patience = 500 * time.Millisecond // a service may be waiting to start
	p := project{root, pattern.Set{Include: slices.Concat(chosen.Include, chosen.Exclude)}}
	deadline := time.Now().Add(patience)
	done := func() bool { return patterns.Empty() || time.Now().After(deadline) }
	for _, top := range append([]string{root}, p.outerDependencies()...) {
		for path, err := range p.sources(top, func(path string) bool { return done() || filepath.Base(path) == ".git" }) {
			if err == nil && holdsCode(path) {
				patterns = patterns.Without(p.subject(path))
			}
		}
	}
	if done() {
		return pattern.Set{}
	}
	return patterns
}

// outerDependencies returns the real paths of the node_modules that serve the project from
// elsewhere, through a link or from a folder above, if a pattern reaches them.
func (p project) outerDependencies() (folders []string) {
	own := filepath.Join(p.root, "node_modules")
	for folder, below := p.root, ""; folder != below; folder, below = filepath.Dir(folder), folder {
		if path, err := filepath.EvalSymlinks(filepath.Join(folder, "node_modules")); err == nil && path != own && p.reaches(own) {
			folders = append(folders, path)
		}
	}
	return folders
}

// NotCounted returns the patterns that match no script which was counted or skipped.
func NotCounted(root string, patterns pattern.Set, counts branch.Counts) pattern.Set {
	p := project{root: root}
	dropMatches := func(name string) {
		if !patterns.Empty() && filepath.Ext(name) != ".go" {
			patterns = patterns.Without(p.subject(p.path(name)))
		}
	}
	for _, file := range counts.Files {
		dropMatches(file.Name)
	}
	for _, file := range counts.Skipped {
		dropMatches(file.Name)
	}
	return patterns
}

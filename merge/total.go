package merge

import "github.com/branchd/branchd/branch"

// A Total adds up the counts of one window's processes as they end, in the memory of
// one. The zero Total is empty. It is not safe for concurrent use.
type Total struct {
	files   fileSet
	skipped list[branch.SkippedFile]
	notes   list[branch.Note]
}

// Add adds the counts of one process by the rules of [Join], and takes ownership of them.
func (t *Total) Add(c branch.Counts) {
	t.notes.add(c.Notes...)
	t.skipped.add(c.Skipped...)
	for _, f := range c.Files {
		t.files.add(version{name: f.Name, hash: f.Hash, build: f.Build.Key, path: f.Path}, f, longer)
	}
}

// Counts returns the total, which shares memory with t. A file that was built under
// several paths comes once for each, so that [Join] can match the samples of all.
func (t *Total) Counts() branch.Counts {
	return branch.Counts{Files: t.files.sorted(), Skipped: t.skipped.items, Notes: t.notes.items}
}

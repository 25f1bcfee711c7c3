package merge

import (
	"cmp"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
)

// A version is the identity under which counts add up.
type version struct {
	name, hash, build string
	// path is set only by Total, which must hand Join every path that a file goes by.
	path string
}

func versionOf(f *branch.File) version {
	return version{name: f.Name, hash: f.Hash, build: f.Build.Key}
}

// A fileSet adds up files. The zero set is empty.
type fileSet struct {
	byKey map[version]*branch.File
	order []*branch.File
}

// The watched time of processes that share a window, and of separate windows.
func longer(a, b time.Duration) time.Duration     { return max(a, b) }
func successive(a, b time.Duration) time.Duration { return a + b }

// add takes ownership of f.
func (s *fileSet) add(key version, f branch.File, watched func(a, b time.Duration) time.Duration) {
	total := s.byKey[key]
	if total == nil {
		if s.byKey == nil {
			s.byKey = map[version]*branch.File{}
		}
		s.byKey[key] = &f
		s.order = append(s.order, &f)
		return
	}
	total.Path, total.Identity = cmp.Or(total.Path, f.Path), cmp.Or(total.Identity, f.Identity)
	total.Watched = watched(total.Watched, f.Watched)
	addFile(total, &f)
}

func (s *fileSet) sorted() []branch.File {
	var files []branch.File
	for _, f := range s.order {
		files = append(files, *f)
	}
	slices.SortStableFunc(files, compareFiles)
	return files
}

func compareFiles(a, b branch.File) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Hash, b.Hash), cmp.Compare(a.Build.Key, b.Build.Key))
}

// versionNotes says which of the sorted files come with more than one hash.
func versionNotes(files []branch.File) branch.Notes {
	var names list[string]
	for i := 1; i < len(files); i++ {
		// A header is in each binary that includes it, which is worth no note.
		if a, b := &files[i-1], &files[i]; a.Name == b.Name && (a.Hash != b.Hash || a.Build.Path == b.Build.Path) {
			names.add(files[i].Name)
		}
	}
	switch n := len(names.items); n {
	case 0:
		return nil
	case 1:
		return branch.Notes{branch.SeveralVersions.Notef("%s comes in several versions, whose counts are kept apart", names.items[0])}
	default:
		return branch.Notes{branch.SeveralVersions.Notef("%d files, such as %s, come in several versions, whose counts are kept apart", n, names.items[0])}
	}
}

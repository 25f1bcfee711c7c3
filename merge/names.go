package merge

import (
	"cmp"
	"maps"
	"slices"

	"github.com/branchd/branchd/branch"
)

// A script's Name is its path from the project that a command ran in. So in the profiles of a
// monorepo one name can stand for several files, and one file go by several names.

// A source is one file of a sum, in all its versions.
type source struct {
	// key stands for it in the sum until the sum is given out. name and path are the first that it had.
	key, name, path string
	identity        string
}

// A sourceSet tells which files of different profiles are the same. The zero set is empty.
type sourceSet struct {
	byIdentity, byKey map[string]*source
	byName            map[string][]*source
	// mixed says that names have failed to tell files apart, or to show them the same.
	mixed bool
}

// rekey gives each of a profile's files the key of its source for a name.
func (s *sourceSet) rekey(p *branch.Profile) {
	// Two copies of a package in one process are two files.
	names := map[string]string{}
	copied := map[string]bool{}
	for _, f := range p.Files {
		if earlier, known := names[f.Identity]; known && earlier != f.Name {
			copied[f.Identity] = true
		}
		names[f.Identity] = f.Name
	}
	keys := map[string]string{}
	for i := range p.Files {
		f := &p.Files[i]
		if copied[f.Identity] {
			f.Identity = ""
		}
		if key := s.find(f).key; key != f.Name {
			keys[f.Name] = key
		}
	}
	rename(p, keys)
}

func (s *sourceSet) find(f *branch.File) *source {
	if s.byKey == nil {
		s.byIdentity, s.byKey, s.byName = map[string]*source{}, map[string]*source{}, map[string][]*source{}
	}
	if known := s.byIdentity[f.Identity]; known != nil {
		s.mixed = s.mixed || known.name != f.Name
		return known
	}
	// Without an identity, as in a profile from before there were any, the name must do.
	namesakes := s.byName[f.Name]
	fitting := slices.DeleteFunc(slices.Clone(namesakes), func(other *source) bool { return f.Identity != "" && other.identity != "" })
	var found *source
	if len(fitting) > 0 {
		found = fitting[max(slices.IndexFunc(fitting, func(other *source) bool { return other.path == f.Path }), 0)]
	} else {
		found = &source{key: f.Name, name: f.Name, path: f.Path}
		if len(namesakes) > 0 {
			found.key, s.mixed = "\x00"+f.Identity, true
		}
		s.byKey[found.key], s.byName[f.Name] = found, append(namesakes, found)
	}
	if f.Identity != "" {
		found.identity, s.byIdentity[f.Identity] = f.Identity, found
	}
	return found
}

// name turns the keys in a sum into names: the identities, if the names would mislead.
func (s *sourceSet) name(p *branch.Profile) {
	if !s.mixed {
		return
	}
	names := map[string]string{}
	for key, source := range s.byKey {
		names[key] = cmp.Or(source.identity, source.name)
	}
	rename(p, names)
	slices.SortStableFunc(p.Files, compareFiles)
}

// rename changes the names of files in p.Files, and in copies of all else that holds them.
func rename(p *branch.Profile, names map[string]string) {
	if len(names) == 0 {
		return
	}
	change := func(name *string) { *name = cmp.Or(names[*name], *name) }
	for i := range p.Files {
		change(&p.Files[i].Name)
	}
	p.Skipped = slices.Clone(p.Skipped)
	for i := range p.Skipped {
		change(&p.Skipped[i].Name)
	}
	p.Enclosing = maps.Clone(p.Enclosing)
	for frame, steps := range p.Enclosing {
		steps = slices.Clone(steps)
		for i := range steps {
			change(&steps[i].File)
		}
		p.Enclosing[frame] = steps
	}
}

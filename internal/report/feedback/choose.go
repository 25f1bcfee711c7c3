package feedback

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
)

// A build is one executable or library, wherever it was mapped and under whatever names.
type build struct {
	// key is the build id. Without one, it is the content's SHA-256 for counts, and the path for branch records.
	key     string
	buildID string
	paths   []string
	// files have its counts. If there are none, it has branch records.
	files []*branch.File
	// branches is how many were counted or recorded.
	branches uint64
	// base is the ELF address of the page on which its code begins, as far as records show.
	base object.Address
	// namesakes are the other builds that have one of its names.
	namesakes []*build
}

// keyOf is empty for code that lies in no file.
func keyOf(m *branch.Mapping) string {
	if m == nil {
		return ""
	}
	return cmp.Or(m.BuildID, m.File)
}

func (b *build) String() string {
	if b.buildID == "" {
		return fmt.Sprintf("%q", b.paths[0])
	}
	return fmt.Sprintf("%q (build id %s)", b.paths[0], b.buildID)
}

func (b *build) hasName(name string) bool {
	return slices.ContainsFunc(b.paths, func(file string) bool { return file == name || path.Base(file) == name })
}

// notes say what has been written, and what has not.
func (b *build) notes(source string) []string {
	notes := []string{fmt.Sprintf("wrote the %s of %v", source, b)}
	if b.buildID == "" && len(b.files) == 0 {
		notes = append(notes, "it has no build id, so its records cannot be told from those of another build: link it with -Wl,--build-id")
	}
	if len(b.namesakes) > 0 {
		notes = append(notes, "left out other builds of it: "+list(b.namesakes))
	}
	return notes
}

// buildsIn lists the files that have counts or records, the busiest first.
func buildsIn(p *branch.Profile) []*build {
	byKey := map[string]*build{}
	find := func(key, buildID, path string) *build {
		if byKey[key] == nil {
			byKey[key] = &build{key: key, buildID: buildID, base: ^object.Address(0)}
		}
		b := byKey[key]
		if !slices.Contains(b.paths, path) {
			b.paths = append(b.paths, path)
		}
		return b
	}
	for _, r := range p.Samples.Branches.Ranges {
		if m := r.To.Location.Mapping; keyOf(m) != "" {
			b := find(keyOf(m), m.BuildID, m.File)
			// The loader maps a segment from the page on which it begins.
			if b.base = min(b.base, object.Address(r.To.Address-(r.To.Location.Address-m.Start))); !r.FallThrough {
				b.branches += r.Count
			}
		}
	}
	for i := range p.Files {
		if file := &p.Files[i]; file.Binary != nil {
			if n := branchesIn(file); n > 0 {
				b := find(file.Build.Key, file.Build.ID, file.Build.Path)
				b.files, b.branches = append(b.files, file), b.branches+n
			}
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b *build) int {
		return cmp.Or(cmp.Compare(b.branches, a.branches), cmp.Compare(a.key, b.key))
	})
}

func branchesIn(file *branch.File) (n uint64) {
	for _, f := range file.Functions {
		n += f.Calls
		for _, d := range f.Decisions {
			for _, outcome := range d.Outcomes {
				n += outcome.Count
			}
		}
	}
	return n
}

func choose(p *branch.Profile, name string) (*build, error) {
	builds := buildsIn(p)
	if len(builds) == 0 {
		return nil, errors.New("the profile has no branch records, and no counts of machine code: attach with --exact to a process under load, or import a `perf record -b` file along with its binaries")
	}
	chosen, err := chooseFrom(builds, name)
	if err != nil {
		return nil, err
	}
	chosen.namesakes = slices.DeleteFunc(builds, func(b *build) bool {
		return b == chosen || !slices.ContainsFunc(chosen.paths, func(file string) bool { return b.hasName(path.Base(file)) })
	})
	return chosen, nil
}

func chooseFrom(builds []*build, name string) (*build, error) {
	if name == "" {
		return builds[0], nil
	}
	matching := func(test func(*build) bool) []*build {
		return slices.DeleteFunc(slices.Clone(builds), func(b *build) bool { return !test(b) })
	}
	given, err := openCopy(name)
	if errors.Is(err, errNoCode) {
		return nil, fmt.Errorf("%q has no code, like a debug file: give the binary as it was linked", name)
	} else if err == nil {
		defer given.close()
		if same := matching(given.is); len(same) > 0 {
			return same[0], nil
		}
		if given.headers.BuildID() == "" && len(matching(func(b *build) bool { return b.buildID == "" })) > 0 {
			return nil, fmt.Errorf("the profile is of another build, or %q was stripped or changed: it has %s. Without a build id only the very same file will do, so link with -Wl,--build-id", name, list(builds))
		}
		if namesakes := matching(func(b *build) bool { return b.hasName(path.Base(name)) }); len(namesakes) > 0 {
			return nil, fmt.Errorf("the profile is of another build: %v is not %s. Give the very file that ran, or profile this one", given, list(namesakes))
		}
		return nil, fmt.Errorf("the profile has nothing of %v: it has %s", given, list(builds))
	}
	named := matching(func(b *build) bool { return b.buildID == strings.ToLower(name) || b.hasName(name) })
	switch len(named) {
	case 0:
		return nil, fmt.Errorf("%q is no binary here, and the profile has no counts or branch records of that name: choose from %s", name, list(builds))
	case 1:
		return named[0], nil
	}
	return nil, fmt.Errorf("%q names several binaries: give the whole path or the build id of one of %s", name, list(named))
}

func list(builds []*build) string {
	const most = 8
	var names []string
	for _, b := range builds[:min(len(builds), most)] {
		names = append(names, b.String())
	}
	if len(builds) > most {
		names = append(names, fmt.Sprintf("and %d more", len(builds)-most))
	}
	return strings.Join(names, ", ")
}

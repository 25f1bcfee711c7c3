package autofdo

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
	"github.com/branchd/branchd/internal/regular"
)

// A build is one executable or library, wherever it was mapped and under whatever names.
type build struct {
	key     string
	buildID string
	paths   []string
	records uint64
	// base is the ELF address from which the text's addresses count.
	base uint64
}

// keyOf is empty for code that lies in no file.
func keyOf(at branch.Instruction) string {
	if m := at.Location.Mapping; m != nil {
		return cmp.Or(m.BuildID, m.File)
	}
	return ""
}

func (b *build) holds(at branch.Instruction) bool { return keyOf(at) == b.key }

func (b *build) String() string {
	if b.buildID == "" {
		return fmt.Sprintf("%q", b.paths[0])
	}
	return fmt.Sprintf("%q (build id %s)", b.paths[0], b.buildID)
}

// buildsIn lists the files that have records, those with most first.
func buildsIn(p *branch.Profile) []*build {
	byKey := map[string]*build{}
	for _, r := range p.Samples.Branches.Ranges {
		key, m := keyOf(r.To), r.To.Location.Mapping
		if key == "" {
			continue
		}
		// The loader maps a segment from the page on which it begins.
		start := r.To.Address - (r.To.Location.Address - m.Start)
		b := byKey[key]
		if b == nil {
			b = &build{key: key, buildID: m.BuildID, base: start}
			byKey[key] = b
		}
		if !slices.Contains(b.paths, m.File) {
			b.paths = append(b.paths, m.File)
		}
		b.base = min(b.base, start)
		if !r.FallThrough {
			b.records += r.Count
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b *build) int {
		return cmp.Or(cmp.Compare(b.records, a.records), cmp.Compare(a.key, b.key))
	})
}

func choose(p *branch.Profile, name string) (*build, error) {
	builds := buildsIn(p)
	if len(builds) == 0 {
		return nil, errors.New("the profile has no branch records, which autofdo is made of: attach on a machine with LBR or BRS, or import a `perf record -b` file along with its binaries")
	}
	if name == "" {
		return builds[0], nil
	}
	id, base := inspect(name)
	if i := slices.IndexFunc(builds, func(b *build) bool { return id != "" && b.buildID == id }); i >= 0 {
		builds[i].base = base
		return builds[i], nil
	}
	named := slices.DeleteFunc(slices.Clone(builds), func(b *build) bool {
		return b.buildID != name && !slices.ContainsFunc(b.paths, func(file string) bool { return file == name || path.Base(file) == name })
	})
	switch len(named) {
	case 0:
		return nil, fmt.Errorf("the profile has no branch records in %q: choose from %s", name, list(builds))
	case 1:
		return named[0], nil
	}
	return nil, fmt.Errorf("%q names several binaries: give the whole path or the build id of one of %s", name, list(named))
}

// inspect gives the build id and the base of the binary at a path, if there is one.
// Its headers know the base even if no record fell in its first executable mapping.
func inspect(name string) (buildID string, base uint64) {
	file, err := regular.Open(name)
	if err != nil {
		return "", 0
	}
	defer file.Close()
	headers, err := object.OpenFile(file)
	if err != nil {
		return "", 0
	}
	start, hasCode := headers.FirstCode()
	if !hasCode {
		return "", 0
	}
	const page = 0x1000 // llvm-profgen's, on any machine
	return headers.BuildID(), uint64(start) &^ (page - 1)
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

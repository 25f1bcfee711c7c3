package stacks

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/process"
)

// addStandIns tells apart the functions of a file's places that have no names.
func addStandIns(f *file) {
	var unnamed []*place
	var offsets []process.FileOffset
	for _, p := range f.places {
		if len(p.frames) == 0 {
			unnamed, offsets = append(unnamed, p), append(offsets, p.mapping.OffsetOf(p.address))
		}
	}
	for i, start := range f.symbols.FunctionStarts(offsets) {
		if start != 0 {
			unnamed[i].frames = []symbol.Frame{{Frame: branch.StandIn(f.path, uint64(start))}}
		}
	}
}

// A build is a file by its base name and its build id.
type build struct{ name, id string }

// strippedBuilds gives the files in whose unnamed functions 1% of the samples fell, by falling
// share. Nearly every stack passes through one of libc's, which is worth no note.
func strippedBuilds(stacks []branch.Stack) []build {
	var total uint64
	counts := map[build]uint64{}
	for _, stack := range stacks {
		total += stack.Count
		if len(stack.Locations) == 0 {
			continue
		}
		if leaf := stack.Locations[0]; leaf.Mapping != nil && len(leaf.Frames) > 0 && leaf.Unnamed() {
			counts[build{path.Base(leaf.Mapping.File), leaf.Mapping.BuildID}] += stack.Count
		}
	}
	maps.DeleteFunc(counts, func(_ build, count uint64) bool { return count*100 < total })
	return slices.SortedFunc(maps.Keys(counts), func(a, b build) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a.name, b.name), cmp.Compare(a.id, b.id))
	})
}

// strippedNotes say how to get names. folder is that of --symfs, or nil.
func strippedNotes(stacks []branch.Stack, folder *symfs.Folder) (notes branch.Notes) {
	const mostNamed = 3
	builds := strippedBuilds(stacks)
	var names []string
	for _, b := range builds[:min(len(builds), mostNamed)] {
		if names = append(names, strconv.Quote(b.name)); folder != nil {
			notes.Add(b.notFoundIn(folder))
		}
	}
	if folder != nil || len(builds) == 0 {
		return notes
	}
	slices.Sort(names) // so that the notes of many windows are one
	which := strings.Join(slices.Compact(names), ", ")
	if len(builds) > mostNamed {
		which += " and others"
	}
	return branch.Notes{branch.Stripped.Notef("functions show by address where symbols were stripped, in %s", which).
		Fix("install the debug symbols, set DEBUGINFOD_URLS, or give --symfs a folder with unstripped copies")}
}

func (b build) notFoundIn(folder *symfs.Folder) branch.Note {
	note := branch.Stripped.Notef("functions of %q show by address, as --symfs has no symbols for its build", b.name)
	if b.id == "" {
		return note.Fix("it has no build id, so put an unstripped copy of that name at the top there and record again, or link with -Wl,--build-id")
	}
	where := "anywhere there"
	if _, cut := folder.Index(); cut {
		where = fmt.Sprintf("at the top there, as only %d files are searched", symfs.MaxIndexed)
	}
	return note.Fix(fmt.Sprintf("put an unstripped copy or debug file with build id %s %s", b.id, where))
}

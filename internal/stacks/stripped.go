package stacks

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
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

// strippedNote names the files in whose unnamed functions 1% of the samples fell. Nearly
// every stack passes through one of libc's, which is worth no note.
func strippedNote(stacks []branch.Stack) branch.Notes {
	var total uint64
	counts := map[string]uint64{}
	for _, stack := range stacks {
		total += stack.Count
		if len(stack.Locations) == 0 {
			continue
		}
		if leaf := stack.Locations[0]; leaf.Mapping != nil && len(leaf.Frames) > 0 && leaf.Unnamed() {
			counts[path.Base(leaf.Mapping.File)] += stack.Count
		}
	}
	maps.DeleteFunc(counts, func(_ string, count uint64) bool { return count*100 < total })
	if len(counts) == 0 {
		return nil
	}
	const mostNamed = 3
	files := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	files = files[:min(len(files), mostNamed)]
	slices.Sort(files) // so that the notes of many windows are one
	for i, name := range files {
		files[i] = fmt.Sprintf("%q", name)
	}
	which := strings.Join(files, ", ")
	if len(counts) > mostNamed {
		which += " and others"
	}
	return branch.Notes{branch.Stripped.Notef("functions show by address where symbols were stripped, in %s", which).
		Fix("install the debug symbols, set DEBUGINFOD_URLS, or give --symfs a folder with unstripped copies")}
}

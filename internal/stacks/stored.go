package stacks

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/process"
)

// NameStored names the unnamed code of a profile that was stored, from the files in a folder that
// have its build ids. It changes the locations, which p must share with no other profile.
func NameStored(p *branch.Profile, folder *symfs.Folder) {
	byID := map[string][]*branch.Location{}
	seen := map[*branch.Location]bool{}
	p.Samples.EachLocation(func(l *branch.Location) {
		if !seen[l] && l.Unnamed() && l.Mapping != nil && l.Mapping.BuildID != "" {
			seen[l], byID[l.Mapping.BuildID] = true, append(byID[l.Mapping.BuildID], l)
		}
	})
	p.Notes = slices.DeleteFunc(p.Notes, func(n branch.Note) bool { return n.Code == branch.Stripped })
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		path := byID[id][0].Mapping.File
		handle, symbols := openBuild(folder, path, id)
		if handle == nil {
			continue
		}
		outdated := missingNote(path, "").Cause
		p.Notes = slices.DeleteFunc(p.Notes, func(n branch.Note) bool { return strings.HasPrefix(n.Cause, outdated) })
		if err := nameLocations(byID[id], symbols, &symbol.DebugSearch{Path: path, Open: symfs.Open, Symfs: folder}); err != nil {
			p.Notes.Add(missingNote(path, err))
		}
		handle.Close()
	}
	p.Notes.Add(strippedNotes(p.Samples.Stacks, folder)...)
}

// openBuild opens a file with a build id. One with code is better than a debug file, as it says where offsets are loaded.
func openBuild(folder *symfs.Folder, path, id string) (handle *os.File, symbols *symbol.File) {
	byID, _ := folder.Index()
	for _, candidate := range slices.Concat(folder.Places(path), byID[id], []string{path}) {
		file, err := symfs.Open(candidate)
		if err != nil {
			continue
		}
		var parsed *symbol.File
		if info, err := file.Stat(); err == nil {
			parsed, _ = symbol.Open(file, info.Size()) // else it is not that build
		}
		if parsed == nil || parsed.BuildID() != id {
			file.Close()
			continue
		}
		if handle != nil {
			handle.Close()
		}
		handle, symbols = file, parsed
		if _, hasCode := parsed.FirstCode(); hasCode {
			break
		}
	}
	return handle, symbols
}

func nameLocations(locations []*branch.Location, symbols *symbol.File, search *symbol.DebugSearch) error {
	var placed []*branch.Location
	var addresses []object.Address
	for _, l := range locations {
		if address, ok := addressIn(symbols.File, l); ok {
			placed, addresses = append(placed, l), append(addresses, address)
		}
	}
	resolved, err := symbols.ResolveAddresses(addresses, search)
	for i, frames := range resolved {
		if len(frames) > 0 {
			placed[i].Frames = nil
		}
		for _, frame := range frames {
			placed[i].Frames = append(placed[i].Frames, frame.Frame)
		}
	}
	return err
}

// addressIn gives a location's ELF address. A debug file has lost its segments' offsets, so
// it can place only a mapping that is all of one.
func addressIn(f *object.File, l *branch.Location) (address object.Address, ok bool) {
	m := l.Mapping
	if _, hasCode := f.FirstCode(); hasCode {
		return f.AddressOf(process.FileOffset(l.Address - m.Start + m.Offset))
	}
	alike := 0
	for _, s := range f.Segments {
		if start, limit := pagesOf(s); isCode(s) && limit-start == m.Limit-m.Start {
			address, alike = object.Address(start+l.Address-m.Start), alike+1
		}
	}
	return address, alike == 1
}

package stacks

import (
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks/jit"
)

// shares are a stream's entries in a library, so that a file is read once for all the
// windows of all the processes that map it.
type shares struct {
	library  *symbol.Library
	byObject map[*object]*symbol.Shared // nil for a file that cannot be shared
}

func (s *shares) of(o *object) *symbol.Shared {
	shared, tried := s.byObject[o]
	if !tried && o.file != nil {
		var debug *symbol.DebugSearch
		if o.root != nil {
			debug = &symbol.DebugSearch{Path: o.path, Open: o.root.Open}
		}
		shared, _ = s.library.Share(o.file, debug) // the object's own reading will tell why not
		s.byObject[o] = shared
	}
	return shared
}

// release lets go of the files that have been closed.
func (s *shares) release() {
	for o, shared := range s.byObject {
		if o.file == nil {
			delete(s.byObject, o)
			if shared != nil {
				shared.Release()
			}
		}
	}
}

// lendBytecodeSizes spares each process a search of V8's symbols.
func (s *shares) lendBytecodeSizes(g *generated) {
	m := g.space.find(g.names.V8Address())
	if m == nil || m.object == nil || m.object.bytecodeSizes != nil {
		return
	}
	if shared := s.of(m.object); shared != nil {
		m.object.bytecodeSizes = append([]byte{}, shared.Variable(jit.BytecodeSizesSymbol)...)
	}
}

// resolveAll names the new places, keeps the files open, and returns notes on what it could not name.
func (s *shares) resolveAll(all *objects) branch.Notes {
	for _, o := range append(all.files(), all.vdso) {
		if o.code != nil {
			o.code.Close() // which adds the entries of functions to the places
		}
		o.code, o.lookedInto = nil, false
		if len(o.places) > 0 {
			s.resolve(all, o)
		}
		all.resolve(o) // whatever is left
	}
	slices.SortFunc(all.notes, func(a, b branch.Note) int { return strings.Compare(a.Cause, b.Cause) })
	notes := slices.Compact(all.notes)
	all.notes = nil
	return notes[:min(len(notes), maxNotes)]
}

func (s *shares) resolve(all *objects, o *object) {
	all.read(o, func(file *symbol.File) {
		defer file.Trim()
		shared := s.of(o)
		if shared == nil || o.overwritten() {
			return
		}
		offsets := make([]process.FileOffset, len(o.places))
		for i, p := range o.places {
			offsets[i] = p.mapping.OffsetOf(p.address)
		}
		frames, err := shared.Resolve(offsets)
		for i, p := range o.places {
			p.frames, p.mapping.exported.BuildID = frames[i], file.BuildID()
		}
		if o.places = nil; err != nil {
			all.notes = append(all.notes, branch.NamesMissing.Notef("names or lines are missing for %q: %v", o.path, err))
		}
	})
}

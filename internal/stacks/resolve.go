package stacks

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
)

const (
	// maxCached is how many files keep a cache of their tables at once.
	maxCached = 4
	// maxNotes bounds the notes about single files.
	maxNotes = 5
	// maxTime bounds the reading of all files in a window, as a target can map many.
	maxTime = time.Minute
)

// read calls use with a file's tables, or says why they cannot be had.
func (c *files) read(f *file, use func(*symbol.File)) error {
	if c.elapsed > maxTime {
		return fmt.Errorf("reading symbols has taken over %v", maxTime)
	}
	defer func(start time.Time) { c.elapsed += time.Since(start) }(time.Now())
	if !f.parsed {
		f.parsed = true
		c.parse(f)
	}
	if f.symbols == nil {
		return f.err
	}
	if !slices.Contains(c.cached, f) && f.symbols.IsGo() {
		if c.cached = append(c.cached, f); len(c.cached) > maxCached {
			if oldest := c.cached[0]; oldest.symbols != nil {
				oldest.symbols.Trim()
			}
			c.cached = slices.Delete(c.cached, 0, 1)
		}
	}
	use(f.symbols)
	return nil
}

func (c *files) parse(f *file) {
	if f.openLate != nil {
		c.hold(f, f.openLate)
	}
	switch {
	case f == c.vdso:
		var image *bytes.Reader
		if image, f.err = readVDSO(); f.err == nil {
			f.content = image
			f.symbols, f.err = symbol.Open(image, image.Size())
		}
	case f.handle != nil:
		f.content = f.handle
		f.symbols, f.err = symbol.Open(f.handle, f.opened.Size())
	}
}

// resolve names the places that were sampled in a file.
func (c *files) resolve(f *file) {
	if len(f.places) == 0 {
		return
	}
	var err error
	unread := c.read(f, func(*symbol.File) { err = c.name(f) })
	switch err = cmp.Or(unread, err); {
	case f == c.vdso:
		// Most of its code is in functions that have no symbol.
		for _, p := range f.places {
			if len(p.frames) == 0 {
				p.frames = []symbol.Frame{{Frame: branch.Frame{Function: vdsoName}}}
			}
		}
	case err != nil && !errors.Is(err, object.ErrNotELF):
		c.notes = append(c.notes, missingNote(f.path, err))
	}
	f.places = nil
}

func missingNote(path string, cause any) branch.Note {
	return branch.NamesMissing.Notef("names or lines are missing for %q: %v", path, cause)
}

func (c *files) name(f *file) error {
	defer f.symbols.Trim()
	if f.overwritten() {
		return errors.New("it was overwritten after it was sampled")
	}
	offsets := make([]process.FileOffset, len(f.places))
	for i, p := range f.places {
		offsets[i] = p.mapping.OffsetOf(p.address)
	}
	frames, err := c.framesAt(f, offsets)
	for i, p := range f.places {
		p.frames, p.mapping.exported.BuildID = frames[i], f.symbols.BuildID()
	}
	if f != c.vdso {
		addStandIns(f)
	}
	return err
}

// resolveAll names the window's places, and returns notes on what it could not.
func (c *files) resolveAll() branch.Notes {
	if !c.continuous {
		c.awaitDownloads()
	}
	for _, f := range c.all() {
		c.resolve(f)
	}
	for _, l := range c.located {
		// Wrappers stay, unlike in a stack: the instruction is in one, whoever called it.
		l.location, l.place = *l.place.bare(c.hooks), place{}
	}
	slices.SortFunc(c.notes, func(a, b branch.Note) int { return strings.Compare(a.Cause, b.Cause) })
	notes := slices.Compact(c.notes)
	if more := len(notes) - maxNotes; more > 0 {
		notes = append(notes[:maxNotes], branch.NamesMissing.Notef("names or lines are missing for %d more files", more))
	}
	c.located, c.notes, c.elapsed = nil, nil, 0
	return notes
}

// A located is the location of a jump, which waits for its frames.
type located struct {
	place    place
	location branch.Location
}

func (c *files) locate(m *Mapping, address process.Address) *branch.Location {
	l := &located{place: place{placeKey: placeKey{mapping: m, address: address}}}
	if m != nil && m.file != nil {
		m.file.places = append(m.file.places, &l.place)
	}
	c.located = append(c.located, l)
	return &l.location
}

func (c *files) isGo(f *file) (is bool) {
	_ = c.read(f, func(symbols *symbol.File) { is = symbols.IsGo() })
	return is
}

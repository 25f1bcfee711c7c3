package stacks

import (
	"io"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks/lbr"
)

// A codeSpace shows a process's memory to the tally of branch records, for one sample.
type codeSpace struct {
	tracker *tracker
	space   *space
	last    span // most addresses are in the same one as the address before
}

func (c *codeSpace) Find(address process.Address) (*lbr.File, process.FileOffset) {
	if address < c.last.start || address >= c.last.limit {
		i := c.space.after(address)
		if i == len(c.space.mappings) || c.space.mappings[i].start > address {
			return nil, 0
		}
		c.last = c.space.mappings[i]
	}
	m := c.last.mapping
	if m.object == nil {
		return nil, 0
	}
	if !m.object.lookedInto {
		c.tracker.lookInto(m)
	}
	return m.object.code, m.OffsetOf(address)
}

func (c *codeSpace) Place(address process.Address) *branch.Location {
	return c.tracker.locate(c.space.find(address), address)
}

// lookInto gives the tally a mapping's file, if that can be read.
func (t *tracker) lookInto(m *mapping) {
	o := m.object
	o.lookedInto = true
	t.objects.read(o, func(file *symbol.File) {
		var content io.ReaderAt = o.file
		if o == t.objects.vdso {
			content = t.objects.vdsoImage
		}
		o.code = t.tally.Open(content, file, func(offset process.FileOffset) *branch.Location {
			return t.locate(m, m.Start+process.Address(offset-m.Offset))
		})
	})
	if o.code == nil {
		t.locate(m, m.Start) // so that a note says what is wrong with the file
	}
}

// closeCode ends the counting of an object's branches, which adds the entries of
// functions to its places. Its jumps are joined to their decisions now, as a test binary
// is gone by the end of a run, and a process may be by the end of a window.
func (o *object) closeCode() {
	if o.code == nil {
		return
	}
	observed := o.code.Close()
	if o.code = nil; o.symbols.IsGo() && !o.overwritten() {
		golang.JoinJumps(o.file, observed)
	}
}

// A located is a location that waits for its frames.
type located struct {
	place    place
	location branch.Location
}

func (t *tracker) locate(m *mapping, address process.Address) *branch.Location {
	l := &located{place: place{placeKey: placeKey{mapping: m, address: address}}}
	if m != nil && m.object != nil {
		m.object.places = append(m.object.places, &l.place)
	}
	t.located = append(t.located, l)
	return &l.location
}

// fill keeps wrappers, unlike a stack: the instruction is in one, whoever called it.
func (l *located) fill() {
	l.location = *l.place.bare()
	l.place = place{}
}

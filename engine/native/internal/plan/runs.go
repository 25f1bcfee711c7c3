package plan

import (
	"sort"

	"github.com/branchd/branchd/engine/native/internal/code"
)

// A Map says where a thread goes when it is moved into the copy or out of it. Its runs are in the order of their starts.
type Map []Run

// A Run maps the places from its From up to that of the next. Those in a copy count from its start.
// The hooks in the process read it as struct run.
type Run struct {
	From, To code.Offset
	// Info is the Node times 8, plus the Kind.
	Info uint32
}

// A Place is where a run leads.
type Place struct {
	At   code.Offset
	Kind RunKind
	// Node is that of the [Graph] to which a thread there comes next.
	Node int32
}

// A RunKind says what a thread in a run is doing.
type RunKind uint8

const (
	// Alike is the same code on both sides, so distances are kept.
	Alike RunKind = iota
	// Counting is at a lone increment, on its way to To. Whoever moves it must make that count.
	Counting
	// Entering, in the copy, has come from the pad at To and counted nothing. In the original it
	// is at the start of a function, and may be yet to pass the pad that counts its entry.
	Entering
	// Busy cannot be moved.
	Busy
	// Saving is at an increment that keeps the flags. Only the hooks move it, and finish that for it.
	Saving
	// Nowhere has no other side.
	Nowhere
)

// Index finds the run that holds a place, or gives -1.
func (m Map) Index(at code.Offset) int {
	return sort.Search(len(m), func(i int) bool { return m[i].From > at }) - 1
}

// Find maps a place.
func (m Map) Find(at code.Offset) Place {
	if i := m.Index(at); i >= 0 {
		return m[i].Place(at)
	}
	return Place{Kind: Nowhere}
}

// Place maps a place that the run holds.
func (r Run) Place(at code.Offset) Place {
	p := Place{r.To, RunKind(r.Info & 7), int32(r.Info >> 3)}
	if p.Kind == Alike {
		p.At += at - r.From
	}
	return p
}

func (m *Map) add(from code.Offset, to Place) {
	last := len(*m) - 1
	if last >= 0 && (*m)[last].From == from {
		*m, last = (*m)[:last], last-1
	}
	if last < 0 || (*m)[last].Place(from) != to {
		*m = append(*m, Run{from, to.At, uint32(to.Node)<<3 | uint32(to.Kind)})
	}
}

// Package plan lays out a copy of a program's functions that counts, and the jumps that lead
// into it. It knows no process, and changes nothing.
//
// Every call still runs at its own address: the copy jumps back to it. So no return address
// ever points into the copy, and unwinders see the stacks that they always saw. Wherever
// control comes back into a function, a pad leads on into the copy. A pad is a jump that
// overwrites the original code. It covers no place that anything else leads to, and all that
// it needs lies in its own page, so each page may be patched or restored alone.
//
// Each conditional jump has a counter on both ways out, and each function one at its entry.
// They lie at fixed distances from the thread's GS base.
package plan

import (
	"cmp"
	"slices"
	"sort"

	"github.com/branchd/branchd/engine/native/internal/code"
)

// A Plan is for one file, and holds wherever its copy is put.
type Plan struct {
	*code.Program
	pads []pad
	// countsCalls says, by function, whether its entries all pass its counter.
	countsCalls []bool
}

// New plans the functions that are not left out, and leaves out those that have no room for a pad.
func New(p *code.Program) *Plan {
	for {
		if pl := newPlanner(p); pl.run() {
			return &Plan{p, pl.pads, pl.countsCalls}
		}
	}
}

// A Function says what its counters are. Counted ones have one for their entries, and then
// one for taken and one for not taken for each of Jumps. The next function's follow.
type Function struct {
	code.Span
	LeftOut      string
	CallsUnknown bool
	// Jumps are the conditional ones. For a function that is left out, only their number is kept.
	Jumps     []code.Offset
	Uncounted int
}

// Counters is how many it has.
func (f Function) Counters() int {
	if f.LeftOut != "" {
		return 0
	}
	return 1 + 2*len(f.Jumps)
}

// A Patch changes bytes within one page.
type Patch struct {
	At       code.Offset
	Old, New []byte
}

// A Copy is a plan that has been given its place.
type Copy struct {
	// At is where Bytes go, as an offset from the original code.
	At    code.Offset
	Bytes []byte
	// Pads has the patches that lead into it, in order: pads, and calls that go straight to the copy.
	Pads []Patch
	// Outward maps places in the copy to the original, and Inward the other way.
	Outward, Inward Map
}

// A Map is runs in the order of their starts.
type Map []Run

// A Run maps the places from its From up to that of the next. Those in a copy count from its start.
type Run struct {
	From, To code.Offset
	Kind     RunKind
}

// A RunKind says what a thread in a run is doing.
type RunKind uint32

const (
	// Alike is the same code on both sides, so distances are kept.
	Alike RunKind = iota
	// Counting is on its way to To, and has a count to make. Moving it loses that count.
	Counting
	// Saving is counting too, and has changed registers meanwhile. It cannot be moved.
	Saving
	// Nowhere has no other side.
	Nowhere
)

// Find maps a place.
func (m Map) Find(at code.Offset) (code.Offset, RunKind) {
	i := sort.Search(len(m), func(i int) bool { return m[i].From > at }) - 1
	switch {
	case i < 0:
		return 0, Nowhere
	case m[i].Kind == Alike:
		return m[i].To + at - m[i].From, Alike
	}
	return m[i].To, m[i].Kind
}

func (m *Map) add(run Run) {
	if last := len(*m) - 1; last >= 0 && (*m)[last].From == run.From {
		*m = (*m)[:last]
	}
	if to, kind := (*m)[max(len(*m)-1, 0):].Find(run.From); to != run.To || kind != run.Kind {
		*m = append(*m, run)
	}
}

func sortPatches(patches []Patch) {
	slices.SortFunc(patches, func(a, b Patch) int { return cmp.Compare(a.At, b.At) })
}

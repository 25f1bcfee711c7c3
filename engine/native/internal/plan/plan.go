// Package plan lays out a copy of a program's functions that counts, and the jumps that lead
// into it. It knows no process, and changes nothing.
//
// Every call still runs at its own address: the copy jumps back to it. So no return address
// ever points into the copy, and unwinders see the stacks that they always saw. Wherever
// control comes back into a function, a pad leads on into the copy. A pad is a jump that
// overwrites the original code. It covers no place that anything else leads to, and all that
// it needs lies in its own page, so each page may be patched or restored alone.
//
// Counters lie at fixed distances from the thread's GS base. [Graph] says what they count.
package plan

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/branchd/branchd/engine/native/internal/code"
)

// Options shape a plan.
type Options struct {
	// Tree leaves out the counters whose counts follow from the others.
	Tree bool
	// Samples are places where the program was seen to run.
	Samples []code.Offset
	// Restorer is the low half of the address to which signal handlers return, or 0. A function that
	// is entered with that for its return address calls OnSignal, which counts from the copy's start.
	Restorer uint32
	OnSignal code.Offset
}

// A Plan is for one file, and holds wherever its copy is put.
type Plan struct {
	Table
	bytes []byte
	// outward and counters list the places in bytes that depend on where the copy and its counters are.
	outward, counters []code.Offset
	// pads hold, as their distances, places in the copy.
	pads []Patch
}

// A Table is all that is needed to run a plan and to read its counters.
type Table struct {
	Functions []Function
	Graph
	// Outward maps places in the copy to the original, and Inward the other way.
	Outward, Inward Map
}

// A Function is counted unless it is LeftOut.
type Function struct {
	code.Span
	LeftOut                string
	Unchosen, CallsUnknown bool
	// SeesSignals says that, as a signal's handler, it moves the interrupted thread out of the copy.
	SeesSignals bool
	// Jumps are the conditional ones. For a function that is left out, only their number is kept.
	Jumps     []code.Offset
	Uncounted int
}

// A Patch changes bytes within one page.
type Patch struct {
	At       code.Offset
	Old, New []byte
}

// New plans the functions that are not left out, and leaves out those that have no room for a pad.
func New(p *code.Program, o Options) *Plan {
	pads := newPlanner(p)
	for !pads.run() {
		pads = newPlanner(p)
	}
	return emit(newFlow(pads, o), o)
}

// Size is that of the copy, in bytes.
func (p *Plan) Size() int { return len(p.bytes) }

// A Copy is a plan that has been given its place.
type Copy struct {
	// At is where Bytes go, as an offset from the original code.
	At    code.Offset
	Bytes []byte
	// FirstCell is the cell of counter 0 in a thread's slab.
	FirstCell int
	// Pads has the patches that lead into it, in order: pads, and calls that go straight to the copy.
	Pads []Patch
}

// Place gives the copy for a place, with counters from a cell on.
func (p *Plan) Place(at code.Offset, firstCell int) *Copy {
	c := &Copy{At: at, Bytes: slices.Clone(p.bytes), FirstCell: firstCell, Pads: slices.Clone(p.pads)}
	add := func(field []byte, n code.Offset) {
		binary.LittleEndian.PutUint32(field, binary.LittleEndian.Uint32(field)+uint32(n))
	}
	for _, field := range p.outward {
		add(c.Bytes[field:], -at)
	}
	for _, field := range p.counters {
		add(c.Bytes[field:], code.Offset(8*firstCell))
	}
	for i := range c.Pads {
		if pad := &c.Pads[i]; len(pad.New) == long {
			pad.New = slices.Clone(pad.New)
			add(pad.New[1:], at-pad.At-long)
		}
	}
	slices.SortFunc(c.Pads, func(a, b Patch) int { return cmp.Compare(a.At, b.At) })
	return c
}

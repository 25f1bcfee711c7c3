// Package check proves a plan from its bytes, before any of them is written to a process. It
// decodes the patched code and the copy anew, and walks them beside the original. It shares
// with the planner only the lengths of instructions, and the list of indirect targets.
//
// What it proves, from every entry on:
//
//   - code that runs in place is unchanged, and holds no conditional jump that is to be counted;
//   - the copy does what the original does, instruction for instruction;
//   - each edge of the graph joins the nodes that it claims to, and passes its own counter once or is derived;
//   - no increment changes a flag that is read, and a thread that is moved comes to its own place;
//   - all of that holds whichever pages are patched.
package check

import (
	"bytes"
	"fmt"
	"slices"
	"sort"

	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/engine/native/internal/plan"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
)

type offset = code.Offset

// A Claim is a plan as the process will have it.
type Claim struct {
	Text *code.Text
	Copy *plan.Copy
	*plan.Table
	// OnSignal is the only place outside it, from its start, that the copy may call.
	OnSignal offset
	// Entries are the places to which control may come by other means than a direct jump.
	Entries []offset
	// Constants are words that cannot change, and the places that they point to.
	Constants map[offset]offset
}

type checker struct {
	Claim
	patched []byte
	// owner has, for each byte that a patch changes, one more than its distance from the patch's start.
	owner []uint8
	// firstNodes has that of each function's first jump, and padEdges the edge by which pads lead to a node.
	firstNodes []int32
	padEdges   map[int32]plan.Edge
	// ran marks what has been followed in place, and compared what has been in the copy.
	ran, compared   []bool
	open            []pair
	outward, inward cursor
	// function is the one that was last looked up.
	function int
}

// A pair is a place in the copy that must do what one in the original does, and come to a node.
type pair struct {
	inCopy, original offset
	node             int32
}

type failure struct{ error }

// Prove returns the first fault that it finds.
func Prove(claim Claim) (err error) {
	size := len(claim.Text.Bytes)
	c := &checker{
		Claim: claim, patched: slices.Clone(claim.Text.Bytes), owner: make([]uint8, size), ran: make([]bool, size), compared: make([]bool, len(claim.Copy.Bytes)),
		outward: cursor{Map: claim.Outward}, inward: cursor{Map: claim.Inward},
	}
	defer func() {
		switch stop := recover().(type) {
		case nil:
		case failure:
			err = stop.error
		default: // as when a place is out of range
			err = fmt.Errorf("%v", stop)
		}
	}()
	c.checkGraph()
	c.applyPatches()
	for _, entry := range c.Entries {
		c.runInPlace(entry)
	}
	for _, f := range c.Functions {
		c.scan(f)
		for len(c.open) > 0 {
			last := c.open[len(c.open)-1]
			c.open = c.open[:len(c.open)-1]
			c.compare(last)
		}
	}
	return nil
}

// A cursor finds places quickly that are near the last.
type cursor struct {
	plan.Map
	last int
}

func (c *cursor) find(at offset) plan.Place {
	for i := c.last; i < min(c.last+4, len(c.Map)-1) && c.Map[i].From <= at; i++ {
		if at < c.Map[i+1].From {
			c.last = i
			return c.Map[i].Place(at)
		}
	}
	c.last = max(c.Index(at), 0)
	return c.Find(at)
}

func (c *checker) require(holds bool, at offset, fault string) {
	if !holds {
		panic(failure{fmt.Errorf("at %#x %s", c.Text.Address(at), fault)})
	}
}

func (c *checker) page(at offset) object.Address { return c.Text.Address(at) / 4096 }

func (c *checker) applyPatches() {
	for _, p := range c.Copy.Pads {
		end := p.At + offset(len(p.New))
		c.require(bytes.Equal(p.Old, c.Text.Bytes[p.At:end]), p.At, "a patch would not restore the code")
		c.require(c.page(p.At) == c.page(end-1), p.At, "a patch crosses a page edge")
		c.require(slices.Max(c.owner[p.At:end]) == 0, p.At, "two patches overlap")
		for i, b := range p.New {
			c.patched[int(p.At)+i], c.owner[int(p.At)+i] = b, uint8(i+1)
		}
	}
}

// counted gives the index of the counted function at a place, or -1.
func (c *checker) counted(at offset) int {
	if !c.Functions[c.function].Holds(at) {
		c.function = sort.Search(len(c.Functions)-1, func(i int) bool { return c.Functions[i].End > at })
	}
	if f := &c.Functions[c.function]; f.Holds(at) && f.LeftOut == "" {
		return c.function
	}
	return -1
}

func (c *checker) decode(from []byte, at offset) x86.Instruction {
	in, ok := x86.First(from[at:], object.Address(at))
	c.require(ok, at, "the code does not decode")
	return in
}

// scan goes through a function as a thread would that is in a page which is not patched.
func (c *checker) scan(f plan.Function) {
	counted, reached := f.LeftOut == "", true
	c.require(counted || slices.Max(c.owner[f.Start:f.End]) == 0, f.Start, "a function that is left out is patched")
	for at := f.Start; at < f.End; {
		in, ok := x86.First(c.Text.Bytes[at:f.End], object.Address(at))
		if !ok {
			c.require(!counted, at, "a counted function does not decode")
			return
		}
		next, target := offset(in.Next()), offset(in.Target)
		if in.Direct() && c.counted(target) >= 0 {
			c.mayCome(target)
			if !counted && in.Kind != x86.Call {
				c.requireEntry(target)
			}
		}
		if reached = reached || !in.IsPadding(); counted && reached {
			to := c.inward.find(at)
			c.require(to.Kind == plan.Alike || to.Kind == plan.Entering, at, "a thread could not be moved into the copy")
			c.compare(pair{to.At, at, to.Node})
		}
		reached = reached && (in.Kind == x86.Other || in.Kind == x86.Conditional)
		if counted && reached && c.page(at) != c.page(next) && next < f.End {
			c.mayCome(next)
		}
		if counted && (in.Kind == x86.Call || in.Kind == x86.IndirectCall) && next < f.End {
			c.runInPlace(next)
		}
		at = next
	}
}

func (c *checker) requireEntry(at offset) {
	if c.owner[at] <= 1 { // or mayCome has objected
		c.runInPlace(at)
	}
}

// mayCome checks a place that code of another page leads to. From there, all is intact up to a pad or the page's end.
func (c *checker) mayCome(at offset) {
	for start := at; c.page(at) == c.page(start) && c.counted(at) >= 0; {
		if c.owner[at] == 1 {
			c.leadsIn(at)
			return
		}
		in := c.decode(c.Text.Bytes, at)
		c.require(slices.Max(c.owner[at:in.Next()]) == 0, at, "a patch covers code that may run")
		if at = offset(in.Next()); in.Kind != x86.Other && in.Kind != x86.Conditional || at-start > 160 {
			return
		}
	}
}

// runInPlace follows control in the patched code until it enters the copy or leaves.
func (c *checker) runInPlace(at offset) {
	for c.counted(at) >= 0 && !c.ran[at] {
		if c.ran[at] = true; c.owner[at] == 1 {
			c.leadsIn(at)
			return
		}
		in := c.decode(c.Text.Bytes, at)
		c.require(slices.Max(c.owner[at:in.Next()]) == 0, at, "a patch covers code that runs in place")
		c.require(in.Kind != x86.Conditional, at, "a conditional jump would run uncounted")
		switch in.Kind {
		case x86.Other:
			at = offset(in.Next())
		case x86.Jump:
			at = offset(in.Target)
		default:
			return
		}
	}
}

// leadsIn checks a patch that control comes to.
func (c *checker) leadsIn(at offset) {
	in := c.decode(c.patched, at)
	if in.Kind == x86.Call {
		original := c.decode(c.Text.Bytes, at)
		c.require(original.Kind == x86.Call && original.Next() == in.Next(), at, "a call has moved")
		c.entersAt(offset(in.Target)-c.Copy.At, c.pastStub(offset(original.Target)))
		return
	}
	if slot := offset(in.Target); len(in.Bytes) == 2 {
		c.require(c.owner[slot] == 1 && c.page(slot) == c.page(at), at, "a short pad leads to no slot in its page")
		c.require(c.inward.find(slot).Kind == plan.Nowhere, at, "a thread in a slot would be taken for one in the original")
		in = c.decode(c.patched, slot)
	}
	c.require(in.Kind == x86.Jump && len(in.Bytes) == code.JumpSize, at, "a pad is no jump")
	to, f := offset(in.Target)-c.Copy.At, c.Functions[c.counted(at)]
	if c.inward.find(at).Kind == plan.Entering {
		c.require(at == f.Start || c.decode(c.Text.Bytes, f.Start).IsLanding() && at == f.Start+4, at, "entries are counted past the start")
		c.entersAt(c.pastSignalCheck(to, f.Start), f.Start)
		return
	}
	c.require(at != f.Start || f.CallsUnknown, at, "an entry would not be counted")
	edge, has := c.padEdges[c.outward.find(to).Node]
	if !has {
		edge = plan.Edge{To: plan.Outside, Counter: -1}
	}
	c.follow(to, edge, at, c.counted(at))
}

// pastStub gives where a place leads that only jumps through a constant, and any other as it is.
func (c *checker) pastStub(at offset) offset {
	if word, is := c.Text.StubAt(at); is && c.counted(at) < 0 {
		if to, fixed := c.Constants[word]; fixed {
			return to
		}
	}
	return at
}

func (c *checker) entersAt(inCopy, start offset) {
	f := c.counted(start)
	c.require(f >= 0 && c.Functions[f].Start == start, start, "no counted function starts")
	edge := c.Edges[2*(c.Nodes-1)+f]
	c.require(edge.From == plan.Outside, start, "an entry comes from a node")
	c.open = append(c.open, pair{c.counts(inCopy, edge, start, f), start, edge.To})
}

// pastSignalCheck returns where a function goes on, whether or not it finds that it handles a signal.
func (c *checker) pastSignalCheck(at, start offset) offset {
	if c.outward.find(at) != (plan.Place{At: start, Kind: plan.Entering}) {
		return at
	}
	c.require(bytes.HasPrefix(c.Copy.Bytes[at:], []byte{0x81, 0x3c, 0x24}) && !c.readsFlags(start), start, "the check for a signal changes something") // cmpl $restorer, (%rsp)
	jump := c.decode(c.Copy.Bytes, at+7)
	call := c.decode(c.Copy.Bytes, offset(jump.Target)+offset(len(lowerSP)))
	back := c.decode(c.Copy.Bytes, offset(call.Next())+offset(len(raiseSP)))
	c.require(jump.Kind == x86.Conditional && bytes.HasPrefix(c.Copy.Bytes[jump.Target:], lowerSP) && c.outward.find(offset(jump.Target)).Kind == plan.Busy &&
		call.Kind == x86.Call && offset(call.Target) == c.OnSignal && bytes.HasPrefix(c.Copy.Bytes[call.Next():], raiseSP) &&
		back.Kind == x86.Jump && back.Target == jump.Next(), start, "a signal's handler would not go on")
	return offset(jump.Next())
}

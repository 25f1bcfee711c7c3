// Package check proves a plan from its bytes, before any of them is written to a process. It
// decodes the patched code and the copy anew, and walks them beside the original. It shares
// with the planner only the lengths of instructions, and the list of indirect targets.
//
// What it proves, from every entry on:
//
//   - code that runs in place is unchanged, and holds no conditional jump that is to be counted;
//   - the copy does what the original does, instruction for instruction;
//   - each way out of a conditional jump passes its own counter once, and no increment changes a flag that is read;
//   - all of that holds whichever pages are patched.
package check

import (
	"bytes"
	"encoding/binary"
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
	Text      *code.Text
	Copy      *plan.Copy
	Functions []plan.Function
	// FirstCounter is that of the first function.
	FirstCounter int
	// Entries are the places to which control may come by other means than a direct jump.
	Entries []offset
}

type checker struct {
	Claim
	patched []byte
	// owner has, for each byte that a patch changes, one more than its distance from the patch's start.
	owner []uint8
	// counters has each function's first.
	counters []int
	// ran marks what has been followed in place, and pairs the original of each place in the copy, plus one.
	ran   []bool
	pairs []offset
	open  []pair
}

// A pair is a place in the copy that must do what one in the original does.
type pair struct{ inCopy, original offset }

type failure struct{ error }

// Prove returns the first fault that it finds.
func Prove(claim Claim) (err error) {
	size := len(claim.Text.Bytes)
	c := &checker{Claim: claim, patched: slices.Clone(claim.Text.Bytes), owner: make([]uint8, size), ran: make([]bool, size), pairs: make([]offset, len(claim.Copy.Bytes))}
	defer func() {
		switch stop := recover().(type) {
		case nil:
		case failure:
			err = stop.error
		default: // as when a place is out of range
			err = fmt.Errorf("%v", stop)
		}
	}()
	next := claim.FirstCounter
	for _, f := range c.Functions {
		c.counters, next = append(c.counters, next), next+f.Counters()
	}
	c.applyPatches()
	for _, entry := range c.Entries {
		c.runInPlace(entry)
	}
	for _, f := range c.Functions {
		c.scan(f)
	}
	for len(c.open) > 0 {
		last := c.open[len(c.open)-1]
		c.open = c.open[:len(c.open)-1]
		c.compare(last)
	}
	return nil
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
	i := sort.Search(len(c.Functions), func(i int) bool { return c.Functions[i].End > at })
	if i < len(c.Functions) && c.Functions[i].Start <= at && c.Functions[i].LeftOut == "" {
		return i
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
			copied, kind := c.Copy.Inward.Find(at)
			c.require(kind == plan.Alike, at, "a thread could not be moved into the copy")
			c.open = append(c.open, pair{copied, at})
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
		c.entersAt(offset(in.Target)-c.Copy.At, offset(original.Target))
		return
	}
	if slot := offset(in.Target); len(in.Bytes) == 2 {
		c.require(c.owner[slot] == 1 && c.page(slot) == c.page(at), at, "a short pad leads to no slot in its page")
		in = c.decode(c.patched, slot)
	}
	c.require(in.Kind == x86.Jump && len(in.Bytes) == code.JumpSize, at, "a pad is no jump")
	to, f := offset(in.Target)-c.Copy.At, c.Functions[c.counted(at)]
	if _, counter := c.increment(to); counter == c.counters[c.counted(at)] {
		c.require(at == f.Start || c.decode(c.Text.Bytes, f.Start).IsLanding() && at == f.Start+4, at, "entries are counted past the start")
		c.entersAt(to, f.Start)
		return
	}
	c.open = append(c.open, pair{to, at})
}

func (c *checker) entersAt(inCopy, start offset) {
	f := c.counted(start)
	c.require(f >= 0 && c.Functions[f].Start == start, start, "no counted function starts")
	c.open = append(c.open, pair{c.counts(inCopy, c.counters[f], start), start})
}

var (
	increment          = []byte{0x65, 0x48, 0xff, 0x04, 0x25}                                                // incq %gs:offset
	save, restore      = []byte{0x50, 0x9f, 0x0f, 0x90, 0xc0}, []byte{0x04, 0x7f, 0x9e, 0x58}                // push %rax; lahf; seto %al, and back
	lowerSP, raiseSP   = []byte{0x48, 0x8d, 0x64, 0x24, 0x80}, []byte{0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0} // past the red zone
	waysOfIncrementing = [][2][]byte{
		{increment, nil}, {slices.Concat(save, increment), restore}, {slices.Concat(lowerSP, save, increment), slices.Concat(restore, raiseSP)},
	}
)

// increment gives the end of the increment at a place in the copy and its counter, or -1.
func (c *checker) increment(at offset) (end offset, counter int) {
	for _, way := range waysOfIncrementing {
		if rest, found := bytes.CutPrefix(c.Copy.Bytes[at:], way[0]); found && bytes.HasPrefix(rest[4:], way[1]) {
			return at + offset(len(way[0])+4+len(way[1])), int(binary.LittleEndian.Uint32(rest)) / 8
		}
	}
	return at, -1
}

// counts checks an increment on the way to a place of the original, and returns its end.
func (c *checker) counts(at offset, want int, original offset) offset {
	end, counter := c.increment(at)
	c.require(counter == want, original, "a way passes the wrong counter, or none")
	c.require(int(end-at) > len(increment)+4 || !c.readsFlags(original), original, "an increment changes flags that are read")
	to, kind := c.Copy.Outward.Find(at)
	c.require(to == original && kind == plan.Counting, original, "a thread that counts would be moved to the wrong place")
	return end
}

// readsFlags looks a bounded way ahead.
func (c *checker) readsFlags(start offset) bool {
	const farthest = 48
	open := append(make([]offset, 0, 8), start)
	for steps := 0; steps < farthest && len(open) > 0; steps++ {
		at := open[len(open)-1]
		if open = open[:len(open)-1]; c.counted(at) < 0 {
			continue
		}
		in := c.decode(c.Text.Bytes, at)
		if use := in.Flags(); use == x86.ReadsFlags {
			return true
		} else if use == x86.SetsFlags {
			continue
		}
		if in.Kind == x86.Other || in.Kind == x86.Conditional {
			open = append(open, offset(in.Next()))
		}
		if in.Kind == x86.Jump || in.Kind == x86.Conditional {
			open = append(open, offset(in.Target))
		}
	}
	return false
}

package check

import (
	"bytes"
	"slices"

	"github.com/branchd/branchd/engine/native/internal/plan"
	"github.com/branchd/branchd/internal/object/x86"
)

// compare walks the copy and the original side by side, up to where they pass control on.
func (c *checker) compare(p pair) {
	for c.pairs[p.inCopy] != p.original+1 {
		c.require(c.pairs[p.inCopy] == 0, p.original, "two places have one copy")
		c.pairs[p.inCopy] = p.original + 1
		back, kind := c.Copy.Outward.Find(p.inCopy)
		c.require(back == p.original && kind == plan.Alike, p.original, "a thread would be moved out to the wrong place")
		f := c.counted(p.original)
		in, copied := c.decode(c.Text.Bytes, p.original), c.decode(c.Copy.Bytes, p.inCopy)
		next := offset(copied.Next())
		switch {
		case in.Kind == x86.Conditional:
			next = c.compareConditional(in, copied, f)
		case in.Kind == x86.Jump:
			c.require(copied.Kind == x86.Jump, p.original, "a jump is not copied as one")
			c.goesTo(offset(copied.Target), offset(in.Target), f)
			return
		case in.Kind == x86.Call, in.Kind == x86.IndirectCall, in.Kind == x86.Syscall, in.Kind == x86.Trap && !in.IsPadding():
			c.require(copied.Kind == x86.Jump && offset(copied.Target)+c.Copy.At == p.original, p.original, "a call does not run in place")
			c.require(c.decode(c.patched, p.original).Kind == in.Kind, p.original, "a call is overwritten")
			c.runInPlace(p.original)
			return
		default:
			if c.compareBytes(in, copied); in.Kind != x86.Other {
				return
			}
		}
		if p = (pair{next, offset(in.Next())}); p.original == c.Functions[f].End {
			c.jumpsTo(next, p.original, f)
			return
		}
	}
}

func (c *checker) compareBytes(in, copied x86.Instruction) {
	want := in.Bytes
	if at, address := in.Reference(); at != 0 {
		_, reached := copied.Reference()
		c.require(int64(reached)+int64(c.Copy.At) == int64(address), offset(in.Address), "an operand names another place")
		want = slices.Concat(want[:at], copied.Bytes[at:at+4], want[at+4:])
	}
	c.require(bytes.Equal(want, copied.Bytes) && in.CanMove() && !in.UsesGS(), offset(in.Address), "an instruction is not copied as it is")
}

// compareConditional returns where the copy goes on when the original jump is not taken.
func (c *checker) compareConditional(in, copied x86.Instruction, f int) offset {
	at := offset(in.Address)
	n, listed := slices.BinarySearch(c.Functions[f].Jumps, at)
	c.require(listed && copied.Kind == x86.Conditional && in.Condition.OnFlags() && copied.Condition|1 == in.Condition|1, at, "a conditional jump is not copied as one")
	taken, notTaken := offset(copied.Target), offset(copied.Next())
	if copied.Condition != in.Condition {
		taken, notTaken = notTaken, taken
	}
	counter := c.counters[f] + 1 + 2*n
	taken = c.counts(taken, counter, offset(in.Target))
	if label, _ := c.Copy.Inward.Find(offset(in.Target)); label == taken {
		c.goesTo(taken, offset(in.Target), f)
	} else {
		c.jumpsTo(taken, offset(in.Target), f)
	}
	return c.counts(notTaken, counter+1, offset(in.Next()))
}

// jumpsTo checks a jump that the original does not have.
func (c *checker) jumpsTo(inCopy, original offset, from int) {
	jump := c.decode(c.Copy.Bytes, inCopy)
	back, kind := c.Copy.Outward.Find(inCopy)
	c.require(jump.Kind == x86.Jump && back == original && kind == plan.Alike, original, "the copy does not go on")
	c.goesTo(offset(jump.Target), original, from)
}

// goesTo checks where a jump of the copy leads, from within a function.
func (c *checker) goesTo(inCopy, original offset, from int) {
	switch f := c.counted(original); {
	case f < 0:
		c.require(inCopy+c.Copy.At == original, original, "a jump out of the copy goes elsewhere")
	case f != from && c.Functions[f].Start == original:
		c.entersAt(inCopy, original)
	default:
		c.open = append(c.open, pair{inCopy, original})
	}
}

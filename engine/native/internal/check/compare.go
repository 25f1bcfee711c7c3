package check

import (
	"bytes"
	"slices"

	"github.com/branchd/branchd/engine/native/internal/plan"
	"github.com/branchd/branchd/internal/object/x86"
)

// compare walks the copy and the original side by side, up to where they pass control on.
func (c *checker) compare(p pair) {
	for {
		c.require(c.outward.find(p.inCopy) == plan.Place{At: p.original, Kind: plan.Alike, Node: p.node}, p.original, "a thread would be moved out to the wrong place or node")
		if c.compared[p.inCopy] {
			return
		}
		c.compared[p.inCopy] = true
		f := c.counted(p.original)
		in, copied := c.decode(c.Text.Bytes, p.original), c.decode(c.Copy.Bytes, p.inCopy)
		c.require(p.node == plan.Outside || in.Kind == x86.Other || in.Kind == x86.Jump || in.Kind == x86.Conditional, p.original, "control leaves on its way to a node")
		switch {
		case in.Kind == x86.Conditional:
			c.compareConditional(in, copied, f, p.node)
			return
		case in.Kind == x86.Jump:
			c.require(copied.Kind == x86.Jump, p.original, "a jump is not copied as one")
			c.goesTo(pair{offset(copied.Target), offset(in.Target), p.node}, f)
			return
		case in.Kind == x86.Call, in.Kind == x86.IndirectCall, in.Kind == x86.Syscall, in.Kind == x86.Trap && !in.IsPadding():
			c.require(copied.Kind == x86.Jump && offset(copied.Target)+c.Copy.At == p.original, p.original, "a call does not run in place")
			c.require(c.decode(c.patched, p.original).Kind == in.Kind, p.original, "a call is overwritten")
			c.runInPlace(p.original)
			return
		}
		if c.compareBytes(in, copied); in.Kind != x86.Other {
			return
		}
		if p = (pair{offset(copied.Next()), offset(in.Next()), p.node}); p.original == c.Functions[f].End {
			c.jumpsTo(p, f)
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

func (c *checker) compareConditional(in, copied x86.Instruction, f int, node int32) {
	at := offset(in.Address)
	n, listed := slices.BinarySearch(c.Functions[f].Jumps, at)
	c.require(listed && copied.Kind == x86.Conditional && in.Condition.OnFlags() && copied.Condition|1 == in.Condition|1, at, "a conditional jump is not copied as one")
	taken, notTaken := c.Edges[2*(node-1)], c.Edges[2*(node-1)+1]
	c.require(node == c.firstNodes[f]+int32(n) && taken.From == node && notTaken.From == node, at, "a conditional jump is another node")
	away, on := offset(copied.Target), offset(copied.Next())
	if copied.Condition != in.Condition {
		away, on = on, away
	}
	c.follow(away, taken, offset(in.Target), f)
	next := pair{c.counts(on, notTaken, offset(in.Next()), f), offset(in.Next()), notTaken.To}
	if next.original == c.Functions[f].End {
		c.jumpsTo(next, f)
	} else {
		c.open = append(c.open, next)
	}
}

// follow checks a way that a jump or a pad of a function takes, to a place of the original.
func (c *checker) follow(inCopy offset, edge plan.Edge, original offset, from int) {
	p := pair{c.counts(inCopy, edge, original, from), original, edge.To}
	if edge.Counter < 0 || !c.isTailCall(original, from) && c.counted(original) >= 0 && c.inward.find(original).At == p.inCopy {
		c.goesTo(p, from)
	} else {
		c.jumpsTo(p, from)
	}
}

// jumpsTo checks a jump that the original does not have.
func (c *checker) jumpsTo(p pair, from int) {
	jump, back := c.decode(c.Copy.Bytes, p.inCopy), c.outward.find(p.inCopy)
	movable := back == plan.Place{At: p.original, Kind: plan.Alike, Node: p.node} && !c.isTailCall(p.original, from)
	c.require(jump.Kind == x86.Jump && (movable || back.Kind == plan.Busy), p.original, "the copy does not go on")
	c.goesTo(pair{offset(jump.Target), p.original, p.node}, from)
}

func (c *checker) isTailCall(original offset, from int) bool {
	f := c.counted(original)
	return f >= 0 && f != from && c.Functions[f].Start == original
}

// goesTo checks where a jump of the copy leads, from within a function.
func (c *checker) goesTo(p pair, from int) {
	switch {
	case c.counted(p.original) < 0 && p.inCopy+c.Copy.At != p.original && c.pastStub(p.original) != p.original:
		c.require(p.node == plan.Outside, p.original, "a tail call leads to a node")
		c.entersAt(p.inCopy, c.pastStub(p.original))
	case c.counted(p.original) < 0:
		c.require(p.inCopy+c.Copy.At == p.original && p.node == plan.Outside, p.original, "a jump out of the copy goes elsewhere")
	case p.inCopy+c.Copy.At == p.original:
		c.require(p.node == plan.Outside && !c.isTailCall(p.original, from), p.original, "a jump leaves the copy on its way to a node")
		c.runInPlace(p.original)
	case c.isTailCall(p.original, from):
		c.require(p.node == plan.Outside, p.original, "a tail call leads to a node")
		c.entersAt(p.inCopy, p.original)
	default:
		c.open = append(c.open, p)
	}
}

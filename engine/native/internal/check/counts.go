package check

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/branchd/branchd/engine/native/internal/plan"
	"github.com/branchd/branchd/internal/object/x86"
)

// checkGraph sees to it that every wanted edge has a counter of its own, or follows from those that are known by then.
func (c *checker) checkGraph() {
	next := int32(1)
	for _, f := range c.Functions {
		c.firstNodes, next = append(c.firstNodes, next), next+int32(len(f.Jumps))
	}
	c.require(int(next) == c.Nodes && c.Wanted == 2*(c.Nodes-1)+len(c.Functions), 0, "the graph is of other code")
	c.padEdges = map[int32]plan.Edge{}
	for _, e := range c.Edges[c.Wanted:] {
		_, twice := c.padEdges[e.To]
		c.require(!twice && e.From == plan.Outside, 0, "the pads of a node have no one edge")
		c.padEdges[e.To] = e
	}
	known, used, unknown := make([]bool, len(c.Edges)), make([]bool, c.Counters), make([]int32, c.Nodes)
	for i, e := range c.Edges {
		if known[i] = e.Counter >= 0; known[i] {
			c.require(!used[e.Counter], 0, "two edges have one counter")
			used[e.Counter] = true
		} else {
			unknown[e.From]++
			unknown[e.To]++
		}
	}
	for _, step := range c.Derived {
		e := c.Edges[step.Edge]
		c.require(step.Node != plan.Outside && unknown[step.Node] == 1 && !known[step.Edge] && (e.From == step.Node || e.To == step.Node), 0, "an edge does not follow from the others")
		known[step.Edge] = true
		unknown[e.From]--
		unknown[e.To]--
	}
	for i, f := range c.Functions {
		known[2*(c.Nodes-1)+i] = known[2*(c.Nodes-1)+i] || f.LeftOut != ""
	}
	c.require(!slices.Contains(known[:c.Wanted], false), 0, "an edge has no count")
}

var (
	increment          = []byte{0x65, 0x48, 0xff, 0x04, 0x25}                                                // incq %gs:offset
	save, restore      = []byte{0x50, 0x9f, 0x0f, 0x90, 0xc0}, []byte{0x04, 0x7f, 0x9e, 0x58}                // push %rax; lahf; seto %al, and back
	lowerSP, raiseSP   = []byte{0x48, 0x8d, 0x64, 0x24, 0x80}, []byte{0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0} // past the red zone
	waysOfIncrementing = [][2][]byte{
		{increment, nil}, {slices.Concat(save, increment), restore}, {slices.Concat(lowerSP, save, increment), slices.Concat(restore, raiseSP)},
	}
)

// increment gives the end of the increment at a place in the copy and its cell, or -1.
func (c *checker) increment(at offset) (end offset, cell int) {
	for _, way := range waysOfIncrementing {
		if rest, found := bytes.CutPrefix(c.Copy.Bytes[at:], way[0]); found && bytes.HasPrefix(rest[4:], way[1]) {
			return at + offset(len(way[0])+4+len(way[1])), int(binary.LittleEndian.Uint32(rest)) / 8
		}
	}
	return at, -1
}

// counts checks an edge's increment, if it has one, on the way from a function to a place of the original. It returns its end.
func (c *checker) counts(at offset, edge plan.Edge, original offset, from int) offset {
	if edge.Counter < 0 {
		return at
	}
	end, cell := c.increment(at)
	alone := int(end-at) == len(increment)+4
	c.require(cell == c.Copy.FirstCell+int(edge.Counter), original, "a way passes the wrong counter, or none")
	c.require(!alone || !c.readsFlags(original), original, "an increment changes flags that are read")
	first, last := c.outward.find(at), c.outward.find(end-1)
	want := plan.Place{At: original, Kind: plan.Saving, Node: edge.To}
	if alone {
		want.Kind = plan.Counting
	}
	movable := !c.isTailCall(original, from) && first == want && last == want && c.Outward[c.outward.last].From == at
	c.require(movable || first.Kind == plan.Busy && last.Kind == plan.Busy, original, "a thread that counts would be moved to the wrong place")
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
		if in.Kind == x86.Other || in.Kind == x86.Conditional || in.Kind == x86.Call || in.Kind == x86.IndirectCall {
			open = append(open, offset(in.Next()))
		}
		if in.Kind == x86.Jump || in.Kind == x86.Conditional {
			open = append(open, offset(in.Target))
		}
	}
	return false
}

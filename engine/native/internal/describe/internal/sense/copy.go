// Package sense finds the jumps that make up a decision of the source, and the outcome that each
// of their ways stands for. It knows no counts.
//
// A compiler inverts, merges, copies, hoists and removes conditions, and its line tables are
// loose about any instruction that it may move. So the tables are only trusted for anchors: calls,
// jumps and returns, which run exactly when their source does. A decision is joined if
//
//   - each way out of the jumps on its head leads to code of one outcome, or is the only one left (ways.go);
//   - that code is reached in no other way, and not again without the jumps (proof.go);
//   - control cannot pass the decision by, as it does where a compiler knew the answer (proof.go);
//   - a loop is tested after each turn (loops.go).
//
// Anything else is left alone.
package sense

import (
	"slices"

	"github.com/branchd/branchd/engine/internal/flowgraph"
	"github.com/branchd/branchd/engine/native/internal/describe/internal/outline"
	"github.com/branchd/branchd/engine/native/internal/describe/internal/routine"
	"github.com/branchd/branchd/internal/object/x86"
)

// A Copy is a function of the source as it lies in a routine, inlined or not.
type Copy struct {
	*routine.Routine
	Source    *outline.File
	StartLine int
	// Places has its instructions, and those inlined into it, in order.
	Places []Place
	// Inlined is false for the routine's own function.
	Inlined bool

	at     map[int]Place
	joined map[*outline.Decision]*Join
}

// A Place is where an instruction lies in a Copy's source.
type Place struct {
	outline.Pos
	Index int
	// Deep marks one that was inlined at that position.
	Deep bool
}

// A Join has the ways of each of a decision's arms. Every execution of it takes just one.
type Join struct {
	Decision *outline.Decision
	Ways     [][]routine.Way
	// Jumps are those of the decision itself, and not of what is inlined in its condition.
	Jumps []int
}

// Joins returns the decisions of which it is certain.
func (c *Copy) Joins() (joins []*Join) {
	c.at, c.joined = make(map[int]Place, len(c.Places)), map[*outline.Decision]*Join{}
	var (
		jumps []Place
		lines outline.Span
	)
	for _, p := range c.Places {
		if c.at[p.Index] = p; p.Line == 0 || !c.isJump(p.Index) {
			continue
		}
		if jumps = append(jumps, p); len(jumps) == 1 || p.Line < lines.From.Line {
			lines.From.Line = p.Line
		}
		lines.To.Line = max(lines.To.Line, p.Line+1)
	}
	// Each decision costs some passes over the routine.
	const mostWork, longestHead = 20_000_000, 20
	if len(jumps) == 0 || len(jumps)*len(c.Code) > mostWork {
		return nil
	}
	lines.From.Line -= longestHead
	for _, d := range c.Source.Within(lines) {
		t := trial{Copy: c, d: d}
		for _, p := range jumps {
			if d.Head.Holds(p.Pos) {
				t.jumps = append(t.jumps, p.Index)
			}
		}
		if len(t.jumps) > 0 && t.sortWays() && t.prove() {
			c.joined[d] = t.join()
			joins = append(joins, c.joined[d])
		}
	}
	return joins
}

func (c *Copy) isJump(i int) bool { return c.Code[i].Kind == x86.Conditional && !c.Check[i] }

func (c *Copy) isAnchor(i int) bool {
	switch c.Code[i].Kind {
	case x86.Other:
		return false
	case x86.Jump:
		return c.To[i][0] == flowgraph.Elsewhere
	}
	return !c.Check[i]
}

// A trial is the attempt to join one decision in one copy.
type trial struct {
	*Copy
	d *outline.Decision
	// jumps are those on its head, in order.
	jumps []int
	exits []exit
	// starts is the number of jumps with which a test of the condition can begin.
	starts int
}

func (t *trial) inHead(i int) bool {
	return i >= t.jumps[0] && i <= t.jumps[len(t.jumps)-1] && slices.Contains(t.jumps, i)
}

func (t *trial) join() *Join {
	j := &Join{Decision: t.d, Ways: make([][]routine.Way, len(t.d.Arms))}
	for _, e := range t.exits {
		j.Ways[e.arm] = append(j.Ways[e.arm], e.Way)
	}
	for _, i := range t.jumps {
		if !t.at[i].Deep {
			j.Jumps = append(j.Jumps, i)
		}
	}
	return j
}

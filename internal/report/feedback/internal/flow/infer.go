package flow

import (
	"fmt"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
)

// Counts are what counters and samples showed of some code.
type Counts struct {
	// Entries has every function that was counted, by its start. Those in EntriesUnknown may have had more.
	Entries        map[object.Address]uint64
	EntriesUnknown map[object.Address]bool
	// Jumps has taken and not taken. A jump that is missing did not run.
	Jumps map[object.Address][2]uint64
	// Samples has those of each instruction. Frames has those of each call, from an address within it to one in its callee.
	Samples map[object.Address]uint64
	Frames  map[Edge]uint64
}

// An inference is a flow in the making.
type inference struct {
	*Flow
	Counts
	// next has the instruction to which all that comes to one goes on, or -1. The paths that it
	// forms end at a conditional jump, an indirect one, or a way out of the function.
	next []int32
	// loops are the heads of those that have no conditional jump.
	loops []int32
	// lost has, for a call, how often it did not return.
	lost map[int32]float64
	// byTable has the entries of a function that are cases of a switch.
	byTable map[int32]float64
	// counted and active are by function. An active one has run.
	counted, active []bool
}

// Infer gives the flow that has these counts.
func (c *Code) Infer(counts Counts) (*Flow, error) {
	n := &inference{
		Flow: newFlow(c), Counts: counts, lost: map[int32]float64{}, byTable: map[int32]float64{},
		counted: make([]bool, len(c.functions)), active: make([]bool, len(c.functions)),
	}
	for i, f := range c.functions {
		entries, counted := counts.Entries[f.Start]
		n.counted[i], n.active[i] = counted, entries > 0
	}
	n.findPaths()
	if err := n.pourCounts(); err != nil {
		return nil, err
	}
	n.findLostCalls()
	n.findMissedCalls()
	cases := n.fitCases()
	n.addDirectEdges()
	n.addTableEdges(cases)
	n.addIndirectCalls()
	return n.Flow, nil
}

func (n *inference) isCounted(i int32) bool { return i >= 0 && n.counted[n.instructions[i].function] }

// landing gives where a direct jump leads, or -1 if what comes there is counted as an entry, or not at all.
func (n *inference) landing(jump int32) int32 {
	if to := n.instructions[jump].to; n.isCounted(to) && !n.enters(jump) {
		return to
	}
	return -1
}

func (n *inference) findPaths() {
	n.next = make([]int32, len(n.instructions))
	for i := range int32(len(n.next)) {
		switch in := &n.instructions[i]; {
		case in.kind == x86.Other || in.calls():
			n.next[i] = n.after(i)
		case in.kind == x86.Jump:
			n.next[i] = n.landing(i)
		default:
			n.next[i] = -1
		}
	}
	// seen has one more than the start of the first walk that passed.
	seen := make([]int32, len(n.next))
	for start := range int32(len(n.next)) {
		for i := start; i >= 0 && seen[i] == 0; i = n.next[i] {
			if seen[i] = start + 1; n.next[i] >= 0 && seen[n.next[i]] == seen[i] {
				n.loops, n.next[i] = append(n.loops, n.next[i]), -1
			}
		}
	}
}

// pour adds to the count of each instruction on a path.
func (n *inference) pour(from int32, count float64) {
	for i := from; i >= 0 && count != 0; i = n.next[i] {
		n.ran[i] += count
	}
}

func (n *inference) endOf(i int32) int32 {
	for n.next[i] >= 0 {
		i = n.next[i]
	}
	return i
}

func (n *inference) pourCounts() error {
	for _, f := range n.functions {
		n.pour(f.first, float64(n.Entries[f.Start]))
	}
	for at, ways := range n.Jumps {
		i := n.index(at)
		if i < 0 || n.instructions[i].kind != x86.Conditional {
			return fmt.Errorf("it has no conditional jump at %#x, where one was counted", uint64(at))
		}
		n.pour(n.landing(i), float64(ways[0]))
		n.pour(n.after(i), float64(ways[1]))
		n.active[n.instructions[i].function] = n.active[n.instructions[i].function] || ways != [2]uint64{}
	}
	return nil
}

// shortfall is how much more often an instruction is known to have run than is explained so far.
func (n *inference) shortfall(i int32) (count float64, known bool) {
	ways := n.Jumps[n.instructions[i].at]
	return float64(ways[0]) + float64(ways[1]) - n.ran[i], n.instructions[i].kind == x86.Conditional && n.isCounted(i)
}

func (n *inference) addDirectEdges() {
	for i := range int32(len(n.instructions)) {
		in, to := &n.instructions[i], Outside
		if in.to >= 0 {
			to = n.instructions[in.to].at
		}
		switch in.kind {
		case x86.Conditional:
			ways := n.Jumps[in.at]
			n.ran[i], n.onward[i] = float64(ways[0])+float64(ways[1]), float64(ways[1])
			n.take(in.at, to, float64(ways[0]))
		case x86.Jump, x86.Call:
			n.take(in.at, to, n.ran[i])
		}
		if in.kind == x86.Other || in.calls() {
			n.onward[i] = n.ran[i] - n.lost[i]
		}
	}
}

// unexplainedEntries has, for each function, those that did not come by the direct jumps and calls that are known so far.
func (n *inference) unexplainedEntries() []float64 {
	rest := make([]float64, len(n.functions))
	for i, f := range n.functions {
		rest[i] = float64(n.Entries[f.Start]) - n.byTable[int32(i)]
	}
	for i := range int32(len(n.instructions)) {
		if in := &n.instructions[i]; n.enters(i) && in.kind == x86.Conditional {
			rest[n.instructions[in.to].function] -= float64(n.Jumps[in.at][0])
		} else if n.enters(i) {
			rest[n.instructions[in.to].function] -= n.ran[i]
		}
	}
	return rest
}

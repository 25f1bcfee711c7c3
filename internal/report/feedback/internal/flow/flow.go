package flow

import (
	"math"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
)

// An Edge is the two ends of a taken branch, or the first and last instruction of a range that ran straight through.
type Edge struct{ From, To object.Address }

// Outside stands for the end of a branch that is in another file, or not known.
const Outside object.Address = 1

// A Flow is what ran in some code.
type Flow struct {
	*Code
	// Taken has the jumps and calls, but no returns.
	Taken map[Edge]uint64
	// Estimated is the share of the instructions run whose place does not follow from counters.
	Estimated float64
	// ran has each instruction's count, and onward how often the next one followed it.
	ran, onward []float64
}

func newFlow(c *Code) *Flow {
	return &Flow{Code: c, Taken: map[Edge]uint64{}, ran: make([]float64, len(c.instructions)), onward: make([]float64, len(c.instructions))}
}

func whole(count float64) uint64 { return uint64(math.Round(max(count, 0))) }

func (f *Flow) take(from, to object.Address, count float64) {
	if n := whole(count); n > 0 {
		f.Taken[Edge{from, to}] += n
	}
}

// Replay gives the flow that branch records show.
func (c *Code) Replay(ranges, taken map[Edge]uint64) *Flow {
	f := newFlow(c)
	for r, count := range ranges {
		for i := c.index(r.From); i >= 0 && c.instructions[i].at <= r.To; i = c.after(i) {
			if f.ran[i] += float64(count); c.instructions[i].at < r.To {
				f.onward[i] += float64(count)
			}
		}
	}
	for e, count := range taken {
		from, to := c.index(e.From), c.index(e.To)
		if from >= 0 && c.instructions[from].kind != x86.Return || from < 0 && to >= 0 && to == c.functionOf(to).first {
			f.Taken[e] = count
		} else if to > 0 && c.after(to-1) == to && c.instructions[to-1].calls() {
			f.onward[to-1] += float64(count)
		}
	}
	return f
}

// LoopsToStart reports whether an edge is a jump to the start of its own function.
func (c *Code) LoopsToStart(e Edge) bool {
	from := c.index(e.From)
	return from >= 0 && !c.instructions[from].calls() && c.functionOf(from).Start == e.To
}

// Ranges gives the runs of instructions that have one count.
func (f *Flow) Ranges() map[Edge]uint64 {
	ranges := map[Edge]uint64{}
	for _, function := range f.functions {
		for first := function.first; first < function.limit; {
			count, last := whole(f.ran[first]), first
			for f.after(last) >= 0 && whole(f.ran[last+1]) == count {
				last++
			}
			if count > 0 {
				ranges[Edge{f.instructions[first].at, f.instructions[last].at}] = count
			}
			first = last + 1
		}
	}
	return ranges
}

// FallThroughs gives the edges between basic blocks that are no taken branches.
func (f *Flow) FallThroughs() map[Edge]uint64 {
	edges := map[Edge]uint64{}
	for i, count := range f.onward {
		if next := f.after(int32(i)); whole(count) > 0 && next >= 0 && f.instructions[next].leads {
			from := f.instructions[i].at
			if f.bytesOf(int32(i))[0] == 0xf0 {
				from++ // to LLVM, lock is an instruction of its own
			}
			edges[Edge{from, f.instructions[next].at}] = whole(count)
		}
	}
	return edges
}

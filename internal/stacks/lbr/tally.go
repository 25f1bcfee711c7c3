// Package lbr turns stacks of branch records into what they show of machine code:
// the ways that conditional jumps went, the targets of indirect calls, and the ranges
// that ran. It knows no process and no symbol table, and reads only x86-64.
//
// Hardware records taken branches alone. Between one record's target and the next
// record's source the code ran straight on, so every conditional jump in that range
// was not taken. A stack of n records has n-1 ranges, and so only n-1 of its records
// may count as taken, or every jump would lean that way. The one left out is the
// newest: a sample of cycles tends to land just after a mispredicted branch.
package lbr

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// maxEntries bounds the distinct instructions, branches and ranges together. Leaving
// out only new ones would favour the outcomes seen so far, so at the bound counting ends.
const maxEntries = 1 << 20

// A Space is the memory of a process at the time of a sample.
type Space interface {
	// Find says which file is at an address, and where in it. The file is nil where
	// the code cannot be read.
	Find(process.Address) (*File, process.FileOffset)
	// Place gives an address's location. Its frames may be filled in later.
	Place(process.Address) *branch.Location
}

// A Tally adds up branch stacks. It is not safe for concurrent use.
type Tally struct {
	files  []*File
	points map[spot]*point
	edges  map[[2]spot]*edge
	runs   map[[2]spot]*run
	// These are in the order first seen, which makes the result repeatable.
	edgeList []*edge
	runList  []*run
	missed   []*point

	room     int
	overflow uint64 // samples that came after the room had run out
	// predictions is set once a record has said whether it was predicted.
	predictions bool
	result      branch.Branches

	touched []*jump // by the stack at hand
}

// NewTally returns an empty tally.
func NewTally() *Tally {
	return &Tally{points: map[spot]*point{}, edges: map[[2]spot]*edge{}, runs: map[[2]spot]*run{}, room: maxEntries}
}

// A spot is the same instruction in every process that maps it: a file's number above
// an offset. In code that cannot be read, it is the runtime address and spotUnknown.
type spot uint64

const (
	offsetBits       = 40
	spotUnknown spot = 1 << 63
)

// An end is the source or the target of a record.
type end struct {
	address process.Address
	file    *File // nil if unknown
	spot    spot
}

func (e end) offset() process.FileOffset { return process.FileOffset(e.spot & (1<<offsetBits - 1)) }

// ahead is the place n bytes further on in the same code.
func (e end) ahead(n uint64) end {
	return end{e.address + process.Address(n), e.file, e.spot + spot(n)}
}

func locate(in Space, address process.Address) end {
	if file, offset := in.Find(address); file != nil && offset < 1<<offsetBits {
		return end{address, file, file.number<<offsetBits | spot(offset)}
	}
	return end{address, nil, spotUnknown | spot(address)}
}

func inKernel(address process.Address) bool { return address >= 1<<63 }

// Add counts one sample's records, which are newest first.
func (t *Tally) Add(in Space, stack []sampler.BranchRecord) {
	if t.room <= 0 {
		t.overflow++
		return
	}
	t.result.Records += uint64(len(stack))
	var (
		// Straight code has run since start, and since resumed if the kernel came between.
		start, resumed end
		previous       sampler.BranchRecord
		// waiting is the latest branch. It counts as taken once a newer one follows.
		waiting      *jump
		mispredicted bool
	)
	for i := len(stack) - 1; i >= 0; i-- {
		r := stack[i]
		if inKernel(r.From) || inKernel(r.To) {
			t.result.Kernel++
			if !inKernel(r.To) {
				resumed = locate(in, r.To)
			}
			continue
		}
		from, to := locate(in, r.From), locate(in, r.To)
		e := t.edge(in, from, to)
		if e != nil {
			from = from.ahead(e.fused)
		}
		ran := t.runUpTo(in, from, start, resumed)
		repeats := r.From == previous.From && r.To == previous.To && i < len(stack)-1
		if repeats && ran == nil && (from.file != nil || r.To > r.From) {
			t.result.Duplicates++
			continue
		}
		if waiting != nil {
			t.observe(waiting).take(mispredicted)
		}
		// Had this jump not been taken, a range that is ruled out would have hidden that.
		broken := ran == nil && (start.file != nil || resumed.file != nil) && from.file != nil
		switch {
		case broken || e != nil && !e.possible:
			t.result.Impossible++
		case from.file == nil || to.file == nil:
			t.result.Unresolved++
		}
		waiting, mispredicted = nil, r.Mispredicted
		start, resumed, previous = to, end{}, r
		t.predictions = t.predictions || r.Predicted || r.Mispredicted
		if ran != nil {
			ran.count++
			for _, j := range ran.passed {
				t.observe(j)
			}
		}
		if e != nil && e.possible {
			e.take(r.Mispredicted)
			if !broken {
				waiting = e.jump
			}
		}
	}
	for _, j := range t.touched {
		j.endStack()
	}
	t.touched = t.touched[:0]
}

// runUpTo finds the range that ends at last, or nil if there can have been none. After
// an interrupt or a system call, code goes on where it was, and the range is whole.
func (t *Tally) runUpTo(in Space, last, start, resumed end) *run {
	if resumed.address == 0 {
		return t.run(in, start, last)
	}
	if start.address <= resumed.address && resumed.address <= last.address {
		if whole := t.run(in, start, last); whole != nil {
			return whole
		}
	}
	return t.run(in, resumed, last)
}

// observe counts an execution of a jump in the stack at hand.
func (t *Tally) observe(j *jump) *jump {
	if j.stack.all == 0 {
		t.touched = append(t.touched, j)
	}
	j.stack.all++
	return j
}

// AddMiss counts a sample of the branch-misses event.
func (t *Tally) AddMiss(in Space, address process.Address) {
	if t.room <= 0 {
		t.overflow++
		return
	}
	if inKernel(address) {
		return // the interrupt came late
	}
	p := t.point(in, locate(in, address))
	if p.misses++; p.misses == 1 {
		t.missed = append(t.missed, p)
	}
}

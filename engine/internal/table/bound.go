package table

import (
	"maps"

	"github.com/branchd/branchd/branch"
)

// InFlight bounds the calls that were between two sites at a reading. Each can put the
// derived counts of its own function off by one.
type InFlight struct {
	// Anywhere counts those whose function is not known.
	Anywhere uint64
	// In counts the rest, by their function's number among all that the units yield.
	In map[int]uint64
}

// Of returns the most calls that one function can have had.
func (f InFlight) Of(function int) uint64 { return f.Anywhere + f.In[function] }

// Plus returns the calls of two readings together.
func (f InFlight) Plus(other InFlight) InFlight {
	sum := InFlight{f.Anywhere + other.Anywhere, map[int]uint64{}}
	maps.Copy(sum.In, f.In)
	for function, calls := range other.In {
		sum.In[function] += calls
	}
	return sum
}

// An End is the reading at one end of a window.
type End struct {
	InFlight InFlight
	// Seam is nil unless another window has the same reading for its other end.
	Seam *Seam
}

// A Seam passes from the Resolver of one window to that of the next.
//
// A call in flight can make a derived count too high in one window, and as much too low
// in the next. If that is below zero it is given as 0, and the rest is taken off later
// windows. Otherwise an outcome that never ran would gather counts, window after window.
type Seam struct {
	ID uint64
	// owed is by a count's number among all that the units yield.
	owed map[int]uint64
}

// bounds settles derived counts, and works out how far they may be off.
type bounds struct {
	from, to End
	// unplacedPanics counts panics that may each have put any count off by one.
	unplacedPanics uint64
	// function and count number the next of each.
	function, count int
	// owedAtStart and owedAtEnd are the most that a count of the present function owes.
	owedAtStart, owedAtEnd uint64
	// starts and ends are the parts that the present file's functions have from each reading.
	starts, ends []branch.SeamBound
}

// settle turns a sum of counters, which may be below zero, into a count.
func (b *bounds) settle(value uint64) uint64 {
	b.count++
	var owed uint64
	if b.from.Seam != nil {
		owed = b.from.Seam.owed[b.count]
	}
	b.owedAtStart = max(b.owedAtStart, owed)
	left := int64(value - owed)
	if left >= 0 {
		return uint64(left)
	}
	if b.from.Seam != nil || b.to.Seam != nil {
		// What such panics take away never comes back, and has a bound of its own.
		stillOwed := max(uint64(-left)-min(b.unplacedPanics, uint64(-left)), min(owed, uint64(-left)))
		b.owedAtEnd = max(b.owedAtEnd, stillOwed)
		b.to.Seam.owe(b.count, stillOwed)
	}
	return 0
}

func (s *Seam) owe(count int, amount uint64) {
	if s == nil || amount == 0 {
		return
	}
	if s.owed == nil {
		s.owed = map[int]uint64{}
	}
	s.owed[count] = amount
}

func (b *bounds) beginFunction() { b.owedAtStart, b.owedAtEnd = 0, 0 }

// endFunction gives a function its bound. With none, its counts are as good as counted.
func (b *bounds) endFunction(f *branch.Function, derives bool) {
	start, end := b.from.InFlight.Of(b.function)+b.owedAtStart, b.to.InFlight.Of(b.function)+b.owedAtEnd
	if b.function++; !derives {
		return
	}
	if start > 0 && b.from.Seam != nil {
		b.starts = append(b.starts, branch.SeamBound{Line: f.Lines.First, Column: f.Column, Bound: start})
	}
	if end > 0 && b.to.Seam != nil {
		b.ends = append(b.ends, branch.SeamBound{Line: f.Lines.First, Column: f.Column, Bound: end})
	}
	if f.Bound = start + end + b.unplacedPanics; f.Bound > 0 {
		return
	}
	f.Evidence = branch.Exact
	for i := range f.Decisions {
		f.Decisions[i].Evidence = branch.Exact
	}
}

func (b *bounds) endFile(f *branch.File) {
	for i := range f.Functions {
		f.Bound = max(f.Bound, f.Functions[i].Bound)
	}
	if b.starts != nil {
		f.Seams = append(f.Seams, branch.Seam{ID: b.from.Seam.ID, Bounds: b.starts})
	}
	if b.ends != nil {
		f.Seams = append(f.Seams, branch.Seam{ID: b.to.Seam.ID, Ends: true, Bounds: b.ends})
	}
	b.starts, b.ends = nil, nil
}

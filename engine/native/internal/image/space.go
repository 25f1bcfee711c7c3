package image

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/branchd/branchd/internal/process"
)

// What branchd maps has a start and a size with certain last digits, so that /proc/PID/maps shows where to look for a header.
const (
	startStep, startMark = 1 << 20, 0xbd000
	sizeStep, sizeMark   = 1 << 16, 0xb000
)

// MayBeOwn reports whether executable memory looks like an arena or a control mapping.
func MayBeOwn(m process.Mapping) bool {
	return m.File.Inode == 0 && m.Path == "" && HasMark(m.Start) && (m.Limit-m.Start)%sizeStep == sizeMark
}

// HasMark reports whether branchd would start a mapping there.
func HasMark(start process.Address) bool { return start%startStep == startMark }

func markedSize(least int) process.Address {
	return process.Address(least+sizeStep-1-sizeMark)/sizeStep*sizeStep + sizeMark
}

// A Space finds room among a process's mappings.
type Space struct {
	taken []Span
	// heap is where brk would grow from, and stack the lowest address of the main stack.
	heap  Span
	stack process.Address
}

// NewSpace is also given where brk starts.
func NewSpace(regions []process.Region, heap process.Address) *Space {
	s := &Space{heap: Span{heap, heap}, stack: top}
	for _, r := range regions {
		switch s.taken = append(s.taken, Span{r.Start, r.Limit}); r.Path {
		case "[heap]":
			s.heap.Limit = r.Limit
		case "[stack]":
			s.stack = r.Start
		}
	}
	return s
}

const bottom, top process.Address = 1 << 20, 1<<47 - 1<<20

func (s *Space) isFree(span Span) bool {
	return !slices.ContainsFunc(s.taken, func(t Span) bool { return t.Start < span.Limit && span.Start < t.Limit })
}

// Anywhere takes room below all that the kernel has placed by itself, with a gap for what it will place next.
func (s *Space) Anywhere(size process.Address) (Span, bool) {
	const gap, spread = 1 << 40, 1 << 36
	near := max(s.stack, 2*gap) - gap - process.Address(rand.Uint64N(spread))
	return s.take(size, Span{near - gap/2, near}, near)
}

// Beside takes room from which 32 bits reach all of a module. The processor predicts near jumps best.
func (s *Space) Beside(size process.Address, module Span) (Span, bool) {
	const reach, spread = 1<<31 - 1<<24, 16 << 20
	within := Span{max(module.Limit, reach+bottom) - reach, min(module.Start+reach, top)}
	// The process's next mapping is likely to come right below it.
	return s.take(size, within, max(module.Start, spread)-process.Address(rand.Uint64N(spread)))
}

// take keeps clear of where the heap and the stack will grow, as far as it can.
func (s *Space) take(size process.Address, within Span, near process.Address) (best Span, found bool) {
	const forStack = 128 << 20
	distance := func(at process.Address) process.Address { return max(at, near) - min(at, near) }
	for _, forHeap := range []process.Address{64 << 30, 1 << 30, 128 << 20} {
		taken := append(slices.Clone(s.taken), Span{s.heap.Start, s.heap.Limit + forHeap}, Span{max(s.stack, forStack) - forStack, s.stack}, Span{within.Limit, top + 1})
		slices.SortFunc(taken, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
		free := within.Start
		for _, t := range taken {
			// A page on each side keeps the kernel from merging it with a neighbour.
			first := (free+pageSize-startMark+startStep-1)/startStep*startStep + startMark
			if end := min(t.Start, within.Limit); first+size < end {
				start := first + (min(max(near, first+size), end-1)-size-first)/startStep*startStep
				if !found || distance(start) < distance(best.Start) {
					best, found = Span{start, start + size}, true
				}
			}
			free = max(free, t.Limit)
		}
		if found {
			s.taken = append(s.taken, best)
			break
		}
	}
	return best, found
}

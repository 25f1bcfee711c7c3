package report

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
)

const unknownName = "[unknown]"

// frames returns a location's frames, with a stand-in if it was not resolved.
func frames(l *branch.Location) []branch.Frame {
	switch {
	case len(l.Frames) > 0:
		return l.Frames
	case l.Mapping != nil && l.Mapping.File != "":
		return []branch.Frame{{Function: "[" + strings.Trim(path.Base(l.Mapping.File), "[]") + "]"}}
	default:
		return []branch.Frame{{Function: unknownName}}
	}
}

// A sampledFunction is a function that samples saw, whether or not it has counters.
type sampledFunction struct {
	// first is its frame, with the Line of its start.
	first branch.Frame
	// self is the time in its own code, and system that in the kernel for its own
	// system calls and faults. total adds the time of its callees.
	self, system, total time.Duration
	// lastStack keeps a recursive stack from adding to total twice.
	lastStack int
}

// own is what functions are ranked by.
func (f *sampledFunction) own() time.Duration { return f.self + f.system }

// A functionSet gathers sampled functions. The zero set is empty.
type functionSet struct {
	all    []*sampledFunction
	byName map[[2]string]*sampledFunction
}

// charge adds the time of a stack, given by its index, to the total of a frame's function.
func (s *functionSet) charge(frame branch.Frame, stack int, cpu time.Duration) *sampledFunction {
	key := [2]string{frame.Function, frame.File}
	f := s.byName[key]
	if f == nil {
		if s.byName == nil {
			s.byName = map[[2]string]*sampledFunction{}
		}
		frame.Line = frame.StartLine
		f = &sampledFunction{first: frame, lastStack: -1}
		s.byName[key], s.all = f, append(s.all, f)
	}
	if f.lastStack != stack {
		f.total, f.lastStack = f.total+cpu, stack
	}
	return f
}

func (s *functionSet) sorted() []*sampledFunction {
	slices.SortStableFunc(s.all, func(a, b *sampledFunction) int {
		return cmp.Or(cmp.Compare(b.own(), a.own()), cmp.Compare(b.total, a.total), cmp.Compare(a.first.Function, b.first.Function))
	})
	return s.all
}

// sampledFunctions returns the user's, by falling time of their own.
func sampledFunctions(p *branch.Profile) []*sampledFunction {
	var all functionSet
	for i, stack := range p.Samples.Stacks {
		for depth, location := range stack.Locations {
			for inlined, frame := range frames(location) {
				switch f := all.charge(frame, i, stack.CPU); {
				case depth+inlined > 0:
				case stack.InKernel():
					f.system += stack.CPU
				default:
					f.self += stack.CPU
				}
			}
		}
	}
	return all.sorted()
}

package report

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
)

// frames returns a location's frames, with a stand-in if it was not resolved.
func frames(l *branch.Location) []branch.Frame {
	switch {
	case len(l.Frames) > 0:
		return l.Frames
	case l.Mapping != nil && l.Mapping.File != "":
		return []branch.Frame{{Function: "[" + strings.Trim(path.Base(l.Mapping.File), "[]") + "]"}}
	default:
		return []branch.Frame{{Function: "[unknown]"}}
	}
}

func sampled(p *branch.Profile) (samples uint64, cpu time.Duration) {
	for _, stack := range p.Samples.Stacks {
		samples += stack.Count
		cpu += stack.CPU
	}
	return samples, cpu
}

// A sampledFunction is a function that samples saw, whether or not it has counters.
type sampledFunction struct {
	// first is its frame, with the Line of its start.
	first branch.Frame
	// self leaves out the time of its callees, and total does not.
	self, total time.Duration
	// lastStack keeps a recursive stack from adding to total twice.
	lastStack int
}

// sampledFunctions returns them by falling self time.
func sampledFunctions(p *branch.Profile) []*sampledFunction {
	var all []*sampledFunction
	byName := map[[2]string]*sampledFunction{}
	for i, stack := range p.Samples.Stacks {
		leaf := true
		for _, location := range stack.Locations {
			for _, frame := range frames(location) {
				key := [2]string{frame.Function, frame.File}
				f := byName[key]
				if f == nil {
					frame.Line = frame.StartLine
					f = &sampledFunction{first: frame, lastStack: -1}
					byName[key], all = f, append(all, f)
				}
				if leaf {
					f.self += stack.CPU
				}
				if f.lastStack != i {
					f.total += stack.CPU
				}
				leaf, f.lastStack = false, i
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *sampledFunction) int {
		return cmp.Or(cmp.Compare(b.self, a.self), cmp.Compare(b.total, a.total), cmp.Compare(a.first.Function, b.first.Function))
	})
	return all
}

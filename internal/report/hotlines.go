package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
)

// A sampledLine is a line of a function that samples saw, whether or not it has counters.
type sampledLine struct {
	Function string        `json:"function"`
	File     string        `json:"file"`
	Line     int           `json:"line"`
	CPU      time.Duration `json:"cpu_ns"`
	// Self leaves out the time of its callees, but not that of its own system calls and faults.
	Self time.Duration `json:"self_ns"`

	start functionStart
	// lastStack keeps a recursive stack from adding to CPU twice.
	lastStack int
}

// A functionStart is the same for all instances of a generic function, which share their lines.
type functionStart struct {
	name, file string
	line       int
}

func startOfFrame(f branch.Frame) functionStart {
	name, _, _ := strings.Cut(f.Function, "[")
	return functionStart{name, f.File, f.StartLine}
}

// sampledLines returns them by falling self time.
func sampledLines(p *branch.Profile) []*sampledLine {
	type key struct {
		functionStart
		at int
	}
	var all []*sampledLine
	byKey, byLocation := map[key]*sampledLine{}, map[*branch.Location][]*sampledLine{}
	linesAt := func(location *branch.Location) []*sampledLine {
		lines := byLocation[location]
		if lines != nil {
			return lines
		}
		for _, f := range frames(location) {
			k := key{startOfFrame(f), f.Line}
			if byKey[k] == nil {
				byKey[k] = &sampledLine{Function: f.Function, File: f.File, Line: f.Line, start: k.functionStart}
				all = append(all, byKey[k])
			}
			lines = append(lines, byKey[k])
		}
		byLocation[location] = lines
		return lines
	}
	for i, stack := range p.Samples.Stacks {
		for depth, location := range stack.Locations {
			for inlined, l := range linesAt(location) {
				if depth+inlined == 0 {
					l.Self += stack.CPU
				}
				if l.lastStack != i+1 {
					l.CPU, l.lastStack = l.CPU+stack.CPU, i+1
				}
			}
		}
	}
	all = slices.DeleteFunc(all, func(l *sampledLine) bool { return l.Line == 0 })
	slices.SortStableFunc(all, func(a, b *sampledLine) int { return cmp.Or(cmp.Compare(b.Self, a.Self), cmp.Compare(b.CPU, a.CPU)) })
	return all
}

// timeFunctions gives each function's stop its time and its hottest line. A profile
// without counters has no listings, so its outline gets the hottest lines of all.
func (o *outliner) timeFunctions(p *branch.Profile, functions []*sampledFunction) {
	const mostLines = 1000
	lines := sampledLines(p)
	if len(p.Files) == 0 {
		o.HotLines = first(lines, mostLines)
	}
	hottest := map[functionStart]*sampledLine{}
	for _, l := range lines {
		if best := hottest[l.start]; best == nil || l.CPU > best.CPU {
			hottest[l.start] = l
		}
	}
	totals := map[[2]string]time.Duration{}
	for _, f := range functions {
		totals[[2]string{f.first.Function, f.first.File}] = f.total
	}
	for s, n := range o.numbers {
		if s.isOutcome() {
			continue
		}
		o.Stops[n].CPU = totals[[2]string{s.function.Function, s.function.File}]
		if l := hottest[startOfFrame(s.function)]; l != nil {
			o.Stops[n].HotLine = l.Line
		}
	}
}

// functionEnds returns the last line of each function that the JSON report lists for a file.
func functionEnds(file *branch.File) []int {
	ends := []int{}
	for _, f := range file.Functions {
		if !f.TopLevel {
			ends = append(ends, f.Lines.Last)
		}
	}
	return ends
}

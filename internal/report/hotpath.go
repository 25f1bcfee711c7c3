package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
)

// A stop is a function or an outcome on a path through the program.
type stop struct {
	// function is the frame without its Line. It is set for an outcome too.
	function branch.Frame
	step     branch.Step
	counted  bool
}

func (s stop) isOutcome() bool { return s.step != branch.Step{} }

// A hotStop is a stop on the hot path, with the time of the stacks that get that far.
type hotStop struct {
	stop
	cpu time.Duration
	// rival is the time that goes to the other outcomes of an outcome's decision.
	rival time.Duration
}

type route struct {
	stops []stop
	cpu   time.Duration
}

// hotPath follows the stacks from their roots, always the way that most time goes: the
// widest tower of the flame graph. Where there are counters it keeps to the counted
// code and what that calls, since that is the code that the user can change.
func hotPath(p *branch.Profile) []hotStop {
	var routes []route
	for _, stack := range p.Samples.Stacks {
		if stops := stopsOf(p, stack); len(stops) > 0 {
			routes = append(routes, route{stops, stack.CPU})
		}
	}
	var path []hotStop
	for depth := 0; ; depth++ {
		var (
			next   hotStop
			ending time.Duration
			ways   = map[stop]time.Duration{}
		)
		for _, r := range routes {
			if depth == len(r.stops) {
				ending += r.cpu
				continue
			}
			s := r.stops[depth]
			if ways[s] += r.cpu; ways[s] > next.cpu {
				next = hotStop{stop: s, cpu: ways[s]}
			}
		}
		// Past a tenth of where it began, a path is one trickle among many.
		if next.cpu <= ending || depth > 0 && next.cpu < path[0].cpu/10 {
			return path
		}
		for s, cpu := range ways {
			if s.isOutcome() && s != next.stop && s.step.Line == next.step.Line && s.step.Column == next.step.Column {
				next.rival += cpu
			}
		}
		path = append(path, next)
		routes = slices.DeleteFunc(routes, func(r route) bool { return depth == len(r.stops) || r.stops[depth] != next.stop })
	}
}

// stopsOf returns a stack root first. Recursion is cut out, so that its levels add up.
func stopsOf(p *branch.Profile, stack branch.Stack) []stop {
	var stops []stop
	entered := map[branch.Frame]int{}
	for _, location := range slices.Backward(stack.Locations) {
		for _, frame := range slices.Backward(frames(location)) {
			steps, counted := p.Enclosing[frame]
			if len(stops) == 0 && !counted && len(p.Enclosing) > 0 {
				continue
			}
			frame.Line = 0
			if at, again := entered[frame]; again {
				for _, s := range stops[at:] {
					delete(entered, s.function)
				}
				stops = stops[:at]
			}
			entered[frame] = len(stops)
			stops = append(stops, stop{function: frame, counted: counted})
			for _, step := range steps {
				stops = append(stops, stop{frame, step, counted})
			}
		}
	}
	return stops
}

// abridgePath keeps the n stops that say most: its ends, the last in counted code, those
// where time leaves the path, and the functions that those are in.
func abridgePath(path []hotStop, n int) []hotStop {
	if len(path) <= n {
		return path
	}
	lastCounted := -1
	for i, s := range path {
		if s.counted {
			lastCounted = i
		}
	}
	worth := make([]time.Duration, len(path))
	order := make([]int, len(path))
	owner := make([]int, len(path)) // the function that a stop is, or is in
	for i, s := range path {
		order[i], owner[i] = len(path)-1-i, i // of equals, the deeper comes first
		if s.isOutcome() {
			owner[i] = owner[i-1]
		}
		switch {
		case i == 0 || i == lastCounted || i == len(path)-1:
			worth[i] = path[0].cpu
		case s.step.Kind == "loop" || s.step.Kind == "range":
			worth[i] = s.cpu / 4 // a loop turns no time away, but is why there is so much
		case s.isOutcome():
			// What was spent before a guard did not take the guard's other way.
			worth[i] = s.rival
		case !s.counted && lastCounted >= 0:
			worth[i] = (path[owner[i-1]].cpu - s.cpu) / 4
		default:
			worth[i] = path[owner[i-1]].cpu - s.cpu
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(worth[b], worth[a]) })
	keep := map[int]bool{}
	for _, i := range order {
		need := 1
		if owner[i] != i && !keep[owner[i]] {
			need = 2
		}
		if len(keep)+need <= n {
			keep[i], keep[owner[i]] = true, true
		}
	}
	var kept []hotStop
	for i, s := range path {
		if keep[i] {
			kept = append(kept, s)
		}
	}
	return kept
}

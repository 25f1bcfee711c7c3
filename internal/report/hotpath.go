package report

import (
	"cmp"
	"slices"
	"strings"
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

// A route is a stack's stops, root first, by their numbers in a router.
type route struct {
	stops []int32
	cpu   time.Duration
}

// hotPath follows the stacks from their roots, always the way that most time goes: the
// widest tower of the flame graph. Where there are counters it keeps to the counted
// code and what that calls, since that is the code that the user can change.
func hotPath(p *branch.Profile) []hotStop {
	all := router{p: p, numbers: map[stop]int32{}, visits: map[*branch.Location][]visit{}}
	routes := make([]route, 0, len(p.Samples.Stacks))
	for _, stack := range p.Samples.Stacks {
		if stops := all.stopsOf(stack); len(stops) > 0 {
			routes = append(routes, route{stops, stack.CPU})
		}
	}
	var path []hotStop
	for depth := 0; ; depth++ {
		var (
			next   hotStop
			number int32
			ending time.Duration
			ways   = map[int32]time.Duration{}
		)
		for _, r := range routes {
			if depth == len(r.stops) {
				ending += r.cpu
				continue
			}
			n := r.stops[depth]
			if ways[n] += r.cpu; ways[n] > next.cpu {
				number, next.cpu = n, ways[n]
			}
		}
		// Past a tenth of where it began, a path is one trickle among many.
		if next.cpu <= ending || depth > 0 && next.cpu < path[0].cpu/10 {
			return path
		}
		next.stop = all.stops[number]
		for n, cpu := range ways {
			if s := all.stops[n]; s.isOutcome() && n != number && s.step.Line == next.step.Line && s.step.Column == next.step.Column {
				next.rival += cpu
			}
		}
		path = append(path, next)
		routes = slices.DeleteFunc(routes, func(r route) bool { return depth == len(r.stops) || r.stops[depth] != number })
	}
}

// A router numbers the stops, since stacks share their locations and are many.
type router struct {
	p       *branch.Profile
	stops   []stop
	numbers map[stop]int32
	visits  map[*branch.Location][]visit
	// entered has, by a function's number, its latest place in some route.
	entered []int
	route   []int32
}

// A visit is one frame: the stop of its function, and then those of its outcomes.
type visit struct {
	stops []int32
	// function is the same whether or not the frame is counted.
	function int32
	counted  bool
}

func (r *router) number(s stop) int32 {
	n, known := r.numbers[s]
	if !known {
		n = int32(len(r.stops))
		r.numbers[s], r.stops, r.entered = n, append(r.stops, s), append(r.entered, 0)
	}
	return n
}

// visitsAt returns a location's frames outermost first.
func (r *router) visitsAt(location *branch.Location) []visit {
	visits := r.visits[location]
	if visits != nil {
		return visits
	}
	for _, frame := range slices.Backward(frames(location)) {
		steps, counted := r.p.Enclosing[frame]
		frame.Line = 0
		v := visit{function: r.number(stop{function: frame}), counted: counted}
		v.stops = append(v.stops, r.number(stop{function: frame, counted: counted}))
		for _, step := range steps {
			v.stops = append(v.stops, r.number(stop{frame, step, counted}))
		}
		visits = append(visits, v)
	}
	r.visits[location] = visits
	return visits
}

// stopsOf returns the user's frames, root first. Recursion is cut out, so that its levels add up.
// A marker is left out, as it would join stacks that have no caller in common.
func (r *router) stopsOf(stack branch.Stack) []int32 {
	stops := r.route[:0]
	if stack.Marker() != "" {
		stack.Locations = stack.Locations[:len(stack.Locations)-1]
	}
	for _, location := range slices.Backward(stack.Locations) {
		for _, v := range r.visitsAt(location) {
			if len(stops) == 0 && !v.counted && len(r.p.Enclosing) > 0 {
				continue
			}
			// The place may be left from another route, or from a part that was cut.
			if at := r.entered[v.function]; at < len(stops) {
				if s := &r.stops[stops[at]]; !s.isOutcome() && s.function == r.stops[v.function].function {
					stops = stops[:at]
				}
			}
			r.entered[v.function] = len(stops)
			stops = append(stops, v.stops...)
		}
	}
	r.route = stops
	return slices.Clone(stops)
}

// abridgePath keeps the n stops that say most: its ends, the last in counted code, the last
// that has a name, those where time leaves the path, and the functions that those are in.
func abridgePath(path []hotStop, n int) []hotStop {
	if len(path) <= n {
		return path
	}
	lastCounted, lastNamed := -1, -1
	for i, s := range path {
		if s.counted {
			lastCounted = i
		}
		if !strings.HasPrefix(s.function.Function, "[") {
			lastNamed = i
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
		case i == 0 || i == lastCounted || i == lastNamed || i == len(path)-1:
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

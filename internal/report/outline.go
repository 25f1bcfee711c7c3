package report

import (
	"slices"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
)

// An Outline is what the HTML report shows of a whole profile beyond the JSON report.
// Only the page that it is written into reads it, so its fields are promised to nobody.
type Outline struct {
	// Root is the folder that all counted files' names begin with.
	Root string `json:"root"`
	// Absence is what an exact zero means, such as "Never ran".
	Absence string `json:"absence"`
	// Unseen says how many functions and outcomes were not seen, in the text report's words.
	Unseen  string        `json:"unseen"`
	Remarks []string      `json:"remarks"`
	Period  time.Duration `json:"period_ns"`
	// Usage says what kind of time the samples show and what they lack, in those words too.
	Usage string `json:"usage"`
	// Processes is empty unless there are several.
	Processes []outlineProcess `json:"processes"`

	Stops []outlineStop `json:"stops"`
	// Tree holds the stacks in preorder, with three numbers for each node: its depth
	// from 0, its index in Stops, and the nanoseconds of the stacks that end there.
	Tree    []int64       `json:"tree"`
	HotPath []outlineTime `json:"hot_path"`
	// Hottest are the functions with the most time of their own.
	Hottest []outlineTime `json:"hottest"`
	// HotLines are the lines with the most time of their own, if there are no counted files.
	HotLines []*sampledLine `json:"hot_lines"`
}

type outlineProcess struct {
	Name   string        `json:"name"`
	PIDs   string        `json:"pids"`
	CPU    time.Duration `json:"cpu_ns"`
	System time.Duration `json:"system_ns"`
}

// A layer is a kind of frame that is none of the user's code.
type layer string

const inKernel, ofProcess layer = "kernel", "process"

type outlineStop struct {
	Function string `json:"function"`
	Layer    layer  `json:"layer,omitempty"`
	// Where is the function's start, as text.
	Where string `json:"where"`
	// File is an index of the profile's Files, or -1 if the stop is in none or may be in several.
	File    int  `json:"file"`
	Counted bool `json:"counted,omitempty"`
	// Line is the function's first, or that of an outcome's decision.
	Line    int         `json:"line"`
	Column  int         `json:"column,omitempty"`
	Kind    branch.Kind `json:"kind,omitempty"`
	Outcome string      `json:"outcome,omitempty"`
	// CPU is a function's time in all stacks, and HotLine its line with the most of that.
	CPU     time.Duration `json:"cpu_ns,omitempty"`
	HotLine int           `json:"hot_line,omitempty"`
}

type outlineTime struct {
	Stop int           `json:"stop"`
	CPU  time.Duration `json:"cpu_ns"`
	Self time.Duration `json:"self_ns,omitempty"`
	// System is the part of Self that was spent in the kernel.
	System time.Duration `json:"system_ns,omitempty"`
}

// An outliner numbers the stops of an Outline.
type outliner struct {
	*Outline
	view    *view
	files   map[string]int
	numbers map[stop]int
	layered map[outlineStop]int32
	// counted holds the functions, as frames without a Line, that have counters.
	counted map[branch.Frame]bool
}

// OutlineOf returns a profile's outline.
func OutlineOf(p *branch.Profile) *Outline {
	const pathSteps, hottest = 14, 8
	v := newView(p, newPage(0, false))
	o := outliner{
		Outline: &Outline{Root: v.root, Absence: absence(p), Unseen: v.spellUnseen(totalCoverage(p)), Remarks: v.remarks(), Period: p.Samples.Period, Usage: strings.Join(v.spellUsage(), " ")},
		view:    v, files: sampledFiles(p), numbers: map[stop]int{}, layered: map[outlineStop]int32{}, counted: map[branch.Frame]bool{},
	}
	for frame := range p.Enclosing {
		frame.Line = 0
		o.counted[frame] = true
	}
	for _, f := range p.Skipped {
		o.Remarks = append(o.Remarks, explainSkip(p, f))
	}
	o.Remarks = append(o.Remarks, leftOutRemarks(p)...)
	for _, s := range busiestProcesses(p, hottest) {
		o.Processes = append(o.Processes, outlineProcess{Escape(s.process), s.spellPIDs(), s.cpu, s.system})
	}
	o.plant(p)
	for _, s := range abridgePath(hotPath(p), pathSteps) {
		o.HotPath = append(o.HotPath, outlineTime{Stop: o.number(s.function, s.step), CPU: s.cpu})
	}
	functions := sampledFunctions(p)
	for _, f := range first(functions, hottest) {
		if f.own() > 0 {
			o.Hottest = append(o.Hottest, outlineTime{o.number(f.first, branch.Step{}), f.total, f.own(), f.system})
		}
	}
	o.timeFunctions(p, functions)
	return o.Outline
}

// sampledFiles returns the index of the file that each path in a counted frame stands for.
// Samples cannot tell the versions of a file apart, so such files are left out.
func sampledFiles(p *branch.Profile) map[string]int {
	byName, byPath := map[string]int{}, map[string]int{}
	for i, file := range p.Files {
		if hasVersions(p.Files, i) {
			i = -1
		}
		byName[file.Name] = i
		if _, taken := byPath[file.Path]; taken {
			i = -1
		}
		byPath[file.Path] = i
	}
	files := map[string]int{}
	for frame, steps := range p.Enclosing {
		i, known := byPath[frame.File]
		if !known && len(steps) > 0 {
			i, known = byName[steps[0].File] // in a sum, the same file may have had several paths
		}
		if known && i >= 0 {
			files[frame.File] = i
		}
	}
	return files
}

func (o *outliner) number(function branch.Frame, step branch.Step) int {
	function.Line = 0
	s := stop{function: function, step: step}
	n, known := o.numbers[s]
	if known {
		return n
	}
	described := outlineStop{Function: function.Function, Where: o.view.startOf(function), File: -1, Counted: o.counted[function], Line: function.StartLine}
	if file, known := o.files[function.File]; known {
		described.File = file
	}
	if function.Function == branch.KernelFrame {
		described.Layer = inKernel
	}
	if s.isOutcome() {
		described.Where = o.view.at(step.File, step.Line)
		described.Line, described.Column, described.Kind, described.Outcome = step.Line, step.Column, step.Kind, step.Outcome
	}
	o.numbers[s] = len(o.Stops)
	o.Stops = append(o.Stops, described)
	return o.numbers[s]
}

func (o *outliner) numberIn(l layer, name string) int32 {
	described := outlineStop{Function: name, Layer: l, Where: string(l), File: -1}
	n, known := o.layered[described]
	if !known {
		n = int32(len(o.Stops))
		o.layered[described], o.Stops = n, append(o.Stops, described)
	}
	return n
}

// kernelStops returns a stack's frames in the kernel, root first.
func (o *outliner) kernelStops(stack *branch.Stack) (stops []int32) {
	for _, name := range slices.Backward(stack.Kernel) {
		if name != stack.Marker() || len(stack.Kernel) > 1 { // else the root has said it
			stops = append(stops, o.numberIn(inKernel, name))
		}
	}
	return stops
}

// plant fills in the Tree. Once the stacks are sorted, each shares with the one before it
// all that it shares with any, and so adds only the rest.
func (o *outliner) plant(p *branch.Profile) {
	type path struct {
		stops []int32
		cpu   time.Duration
	}
	stopsAt := map[*branch.Location][]int32{}
	var paths []path
	programs := countNamed(sharesOf(p, byName))
	for _, stack := range p.Samples.Stacks {
		var stops []int32
		if who := ownerOf(&stack); programs > 1 && !who.standsIn() {
			stops = append(stops, o.numberIn(ofProcess, Escape(who.process)))
		}
		for _, location := range slices.Backward(stack.Locations) {
			if stopsAt[location] == nil {
				for _, frame := range slices.Backward(frames(location)) {
					for _, step := range slices.Concat([]branch.Step{{}}, p.Enclosing[frame]) {
						stopsAt[location] = append(stopsAt[location], int32(o.number(frame, step)))
					}
				}
			}
			stops = append(stops, stopsAt[location]...)
		}
		if len(stops) == 0 {
			stops = []int32{int32(o.number(frames(&branch.Location{})[0], branch.Step{}))}
		}
		paths = append(paths, path{append(stops, o.kernelStops(&stack)...), stack.CPU})
	}
	slices.SortFunc(paths, func(a, b path) int { return slices.Compare(a.stops, b.stops) })
	var before []int32
	for _, p := range paths {
		depth := 0
		for depth < len(before) && before[depth] == p.stops[depth] {
			depth++
		}
		for ; depth < len(p.stops); depth++ {
			o.Tree = append(o.Tree, int64(depth), int64(p.stops[depth]), 0)
		}
		o.Tree[len(o.Tree)-1] += int64(p.cpu)
		before = p.stops
	}
}

package pprofexport

import (
	"slices"

	"github.com/branchd/branchd/branch"
)

// kernelFile names the mapping of the kernel's frames, as perf does. For its brackets,
// pprof looks for no such file. The mapping has no range, and its locations no address.
const kernelFile = "[kernel.kallsyms]"

// A stackWriter writes the sample types that hold CPU time.
type stackWriter struct {
	*stream
	enclosing     map[branch.Frame][]branch.Step
	mappingIDs    map[*branch.Mapping]uint64
	written       map[*branch.Location]forms
	stepIDs       map[branch.Step]uint64
	lineIDs       map[line]uint64
	kernelIDs     map[string]uint64
	kernelMapping uint64
	labels        map[*branch.Task][]label
	plain, path   []uint64 // scratch
}

// forms are a location's id, and the ids that stand for it in the type "path".
type forms struct {
	plain uint64
	path  []uint64
}

func writeStacks(s *stream, p *branch.Profile, mappingIDs map[*branch.Mapping]uint64) {
	w := stackWriter{
		stream: s, enclosing: p.Enclosing, mappingIDs: mappingIDs, written: map[*branch.Location]forms{}, stepIDs: map[branch.Step]uint64{},
		lineIDs: map[line]uint64{}, kernelIDs: map[string]uint64{}, labels: map[*branch.Task][]label{},
	}
	for i := range p.Samples.Stacks {
		w.stack(&p.Samples.Stacks[i])
	}
}

// stack writes the time of a stack in the kernel apart from its count. `go build -pgo`
// reads the type "samples", and of each sample only the first two locations, so there the
// kernel's frames would take the weight of the calls that led to them. Read joins the two.
func (w *stackWriter) stack(stack *branch.Stack) {
	kernel := w.spell(stack)
	labels, known := w.labels[stack.Task]
	if !known {
		labels = w.taskLabels(stack.Task)
		w.labels[stack.Task] = labels
	}
	v := values{typeCPU: uint64(stack.CPU)}
	if slices.Equal(w.plain, w.path) {
		v[typePath] = v[typeCPU]
	} else {
		w.sample(w.path, values{typePath: v[typeCPU]}, labels...)
	}
	// A count without time, as of an imported event, has no other place for its frames.
	if kernel == 0 || kernel == len(w.plain) || stack.Count == 0 || stack.CPU == 0 {
		v[typeSamples] = stack.Count
		w.sample(w.plain, v, labels...)
		return
	}
	w.sample(w.plain, v, labels...)
	w.sample(w.plain[kernel:], values{typeSamples: stack.Count}, labels...)
}

// spell sets plain and path to a stack's locations, and returns how many are the kernel's.
func (w *stackWriter) spell(stack *branch.Stack) (kernel int) {
	w.plain = w.plain[:0]
	for _, name := range stack.Kernel {
		w.plain = append(w.plain, w.kernelLocation(name))
	}
	w.path = append(w.path[:0], w.plain...)
	if len(stack.Locations) == 1 && stack.Marker() == branch.KernelFrame && slices.Equal(stack.Kernel, []string{branch.KernelFrame}) {
		return 1 // once says it all
	}
	for _, location := range stack.Locations {
		f, known := w.written[location]
		if !known {
			f.plain = w.plainLocation(location, w.mappingIDs[location.Mapping])
			if f.path = w.pathLocations(location); f.path == nil {
				f.path = []uint64{f.plain}
			}
			w.written[location] = f
		}
		w.plain, w.path = append(w.plain, f.plain), append(w.path, f.path...)
	}
	return len(stack.Kernel)
}

func (w *stackWriter) kernelLocation(name string) uint64 {
	if w.kernelMapping == 0 {
		w.kernelMapping = w.mapping(&branch.Mapping{File: kernelFile}, true)
	}
	if w.kernelIDs[name] == 0 {
		w.kernelIDs[name] = w.location(w.kernelMapping, 0, w.line(branch.Frame{Function: name}))
	}
	return w.kernelIDs[name]
}

// pathLocations returns l's frames with the outcomes between them, leaf first, or nil
// if there are no outcomes. Each is a location, since pprof marks what shares one as inlined.
func (w *stackWriter) pathLocations(l *branch.Location) []uint64 {
	if !slices.ContainsFunc(l.Frames, func(f branch.Frame) bool { return len(w.enclosing[f]) > 0 }) {
		return nil
	}
	var ids []uint64
	for _, frame := range l.Frames {
		for _, step := range slices.Backward(w.enclosing[frame]) {
			if w.stepIDs[step] == 0 {
				w.stepIDs[step] = writeStep(w.stream, step, w.intern(frame.File))
			}
			ids = append(ids, w.stepIDs[step])
		}
		at := w.line(frame)
		if w.lineIDs[at] == 0 {
			w.lineIDs[at] = w.location(0, 0, at)
		}
		ids = append(ids, w.lineIDs[at])
	}
	return ids
}

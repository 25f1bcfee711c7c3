package pprofexport

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/branch"
)

// A stackReader has stacks share their locations and tasks.
type stackReader struct {
	locations map[*profile.Location]*branch.Location
	mappings  map[*profile.Mapping]*branch.Mapping
	tasks     taskReader
	// noUser is the location of the stacks that have only the kernel's frames.
	noUser *branch.Location
}

func readStacks(stored *profile.Profile) ([]branch.Stack, error) {
	count, cpu := valueIndex(stored, typeSamples), valueIndex(stored, typeCPU)
	if cpu < 0 {
		return nil, fmt.Errorf("the profile holds %.40q, not CPU time: read it with `go tool pprof`", stored.SampleType[0].Type)
	}
	r := stackReader{
		locations: map[*profile.Location]*branch.Location{}, mappings: map[*profile.Mapping]*branch.Mapping{},
		noUser: &branch.Location{Frames: []branch.Frame{{Function: branch.KernelFrame}}},
	}
	for _, m := range stored.Mapping {
		r.mappings[m] = &branch.Mapping{Start: m.Start, Limit: m.Limit, Offset: m.Offset, File: m.File, BuildID: m.BuildID}
	}
	var stacks []branch.Stack
	for _, s := range stored.Sample {
		stack := r.stack(s)
		if stack.CPU = time.Duration(s.Value[cpu]); count >= 0 {
			stack.Count = uint64(s.Value[count])
		}
		if last := len(stacks) - 1; last >= 0 && isCountOf(&stack, &stacks[last]) {
			stacks[last].Count = stack.Count
		} else {
			stacks = append(stacks, stack)
		}
	}
	return stacks, nil
}

// isCountOf recognizes the two halves of a stack in the kernel. Those that another
// tool has parted stay two stacks, with the same totals.
func isCountOf(count, timed *branch.Stack) bool {
	return count.CPU == 0 && !count.InKernel() && timed.Count == 0 && timed.InKernel() &&
		count.Task == timed.Task && slices.Equal(count.Locations, timed.Locations)
}

func (r *stackReader) stack(s *profile.Sample) branch.Stack {
	stack := branch.Stack{Task: r.tasks.of(s)}
	user := s.Location
	for len(user) > 0 && inKernel(user[0]) {
		stack.Kernel, user = append(stack.Kernel, user[0].Line[0].Function.Name), user[1:]
	}
	stack.Locations = make([]*branch.Location, len(user))
	for i, l := range user {
		if r.locations[l] == nil {
			r.locations[l] = &branch.Location{Mapping: r.mappings[l.Mapping], Address: l.Address, Frames: readFrames(l)}
		}
		stack.Locations[i] = r.locations[l]
	}
	if len(user) == 0 && stack.InKernel() {
		stack.Locations = append(stack.Locations, r.noUser)
	}
	return stack
}

func inKernel(l *profile.Location) bool {
	return l.Mapping != nil && l.Mapping.File == kernelFile && len(l.Line) == 1
}

func readFrames(l *profile.Location) []branch.Frame {
	var frames []branch.Frame
	for _, line := range l.Line {
		frames = append(frames, frameOf(line))
	}
	return frames
}

func frameOf(line profile.Line) branch.Frame {
	f := line.Function
	frame := branch.Frame{Function: f.Name, File: f.Filename, Line: int(line.Line), StartLine: int(f.StartLine)}
	if f.SystemName != f.Name {
		frame.Symbol = f.SystemName
	}
	return frame
}

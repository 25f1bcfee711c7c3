package stacks

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/stacks/jit"
)

// export fills in the stacks, once their places are resolved.
func (t *table) export(result *branch.Samples) {
	t.index, t.byKey = nil, nil
	views := map[view]*branch.Location{}
	result.Stacks = slices.Grow(result.Stacks, len(t.list))
	for _, stack := range t.list {
		key := []byte(stack.key)
		result.Stacks = append(result.Stacks, branch.Stack{
			Task: t.tasks.values[binary.NativeEndian.Uint32(key)], Kernel: t.kernels.values[binary.NativeEndian.Uint32(key[4:])],
			Locations: t.locations(key[keyHead:], views),
			Count:     stack.count, CPU: cmp.Or(stack.cpu, time.Duration(stack.count)*result.Period),
		})
	}
	if t.kernelErr != nil {
		result.Notes.Add(branch.NamesMissing.Notef("frames in the kernel have no names, as %v", t.kernelErr))
	}
	result.Notes.Add(strippedNotes(result.Stacks, t.files.symfs)...)
	result.Notes.Add(pythonNotes(result.Stacks)...)
	result.Lost += t.lost
	if t.shortened > 0 {
		result.Notes = append(result.Notes, branch.StacksIncomplete.Notef("%d samples lack their outer frames, as there were too many distinct stacks", t.shortened).Fix("use a shorter window or a lower frequency"))
	}
}

// locations shows the places that have some ids.
func (t *table) locations(ids []byte, views map[view]*branch.Location) []*branch.Location {
	locations := make([]*branch.Location, 0, len(ids)/4)
	panicking := false
	for id := range slices.Chunk(ids, 4) {
		p := t.places[binary.NativeEndian.Uint32(id)]
		v := view{p, panicking}
		location, ok := views[v]
		if !ok {
			location = v.location(t.hooks)
			views[v] = location
		}
		if location != nil {
			locations = append(locations, location)
		}
		if panicking = false; len(p.frames) > 0 {
			outermost := p.frames[len(p.frames)-1]
			if panicking = isPanic(outermost); isGoRoot(outermost) {
				break
			}
		}
	}
	switch {
	case t.hooks.listsCode(locations):
		return listingCode
	case len(locations) == 0:
		return append(locations, t.places[binary.NativeEndian.Uint32(ids)].bare(t.hooks))
	}
	return locations
}

// isGoRoot recognizes the functions that Go's threads and goroutines start in. Older
// runtimes leave a stale frame pointer there.
func isGoRoot(frame symbol.Frame) bool {
	return frame.Function == "runtime.goexit" || frame.Function == "runtime.mstart" || frame.Function == "runtime.rt0_go"
}

// listingCode stands for the time that V8 takes to list its code for the addon. That is
// branchd's doing, and not that of the function which it interrupted.
var listingCode = []*branch.Location{{Frames: []branch.Frame{{Function: "[branchd: listing V8's code]"}}}}

// listsCode looks for V8's logger, or for any other of V8's internals that the addon calls itself.
func (h *Hooks) listsCode(locations []*branch.Location) bool {
	for i, l := range locations {
		if len(l.Frames) == 0 {
			continue
		}
		name, internal := strings.CutPrefix(l.Frames[len(l.Frames)-1].Function, "v8::internal::")
		if internal && (strings.HasPrefix(name, "ExistingCodeLogger::Log") || i+1 < len(locations) && h.inAddon(locations[i+1])) {
			return true
		}
	}
	return false
}

func (h *Hooks) inAddon(l *branch.Location) bool {
	return l.Mapping != nil && h.IsAddon(l.Mapping.File)
}

// A view is a place as a stack shows it. Like Go's runtime, a stack hides wrappers,
// but for one that panicked instead of calling what it wraps.
type view struct {
	*place
	calledPanic bool
}

// location returns nil if every frame is hidden.
func (v view) location(hooks *Hooks) *branch.Location {
	location := v.unnamed()
	calledPanic := v.calledPanic
	for _, frame := range v.frames {
		frame.Function = jit.Shown(frame.Function)
		if (!frame.Wrapper || calledPanic) && !hooks.IsHelper(frame.Function) && frame.Function != "runtime.goexit" && frame.Function != "" {
			location.Frames = append(location.Frames, frame.Frame)
		}
		calledPanic = isPanic(frame)
	}
	if len(location.Frames) == 0 && len(v.frames) > 0 {
		return nil
	}
	return location
}

// bare is the place of a sample that has only hidden frames.
func (p *place) bare(hooks *Hooks) *branch.Location {
	location := p.unnamed()
	for _, frame := range p.frames {
		if !hooks.IsHelper(frame.Function) {
			location.Frames = append(location.Frames, frame.Frame)
		}
	}
	return location
}

func (p *place) unnamed() *branch.Location {
	location := &branch.Location{Address: uint64(p.address)}
	if p.mapping != nil {
		location.Mapping = p.mapping.exported
	}
	return location
}

func isPanic(frame symbol.Frame) bool {
	return frame.Function == "runtime.gopanic" || frame.Function == "runtime.sigpanic" || frame.Function == "runtime.panicwrap"
}

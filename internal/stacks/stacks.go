package stacks

import (
	"cmp"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks/jit"
	"github.com/branchd/branchd/sampler"
)

// Bounds on memory. Past the first, new stacks keep their two innermost places;
// past the others, samples of new code or new stacks count as lost.
const (
	maxStackBytes = 16 << 20
	maxPlaces     = 1 << 18
	maxStacks     = 1 << 19
)

// A place is an instruction that was sampled, or a call that was on a stack.
type place struct {
	placeKey
	id     uint32
	frames []symbol.Frame
	// frameSize is the distance from SP to the return address, or -1 if unknown.
	frameSize int
	sized     bool
}

type placeKey struct {
	mapping *mapping // nil for an address in none
	address process.Address
	// These are set in generated code, where an address alone says nothing.
	generated *generated
	spot      jit.Spot
}

// stacks counts the samples of each distinct stack.
type stacks struct {
	objects *objects
	byKey   map[placeKey]*place
	places  []*place // by id
	// index finds a stack in list by its key: its places' ids, leaf first.
	index map[string]int
	list  []counted
	size  int // of the keys
	key   []byte
	// weights is nil but in a replay.
	weights map[weighed]uint64

	count           atomic.Uint64
	shortened, lost uint64
}

// weighed names the samples of one stack, by its place in list, that have one unit.
type weighed struct{ stack, unit int }

type counted struct {
	key   string
	count uint64
	cpu   time.Duration // of samples that came with their own
}

func newStacks(objects *objects) *stacks {
	return &stacks{objects: objects, byKey: map[placeKey]*place{}, index: map[string]int{}}
}

// place returns nil if there are too many.
func (s *stacks) place(key placeKey) *place {
	p := s.byKey[key]
	if p == nil && len(s.places) < maxPlaces {
		p = &place{placeKey: key, id: uint32(len(s.places)), frameSize: -1}
		s.byKey[key] = p
		s.places = append(s.places, p)
		if m := key.mapping; m != nil && m.object != nil && key.generated == nil {
			m.object.places = append(m.object.places, p)
		}
	}
	return p
}

// placesOf returns the places of a sample, leaf first, and whether those are all.
func (s *stacks) placesOf(in *space, sample sampler.Sample) (places []*place, whole bool) {
	if g := in.generated; g != nil && !s.isGo(in.find(sample.Stack[0])) {
		return g.placesOf(s, sample)
	}
	leaf := s.place(placeKey{mapping: in.find(sample.Stack[0]), address: sample.Stack[0]})
	if leaf == nil {
		return nil, false
	}
	places = append(make([]*place, 0, len(sample.Stack)+1), leaf)
	for _, returnAddress := range s.callers(leaf, sample) {
		// One less is in the call instruction, and so on its line.
		m := in.find(returnAddress - 1)
		if m == nil {
			break // the walk has left the frames, in code that keeps no frame pointer
		}
		p := s.place(placeKey{mapping: m, address: returnAddress - 1})
		if p == nil {
			return places, false
		}
		places = append(places, p)
	}
	return places, true
}

func (s *stacks) isGo(m *mapping) (is bool) {
	if m != nil && m.object != nil {
		s.objects.read(m.object, func(file *symbol.File) { is = file.IsGo() })
	}
	return is
}

func (s *stacks) add(in *space, sample sampler.Sample, weight Weight) {
	if len(sample.Stack) == 0 {
		sample.Stack = []process.Address{0} // the time counts, though it has no place
	}
	places, whole := s.placesOf(in, sample)
	if len(places) == 0 {
		s.lost++
		return
	}
	if !whole {
		s.shortened++
	}
	s.key = s.key[:0]
	for _, p := range places {
		s.key = binary.NativeEndian.AppendUint32(s.key, p.id)
	}
	i, known := s.index[string(s.key)]
	if !known && s.size > maxStackBytes && len(s.key) > 8 {
		s.shortened++
		s.key = s.key[:8]
		i, known = s.index[string(s.key)]
	}
	if !known {
		if i = len(s.list); i >= maxStacks {
			s.lost++
			return
		}
		s.list = append(s.list, counted{key: string(s.key)})
		s.index[s.list[i].key] = i
		s.size += len(s.key)
	}
	s.list[i].count++
	if weight.Amount > 0 {
		s.weights[weighed{i, weight.Unit}] += weight.Amount
	}
	s.count.Add(1)
}

// callers returns a sample's return addresses. In a function that has no frame, or
// is setting one up or taking it down, BP is still the caller's, and so the walk
// skips the caller. Go's tables say where on the stack its address is.
func (s *stacks) callers(leaf *place, sample sampler.Sample) []process.Address {
	walked := sample.Stack[1:]
	if m := leaf.mapping; len(sample.Top) > 0 && !leaf.sized && m != nil && m.object != nil {
		leaf.sized = true
		s.objects.read(m.object, func(file *symbol.File) {
			if size, ok := file.FrameSize(m.OffsetOf(leaf.address)); ok {
				leaf.frameSize = size
			}
		})
	}
	const word = 8
	slot := sample.SP + process.Address(leaf.frameSize)
	if leaf.frameSize < 0 || len(sample.Top) == 0 || sample.BP == slot-word {
		return walked
	}
	if leaf.frameSize/word >= len(sample.Top) {
		return nil // no callers are better than a wrong one
	}
	return slices.Insert(walked, 0, sample.Top[leaf.frameSize/word])
}

// export fills in the stacks, once their places are resolved.
func (s *stacks) export(result *branch.Samples) {
	s.index, s.byKey = nil, nil
	views := map[view]*branch.Location{}
	result.Stacks = make([]branch.Stack, 0, len(s.list))
	for _, stack := range s.list {
		locations := make([]*branch.Location, 0, len(stack.key)/4)
		panicking := false
		for key := []byte(stack.key); len(key) > 0; key = key[4:] {
			p := s.places[binary.NativeEndian.Uint32(key)]
			v := view{p, panicking}
			location, ok := views[v]
			if !ok {
				location = v.location()
				views[v] = location
			}
			if location != nil {
				locations = append(locations, location)
			}
			panicking = len(p.frames) > 0 && isPanic(p.frames[len(p.frames)-1])
		}
		if listsCode(locations) {
			locations = listingCode
		}
		if len(locations) == 0 {
			locations = append(locations, s.places[binary.NativeEndian.Uint32([]byte(stack.key))].bare())
		}
		result.Stacks = append(result.Stacks, branch.Stack{
			Locations: locations, Count: stack.count, CPU: cmp.Or(stack.cpu, time.Duration(stack.count)*result.Period),
		})
	}
	result.Lost += s.lost
	if s.shortened > 0 {
		result.Notes = append(result.Notes, branch.StacksIncomplete.Notef("%d samples lack their outer frames, as there were too many distinct stacks", s.shortened).Fix("use a shorter window or a lower frequency"))
	}
}

// listingCode stands for the time that V8 takes to list its code for the addon. That is
// branchd's doing, and not that of the function which it interrupted.
var listingCode = []*branch.Location{{Frames: []branch.Frame{{Function: "[branchd: listing V8's code]"}}}}

// listsCode looks for V8's logger, or for any other of V8's internals that the addon calls itself.
func listsCode(locations []*branch.Location) bool {
	for i, l := range locations {
		if len(l.Frames) == 0 {
			continue
		}
		name, internal := strings.CutPrefix(l.Frames[len(l.Frames)-1].Function, "v8::internal::")
		if internal && (strings.HasPrefix(name, "ExistingCodeLogger::Log") || i+1 < len(locations) && inAddon(locations[i+1])) {
			return true
		}
	}
	return false
}

var addonPath = regexp.MustCompile(`/js-[0-9a-f]+/addon\.node$`)

func inAddon(l *branch.Location) bool {
	return l.Mapping != nil && addonPath.MatchString(l.Mapping.File)
}

// A view is a place as a stack shows it. Like Go's runtime, a stack hides wrappers,
// but for one that panicked instead of calling what it wraps.
type view struct {
	*place
	calledPanic bool
}

// location returns nil if every frame is hidden.
func (v view) location() *branch.Location {
	location := v.unnamed()
	calledPanic := v.calledPanic
	for _, frame := range v.frames {
		frame.Function = jit.Shown(frame.Function)
		if (!frame.Wrapper || calledPanic) && !isHelper(frame) && frame.Function != "runtime.goexit" && frame.Function != "" {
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
func (p *place) bare() *branch.Location {
	location := p.unnamed()
	for _, frame := range p.frames {
		if !isHelper(frame) {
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

// isHelper recognizes what the Go engine compiles into a prepared program.
func isHelper(frame symbol.Frame) bool { return strings.Contains(frame.Function, "_branchd_") }

func isPanic(frame symbol.Frame) bool {
	return frame.Function == "runtime.gopanic" || frame.Function == "runtime.sigpanic" || frame.Function == "runtime.panicwrap"
}

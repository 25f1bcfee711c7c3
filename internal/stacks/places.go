package stacks

import (
	"slices"

	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// placesOf returns the places of a sample, leaf first, and how that list ends.
func (t *table) placesOf(in *space, sample *sampler.Sample) (places []*place, end sampler.WalkEnd) {
	if g := in.generated; g != nil && !t.isGo(in.find(sample.Stack[0])) {
		return g.placesOf(t, sample)
	}
	leaf := t.place(placeKey{mapping: in.find(sample.Stack[0]), address: sample.Stack[0]})
	if leaf == nil {
		return nil, sampler.Truncated
	}
	places = append(make([]*place, 0, len(sample.Stack)+2), leaf)
	callers, found := t.callers(leaf, sample)
	if !found {
		return places, broken(sample)
	}
	for _, returnAddress := range callers {
		// One less is in the call instruction, and so on its line.
		m := in.find(returnAddress - 1)
		if m == nil {
			return places, broken(sample)
		}
		p := t.place(placeKey{mapping: m, address: returnAddress - 1})
		if p == nil {
			return places, t.shorten()
		}
		places = append(places, p)
	}
	return places, sample.End
}

// broken ends a walk that has left the frames. One by frame pointers alone always does so at last.
func broken(sample *sampler.Sample) sampler.WalkEnd {
	if sample.End == sampler.Unchecked {
		return sampler.Unchecked
	}
	return sampler.Broken
}

// shorten ends a stack for which there is no room.
func (t *table) shorten() sampler.WalkEnd {
	t.shortened++
	return sampler.Truncated
}

func (t *table) isGo(m *Mapping) bool { return m != nil && m.file != nil && t.files.isGo(m.file) }

// callers returns a sample's return addresses. In a function that has no frame, or
// is setting one up or taking it down, BP is still the caller's, and so the walk
// skips the caller. Go's tables say where on the stack its address is.
func (t *table) callers(leaf *place, sample *sampler.Sample) (_ []process.Address, found bool) {
	walked := sample.Stack[1:]
	if m := leaf.mapping; len(sample.Top) > 0 && !leaf.sized && m != nil && m.file != nil {
		leaf.sized = true
		_ = t.files.read(m.file, func(symbols *symbol.File) {
			if size, ok := symbols.FrameSize(m.OffsetOf(leaf.address)); ok {
				leaf.frameSize = size
			}
		})
	}
	if arch == unwind.ARM64 && leaf.frameSize >= 0 && len(sample.Top) > 0 {
		return goCallersARM64(sample, leaf.frameSize), true
	}
	slot := sample.SP + process.Address(leaf.frameSize)
	if leaf.frameSize < 0 || len(sample.Top) == 0 || sample.BP == slot-word {
		return walked, true
	}
	if leaf.frameSize/word >= len(sample.Top) {
		return nil, false // no callers are better than a wrong one
	}
	return slices.Insert(walked, 0, sample.Top[leaf.frameSize/word]), true
}

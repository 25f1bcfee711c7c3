package stacks

import (
	"slices"

	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// placesOf returns the places of a sample, leaf first, and whether those are all.
func (t *table) placesOf(in *space, sample sampler.Sample) (places []*place, whole bool) {
	if g := in.generated; g != nil && !t.isGo(in.find(sample.Stack[0])) {
		return g.placesOf(t, sample)
	}
	leaf := t.place(placeKey{mapping: in.find(sample.Stack[0]), address: sample.Stack[0]})
	if leaf == nil {
		return nil, false
	}
	places = append(make([]*place, 0, len(sample.Stack)+1), leaf)
	for _, returnAddress := range t.callers(leaf, sample) {
		// One less is in the call instruction, and so on its line.
		m := in.find(returnAddress - 1)
		if m == nil {
			break // the walk has left the frames, in code that keeps no frame pointer
		}
		p := t.place(placeKey{mapping: m, address: returnAddress - 1})
		if p == nil {
			return places, false
		}
		places = append(places, p)
	}
	return places, true
}

func (t *table) isGo(m *Mapping) bool { return m != nil && m.file != nil && t.files.isGo(m.file) }

// callers returns a sample's return addresses. In a function that has no frame, or
// is setting one up or taking it down, BP is still the caller's, and so the walk
// skips the caller. Go's tables say where on the stack its address is.
func (t *table) callers(leaf *place, sample sampler.Sample) []process.Address {
	walked := sample.Stack[1:]
	if m := leaf.mapping; len(sample.Top) > 0 && !leaf.sized && m != nil && m.file != nil {
		leaf.sized = true
		_ = t.files.read(m.file, func(symbols *symbol.File) {
			if size, ok := symbols.FrameSize(m.OffsetOf(leaf.address)); ok {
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

package stacks

import (
	"encoding/binary"
	"time"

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
	mapping *Mapping // nil for an address in none
	address process.Address
	// These are set in generated code, where an address alone says nothing.
	generated *generated
	spot      jit.Spot
}

// A table counts the samples of each distinct stack.
type table struct {
	files  *files
	hooks  *Hooks
	byKey  map[placeKey]*place
	places []*place // by id
	// index finds a stack in list by its key: its places' ids, leaf first.
	index map[string]int
	list  []counted
	size  int // of the keys
	key   []byte
	// weights is empty but in a replay.
	weights map[weighed]uint64

	count, shortened, lost uint64
}

// weighed names the samples of one stack, by its place in list, that have one unit.
type weighed struct{ stack, unit int }

type counted struct {
	key   string
	count uint64
	cpu   time.Duration // of samples that came with their own
}

func newTable(files *files, hooks *Hooks) *table {
	return &table{files: files, hooks: hooks, byKey: map[placeKey]*place{}, index: map[string]int{}, weights: map[weighed]uint64{}}
}

// place returns nil if there are too many.
func (t *table) place(key placeKey) *place {
	p := t.byKey[key]
	if p == nil && len(t.places) < maxPlaces {
		p = &place{placeKey: key, frameSize: -1}
		t.keep(p)
		if m := key.mapping; m != nil && m.file != nil && key.generated == nil {
			m.file.places = append(m.file.places, p)
		}
	}
	return p
}

func (t *table) keep(p *place) {
	p.id = uint32(len(t.places))
	t.byKey[p.placeKey], t.places = p, append(t.places, p)
}

// add reports whether there was room for the sample.
func (t *table) add(in *space, sample sampler.Sample, weight Weight) bool {
	if len(sample.Stack) == 0 {
		sample.Stack = []process.Address{0} // the time counts, though it has no place
	}
	places, whole := t.placesOf(in, sample)
	if len(places) == 0 {
		t.lost++
		return false
	}
	if !whole {
		t.shortened++
	}
	t.key = t.key[:0]
	for _, p := range places {
		t.key = binary.NativeEndian.AppendUint32(t.key, p.id)
	}
	i, known := t.index[string(t.key)]
	if !known && t.size > maxStackBytes && len(t.key) > 8 {
		t.shortened++
		t.key = t.key[:8]
		i, known = t.index[string(t.key)]
	}
	if !known {
		if i = len(t.list); i >= maxStacks {
			t.lost++
			return false
		}
		t.list = append(t.list, counted{key: string(t.key)})
		t.index[t.list[i].key] = i
		t.size += len(t.key)
	}
	t.list[i].count++
	if weight.Amount > 0 {
		t.weights[weighed{i, weight.Unit}] += weight.Amount
	}
	t.count++
	return true
}

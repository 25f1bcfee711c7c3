package stacks

import (
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks/jit"
	"github.com/branchd/branchd/sampler"
)

// Bounds on memory. Past the first, new stacks keep their two innermost places;
// past the others, samples count as lost.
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
	// name is set alone, for a frame that stands for no one function.
	name string
}

// A table counts the samples of each distinct stack.
type table struct {
	files  *files
	hooks  *Hooks
	byKey  map[placeKey]*place
	places []*place // by id
	// index finds a stack in list by its key: the ids of its task, its kernel frames and its places, leaf first.
	index   map[string]int
	list    []counted
	size    int // of the keys
	key     []byte
	tasks   numbered[*branch.Task]
	kernels numbered[[]string]
	// kernelErr is why the kernel's frames have no names.
	kernelErr error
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

// rootNames mark the stacks that are not whole.
var rootNames = map[sampler.WalkEnd]string{sampler.Truncated: branch.TruncatedStack, sampler.Broken: branch.BrokenStack}

// named returns the place of a frame that stands for no one function. There is always room for those few.
func (t *table) named(name string) *place {
	key := placeKey{name: name}
	if t.byKey[key] == nil {
		t.keep(&place{placeKey: key, frames: []symbol.Frame{{Frame: branch.Frame{Function: name}}}})
	}
	return t.byKey[key]
}

// keyHead is the size of the ids in a key that come before those of the places.
const keyHead = 8

func (t *table) setKey(task, kernel uint32, places []*place, end sampler.WalkEnd) {
	t.key = binary.NativeEndian.AppendUint32(binary.NativeEndian.AppendUint32(t.key[:0], task), kernel)
	for _, p := range places {
		t.key = binary.NativeEndian.AppendUint32(t.key, p.id)
	}
	if name := rootNames[end]; name != "" {
		t.key = binary.NativeEndian.AppendUint32(t.key, t.named(name).id)
	}
}

// add reports whether there was room for the sample.
func (t *table) add(in *space, sample *sampler.Sample, weight Weight) bool {
	var (
		places []*place
		end    sampler.WalkEnd
	)
	switch {
	case len(sample.Stack) == 0 && sample.InKernel:
		places = []*place{t.named(branch.KernelFrame)}
	case len(sample.Stack) == 0:
		sample.Stack = []process.Address{0} // the time counts, though it has no place
		fallthrough
	default:
		places, end = t.placesOf(in, sample)
	}
	if len(places) == 0 || len(t.list) >= maxStacks {
		t.lost++
		return false
	}
	names := t.kernelNames(sample)
	task, kernel := t.taskOf(sample), t.kernels.id(strings.Join(names, "\n"), func() []string { return names })
	t.setKey(task, kernel, places, end)
	i, known := t.index[string(t.key)]
	if !known && t.size > maxStackBytes && len(places) > 2 {
		t.setKey(task, kernel, places[:2], t.shorten())
		i, known = t.index[string(t.key)]
	}
	if !known {
		i = len(t.list)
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

func (t *table) taskOf(s *sampler.Sample) uint32 {
	return t.tasks.id(fmt.Sprintf("%d%q%q%q", s.PID, s.ProcessName, s.ThreadName, s.Labels), func() *branch.Task {
		if s.ProcessName == "" && s.ThreadName == "" {
			return nil
		}
		return &branch.Task{PID: s.PID, Process: s.ProcessName, Thread: s.ThreadName, Labels: s.Labels}
	})
}

// numbered gives ids to values, by a text that tells them apart.
type numbered[T any] struct {
	ids    map[string]uint32
	values []T
}

func (n *numbered[T]) id(text string, value func() T) uint32 {
	id, known := n.ids[text]
	if !known {
		if n.ids == nil {
			n.ids = map[string]uint32{}
		}
		id = uint32(len(n.values))
		n.ids[text], n.values = id, append(n.values, value())
	}
	return id
}

package live

import (
	"errors"
	"slices"

	"github.com/branchd/branchd/internal/process"
)

// A reading is the counts of an image since it was put in.
type reading struct {
	of     *installed
	values []uint64
	doubt  Doubt
}

// Doubt is the reasons why counts may not be exact.
type Doubt struct {
	// Short says that the counters were off for a while, and Threads that some had none.
	Short, Threads bool
	// Missing marks the modules that were unloaded or changed. It may be nil.
	Missing []bool
	// Bound is how far a derived count may be off: the threads whose places are not known.
	Bound uint64
}

func (in *installed) newCells() []uint64 { return make([]uint64, in.Settings.Stride/8) }

// readAsIs is exact only while the counters are off.
func (t *target) readAsIs() (*reading, error) {
	if t.in.file == nil {
		return nil, errors.New("they are those of the process that forked it")
	}
	cells := t.in.newCells()
	if err := t.in.sum(cells, func() {}); err != nil {
		return nil, err
	}
	r, threads, err := t.in.solve(cells)
	if t.in.Derives && !t.in.still {
		r.doubt.Bound = threads
	}
	return r, err
}

// readPaused reads the counters as they would be if they went off.
func (t *target) readPaused() (*reading, error) {
	cells, doubled := t.in.newCells(), false
	clear(cells) // which takes its faults out of the pause
	err := t.paused(func(pause *process.Pause) error {
		positions, err := t.settled(pause)
		if err != nil {
			return err
		}
		t.lookForMissing()
		doubled = t.in.doubled(pause.Threads)
		for _, p := range positions {
			for _, a := range t.leaving(p) {
				cells[a.cell%len(cells)] += a.n
			}
		}
		return t.in.sum(cells, pause.Progress)
	})
	if err != nil {
		return nil, err
	}
	r, _, err := t.in.solve(cells)
	r.doubt.Threads = r.doubt.Threads || doubled
	return r, err
}

// solve also gives the number of slabs in use.
func (in *installed) solve(cells []uint64) (r *reading, threads uint64, err error) {
	r = &reading{of: in, values: make([]uint64, 0, in.Values())}
	for i := range in.Modules {
		m := &in.Modules[i]
		r.values = append(r.values, m.Table.Solve(cells[m.FirstCell:])...)
	}
	for i, value := range r.values {
		r.values[i] = uint64(max(int64(value), 0)) // as it may be within the bound
	}
	owners, err := in.owners()
	r.doubt = Doubt{Threads: owners[0] > 0, Missing: slices.Clone(in.missing)}
	return r, uint64(len(slices.DeleteFunc(owners[1:], func(owner uint64) bool { return owner == 0 }))), err
}

func between(from, to *reading) (values []uint64, doubt Doubt) {
	values, doubt = slices.Clone(to.values), to.doubt
	if from.of != to.of { // another holder has put in an image since
		doubt.Short = true
		return values, doubt
	}
	for i := range values {
		values[i] -= min(from.values[i], values[i])
	}
	doubt.Threads, doubt.Bound = doubt.Threads || from.doubt.Threads, doubt.Bound+from.doubt.Bound
	return values, doubt
}

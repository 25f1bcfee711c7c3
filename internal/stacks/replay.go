package stacks

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// A Recording has the files of samples that were taken elsewhere.
type Recording interface {
	// Open is called once for each file that a sample falls in, "[vdso]" included. It
	// gives the very build that was mapped, or else an error.
	Open(m process.Mapping) (*os.File, error)
	// Symfs has debug files, or is nil.
	Symfs() *symfs.Folder
}

// A Weight is what a sample stands for, in a unit such as the cycles of one kind of core.
// Their speed is known only once all samples have been seen.
type Weight struct {
	Unit   int
	Amount uint64
}

// maxSpans bounds memory, as each fork copies the mappings of its parent.
const maxSpans = 1 << 24

// A Replay is a Builder that is fed, in order, with what a recording holds. It never
// looks at this machine's processes.
type Replay struct {
	tracker   *tracker
	recording Recording
	spans     int // of all spaces. Past maxSpans the replay has failed
}

// NewReplay begins a replay, which the caller must Close.
func NewReplay(recording Recording, hooks Hooks) *Replay {
	return &Replay{tracker: newTracker(Options{Hooks: hooks, Symfs: recording.Symfs()}), recording: recording}
}

// Map reports new executable memory. m.File tells the recording's files apart, and is zero
// where none backs the memory. The GNU build id is in hex, or empty.
func (r *Replay) Map(pid int, m process.Mapping, buildID string) {
	c := r.tracker.files
	switch {
	case m.File.Inode != 0 && c.byID[m.File] == nil:
		c.byID[m.File] = &file{path: m.Path, openLate: func() (*os.File, error) { return r.recording.Open(m) }, openDebug: symfs.Open}
	case m.File.Inode == 0 && m.Path == vdsoName:
		m.Path = "" // or it would be taken for this machine's
	}
	mapped := c.mapping(m)
	mapped.exported.BuildID = buildID
	r.change(pid, func() { r.tracker.space(pid).insert(mapped) })
}

// Fork reports a new task: a thread if child equals parent, else a process.
func (r *Replay) Fork(parent, child int) { r.change(child, func() { r.tracker.Fork(parent, child) }) }

// Exec reports that a process has dropped its mappings.
func (r *Replay) Exec(pid int) { r.change(pid, func() { r.tracker.Exec(pid) }) }

// Exit reports that a whole process has ended.
func (r *Replay) Exit(pid int) { r.change(pid, func() { delete(r.tracker.spaces, pid) }) }

// change makes a change to a process's space, and keeps count of the spans.
func (r *Replay) change(pid int, do func()) {
	size := func() int {
		if s := r.tracker.spaces[pid]; s != nil {
			return len(s.mappings)
		}
		return 0
	}
	if r.spans <= maxSpans {
		r.spans -= size()
		do()
		r.spans += size()
	}
}

// Sample counts a sample, and keeps none of its slices. The weight may be zero.
func (r *Replay) Sample(sample sampler.Sample, weight Weight) {
	r.tracker.add(r.tracker.space(sample.PID), sample, weight)
}

// Cut symbolizes what has been fed. It is told the nanoseconds in each unit of weight; one
// that is left out is a nanosecond. The result lacks Event and Branches.Source, and its
// Period is that of the mean sample.
func (r *Replay) Cut(nanoseconds map[int]float64) (branch.Samples, error) {
	if r.spans > maxSpans {
		return branch.Samples{}, fmt.Errorf("its processes have over %d mappings at once: record fewer processes", maxSpans)
	}
	table := r.tracker.table
	var total time.Duration
	for key, amount := range table.weights {
		cpu := time.Duration(math.Round(float64(amount) * cmp.Or(nanoseconds[key.unit], 1)))
		table.list[key.stack].cpu += cpu
		total += cpu
	}
	return r.tracker.cut(branch.Samples{Period: total / time.Duration(max(table.count, 1))}), nil
}

// Close releases the files.
func (r *Replay) Close() { r.tracker.close() }

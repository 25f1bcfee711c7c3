package stacks

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// A ReplayHandler is told what a recording holds, in order. It keeps no slice of a sample.
type ReplayHandler interface {
	sampler.Handler
	// MapBuildID is Map for a file whose GNU build id is known, in hex.
	MapBuildID(pid int, m process.Mapping, buildID string)
	// SampleFor is Sample for one that stands for a known amount.
	SampleFor(sample sampler.Sample, weight Weight)
	// Value says how many nanoseconds a unit is, for past samples too. Until then it is one.
	Value(unit int, nanoseconds float64)
	// End reports that a whole process has ended, which Exit cannot tell.
	End(pid int)
}

// A Weight is what a sample stands for, in a unit such as the cycles of one kind of core.
// Their speed is known only once all samples have been seen.
type Weight struct {
	Unit   int
	Amount uint64
}

// Replay symbolizes a recording that was made elsewhere, and never looks at this
// machine's processes. The result lacks Event and Branches.Source, and its Period is the
// mean of the weights given to SampleFor.
//
// open is called once for each file that a sample falls in, "[vdso]" included. A file
// with another build id than the recording's is not used. open is also asked for
// separate debug files, by a mapping that has only a Path.
func Replay(hooks Hooks, open func(m process.Mapping, buildID string) (*os.File, error), feed func(ReplayHandler) error) (branch.Samples, error) {
	r := &replay{tracker: newTracker(nil, Options{Hooks: hooks}), open: open, ids: map[recordedID]process.FileID{}, values: map[int]float64{}}
	r.tracker.table.weights = map[weighed]uint64{}
	defer r.tracker.close()
	if err := feed(r); err != nil {
		return branch.Samples{}, err
	}
	if r.spans > maxSpans {
		return branch.Samples{}, fmt.Errorf("its processes have over %d mappings at once: record fewer processes", maxSpans)
	}
	return r.tracker.cut(branch.Samples{Period: r.turnToTime()}), nil
}

// turnToTime gives the stacks their CPU time, and returns that of the mean sample.
func (r *replay) turnToTime() (period time.Duration) {
	stacks := r.tracker.table
	var total time.Duration
	for key, amount := range stacks.weights {
		cpu := time.Duration(math.Round(float64(amount) * cmp.Or(r.values[key.unit], 1)))
		stacks.list[key.stack].cpu += cpu
		total += cpu
	}
	return total / time.Duration(max(stacks.count, 1))
}

type replay struct {
	tracker *tracker
	open    func(process.Mapping, string) (*os.File, error)
	ids     map[recordedID]process.FileID
	values  map[int]float64 // of units, in nanoseconds
	spans   int             // of all spaces. Past maxSpans the replay has failed
}

// maxSpans bounds memory, as each fork copies the mappings of its parent.
const maxSpans = 1 << 24

// change makes a change to a process's space, and keeps count of the spans.
func (r *replay) change(pid int, do func()) {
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

// A recordedID tells a recording's files apart. Not every recording has inodes.
type recordedID struct {
	path, buildID string
	file          process.FileID
}

// A recordedFile is a file as a recording names it.
type recordedFile struct {
	mapping process.Mapping
	buildID string
	open    func(process.Mapping, string) (*os.File, error)
}

func (r *replay) Map(pid int, m process.Mapping) { r.MapBuildID(pid, m, "") }

func (r *replay) MapBuildID(pid int, m process.Mapping, buildID string) {
	c, key := r.tracker.files, recordedID{m.Path, buildID, m.File}
	id, known := r.ids[key]
	isFile := m.Path == vdsoName || strings.HasPrefix(m.Path, "/") && m.Path != "//anon"
	if !known && isFile && len(r.ids) < process.MaxMappings {
		id = process.FileID{Inode: uint64(len(r.ids) + 1)}
		r.ids[key] = id
		c.byID[id] = &file{path: m.Path, recorded: &recordedFile{m, buildID, r.open}}
	}
	if id.Inode == 0 && m.Path == vdsoName {
		m.Path = "" // or it would be taken for this machine's
	}
	m.File = id
	mapped := c.mapping(m)
	mapped.exported.BuildID = buildID
	r.change(pid, func() { r.tracker.space(pid).insert(mapped) })
}

func (r *replay) Fork(parent, child int) { r.change(child, func() { r.tracker.Fork(parent, child) }) }
func (r *replay) Exec(pid int)           { r.change(pid, func() { r.tracker.Exec(pid) }) }
func (r *replay) End(pid int)            { r.change(pid, func() { delete(r.tracker.spaces, pid) }) }

// Exit keeps the mappings: a recording need not tell of every thread's birth.
func (r *replay) Exit(int) {}
func (r *replay) Gap()     {}

func (r *replay) Sample(sample sampler.Sample) { r.SampleFor(sample, Weight{}) }

func (r *replay) SampleFor(sample sampler.Sample, weight Weight) {
	r.tracker.add(r.tracker.space(sample.PID), sample, weight)
}

func (r *replay) Value(unit int, nanoseconds float64) { r.values[unit] = nanoseconds }

// openRecorded gives a file of a replay its file and its tables.
func (c *files) openRecorded(f *file) error {
	if c.room <= 0 {
		return errTooManyFiles
	}
	file, err := f.recorded.open(f.recorded.mapping, f.recorded.buildID)
	if err != nil {
		return err
	}
	c.room--
	f.handle = file
	if f.opened, err = file.Stat(); err != nil {
		return err
	}
	symbols, err := symbol.Open(file, f.opened.Size())
	if err != nil {
		return err
	}
	if want := f.recorded.buildID; want != "" && RecordedBuildID(want) != RecordedBuildID(symbols.BuildID()) {
		return fmt.Errorf("%s has build id %q, and the recording has %s", file.Name(), symbols.BuildID(), want)
	}
	f.symbols = symbols
	return nil
}

// RecordedBuildID gives the form in which build ids can be compared with a recording's:
// perf keeps 20 bytes of a long one, and an old perf pads a short one with zeros.
func RecordedBuildID(id string) string {
	const digits = 40
	return (id + strings.Repeat("0", digits))[:digits]
}

func (f *recordedFile) openDebug(path string) (*os.File, error) {
	return f.open(process.Mapping{Path: path}, "")
}

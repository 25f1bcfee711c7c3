// Package live finds, switches and reads the counters of a running Go program.
// It knows nothing of Go source or of the go command.
//
// All that it reads comes from the target, and is checked before it is believed.
package live

import (
	"fmt"
	"os"
	"runtime"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/patch"
	"github.com/branchd/branchd/engine/internal/region"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/internal/process"
)

// target is the driver of a live process.
type target struct {
	slabs
	process *process.Process
	memory  *patch.Memory
	// bias is a runtime address minus its image.Address.
	bias uint64
	// spans has the counters that each span's sites name, so that a switch of some reads only
	// the pages in question. It is nil until then, as code is until a goroutine is placed.
	spans [][]int32
	code  *machineCode
	// surveyed says that no thread was found to use the GS register.
	surveyed bool
}

var _ interface {
	engine.BurstDriver
	engine.ValueRecorder
	engine.CodePatcher
} = (*target)(nil)

// Open finds the counters of a process.
func Open(p *process.Process) (engine.Driver, error) {
	t := &target{process: p}
	if err := t.open(); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *target) open() (err error) {
	// Opened before the region is found, so that it cannot belong to a later program.
	var memoryErr error
	t.memory, memoryErr = patch.Open(t.process)
	t.file, err = region.Own(t.process, image.RegionName, func(file *os.File) (int, error) {
		head, err := image.ReadRegionHead(file)
		return int(head.PID), err
	})
	if err != nil {
		return err
	}
	if memoryErr != nil {
		return memoryErr
	}
	if t.head, err = image.ReadRegionHead(t.file); err != nil {
		return err
	}
	if runtime.GOARCH != "amd64" {
		return fmt.Errorf("counters can be switched only on amd64, not %s", runtime.GOARCH)
	}
	if t.table, err = image.ReadTable(func(b []byte) error { return t.readMemory(b, t.head.Table) }); err != nil {
		return err
	}
	if t.bias = t.head.Table - uint64(t.table.Self); t.bias%image.PageSize != 0 {
		return image.ErrDamaged
	}
	return t.prepare()
}

func (t *target) readMemory(b []byte, address uint64) error {
	return t.memory.Read(b, process.Address(address))
}

func (t *target) Ledger() *os.File { return t.file }

func (t *target) PatchesCode() {}

func (t *target) Describe() string {
	return fmt.Sprintf("Go, %d sites, exact for up to %d threads", len(t.table.Sites), t.head.Slabs-1)
}

func (t *target) Read(moving bool) (engine.Reading, error) {
	if moving && t.worthAPause() {
		if r, _, err := t.readPaused(func(*pause) error { return nil }); err == nil {
			return r, nil
		}
	}
	return t.readUnpaused()
}

func (t *target) readUnpaused() (*reading, error) {
	if t.programEnded() {
		return t.readEnded()
	}
	return t.readRunning()
}

// worthAPause reports whether to read moving counters at one instant. Derived counts
// need that. Others are right without it, only not all for the very same stretch of time.
func (t *target) worthAPause() bool {
	const little = 8 << 20 // reading more would hold the process up for longer than a switch does
	return t.derives() || t.threadTable != nil && t.traits&image.RunsAtRest == 0 && t.touched() <= little
}

// readPaused reads the counters in a pause, and then does more in it.
func (t *target) readPaused(more func(*pause) error) (*reading, process.Held, error) {
	shot, err := t.beginSnapshot()
	if err != nil {
		return nil, process.Held{}, err
	}
	at, held, err := t.atOneInstant(func(p *pause) error {
		if err := shot.take(p); err != nil {
			return err
		}
		return more(p)
	})
	if err != nil {
		return nil, held, err
	}
	r, err := shot.finish()
	return at.mark(r), held, err
}

// An instant is what a reading needs to know of a pause.
type instant struct {
	head     image.RegionHead
	inFlight table.InFlight
}

func (t *target) atOneInstant(work func(*pause) error) (at instant, held process.Held, err error) {
	var found goroutines
	held, err = t.whilePaused(func(p *pause) error {
		at.head, found = p.head, t.goroutinesIn(p)
		return work(p)
	})
	at.inFlight = t.place(found)
	return at, held, err
}

func (at instant) mark(r *reading) *reading {
	r.head, r.end.InFlight = at.head, at.inFlight
	return r
}

func (t *target) Counts(from, to engine.Reading, whole bool) (branch.Counts, error) {
	counts, err := t.counts(from.(*reading), to.(*reading), whole)
	t.noteExec(&counts)
	return counts, err
}

func (t *target) noteExec(counts *branch.Counts) {
	if t.programEnded() && t.process.Alive() {
		counts.Notes = append(counts.Notes, branch.EndedEarly.Notef("the process became another program mid-window: counts are the first one's, up to then"))
	}
}

func (t *target) programEnded() bool { return t.readMemory(make([]byte, 1), t.head.Table) != nil }

// ForgetValues frees the slots that earlier windows filled.
func (t *target) ForgetValues() {
	if t.head.ValueSites > 0 {
		_ = image.NextValueEpoch(t.file) // counts stay lower bounds without it
	}
}

func (t *target) Reset() {
	_ = region.Clear(t.file, image.PageSize, t.head.SlabsEnd()) // counts are differences, so stale ones do no harm
	if start, end := t.head.ValueTables(); start < end {
		_ = region.Clear(t.file, start, end)
	}
}

func (t *target) Close() {
	t.unmapThreadTable()
	t.file.Close()
	if t.memory != nil {
		t.memory.Close()
	}
}

// Package live puts an image into a running process, switches it, reads it and takes it out again.
//
// Each step leaves the process able to run on, so branchd may be killed between any two, and
// whoever comes next can undo them from the record in the process. One page stays for good:
// the anchor, whose file is the ledger of all holders.
package live

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/internal/patch"
	"github.com/branchd/branchd/engine/native/internal/image"
	"github.com/branchd/branchd/internal/process"
)

// A Source prepares the counting of one process, and puts the counts in words.
type Source interface {
	// Image is slow the first time, and whenever the last one no longer fits. With everyEdge it derives no count.
	Image(memory *patch.Memory, everyEdge bool) (*image.Image, error)
	// Use says which image is in the process.
	Use(*image.Record)
	// Counts is given the values of its modules' wanted edges, one after the other. It lists the same
	// decisions whenever it is given the same values for ran.
	Counts(r *image.Record, values, ran []uint64, doubt Doubt) branch.Counts
	Close()
}

// A Driver is an engine.Driver.
type Driver struct {
	target
	// source is nil for a driver that can only switch off.
	source Source
	ledger *os.File
	// ready is an image that is yet to be put in.
	ready *image.Image
	// everyEdge is set once a signal's handler has been found that could leave the copy unseen.
	everyEdge bool
	// ran is the first values that were resolved since the last switch: all that bursts counted.
	ran   []uint64
	forks forks
	// unremoved says why the last Reset left the image in.
	unremoved error
}

var _ interface {
	engine.Driver
	engine.BurstDriver
	engine.CodePatcher
} = (*Driver)(nil)

// Open finds what any branchd has put into a process. Given a source, which it then owns, it gets ready to put in counters itself.
// starting is for a process that is stopped at its start, and has branchd's own rights and seccomp filter.
func Open(p *process.Process, source Source, starting bool) (_ *Driver, err error) {
	d := &Driver{target: target{process: p, starting: starting}, source: source}
	defer func() {
		if err != nil {
			d.Close()
		}
	}()
	regions, err := p.Regions()
	if source == nil && !hasTraces(regions) {
		return nil, engine.ErrNotPrepared
	} else if err != nil {
		return nil, err
	}
	if err := d.open(regions); err != nil {
		return nil, err
	}
	if source == nil {
		return d, d.openToUndo()
	}
	if d.anchor == nil && d.control != 0 { // it was forked from a process that is counted
		if err := d.undo(); err != nil {
			return nil, err
		}
	}
	if d.anchor == nil {
		if err := d.foresee(regions[0]); err != nil {
			return nil, err
		}
	}
	if _, err := d.record(); err != nil {
		return nil, err
	}
	if d.anchor == nil {
		if err := d.dropAnchor(d.ready); err != nil {
			return nil, err
		}
	}
	d.ledger = d.anchor
	return d, nil
}

func (d *Driver) openToUndo() error {
	if d.ledger = d.anchor; d.anchor != nil {
		return nil
	} else if d.control == 0 {
		return engine.ErrNotPrepared
	}
	// Nobody holds the counters of a forked process.
	fd, err := unix.MemfdCreate("ledger", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	d.ledger = os.NewFile(uintptr(fd), "ledger")
	return d.ledger.Truncate(engine.LedgerSize)
}

// Ledger is the anchor's file.
func (d *Driver) Ledger() *os.File { return d.ledger }

// PatchesCode marks an engine.CodePatcher.
func (d *Driver) PatchesCode() {}

// Describe counts jumps and files.
func (d *Driver) Describe() string {
	if d.in == nil {
		return "machine code, as in its files"
	}
	jumps := 0
	for i := range d.in.Modules {
		jumps += d.in.Modules[i].Table.Nodes - 1
	}
	return fmt.Sprintf("machine code, %d jumps", jumps)
}

// State reads the header.
func (d *Driver) State() (engine.State, error) {
	h, err := d.refresh()
	switch {
	case err != nil, h == nil, h.State == image.Off, h.State == image.Unfinished:
		return engine.Off, err
	case h.State == image.On:
		return engine.On, nil
	}
	return engine.Mixed, nil
}

// record is that of the image which is in, or else of the one that will be.
func (d *Driver) record() (_ *image.Record, err error) {
	switch h, err := d.refresh(); {
	case errors.Is(err, process.ErrExited) && d.in != nil, err == nil && h != nil && h.State != image.Unfinished:
		d.ready = nil
		if d.source != nil {
			d.source.Use(d.in.Record)
		}
		return d.in.Record, nil
	case err != nil:
		return nil, err
	case d.source == nil:
		return nil, branch.WithRemedy(errors.New("machine code is counted only for a window"), "use `branchd attach --exact`")
	}
	if d.ready == nil {
		if d.ready, err = d.source.Image(d.memory, d.everyEdge); err != nil {
			d.ready = nil
			return nil, err
		}
	}
	return d.ready.Record, nil
}

// Switch puts an image in first, if none is.
func (d *Driver) Switch(on bool) (time.Duration, engine.Reading, error) {
	r, err := d.switchTo(on)
	return d.held.Wall, r, err
}

func (d *Driver) switchTo(on bool) (r *reading, err error) {
	d.held = process.Held{}
	h, err := d.refresh()
	if err != nil {
		return nil, err
	}
	if h != nil && (h.State == image.On || h.State == image.Switching) {
		if r, err = d.switchOff(); err != nil {
			return nil, err
		}
		d.forks.restore(d.in, false)
	}
	if !on && r == nil && d.in != nil && d.in.file != nil {
		return d.readAsIs()
	} else if !on {
		return r, nil
	}
	d.unremoved = nil
	if err := d.ensureImage(); err != nil {
		return nil, err
	}
	return d.switchOn()
}

func (d *Driver) ensureImage() (err error) {
	// The process may take an address between the planning and the pause, and its handlers show only then.
	for range 4 {
		if _, err = d.record(); err != nil || d.ready == nil {
			return err
		}
		ready := d.ready
		d.ready = nil
		if err = d.remove(); err == nil {
			d.source.Use(ready.Record)
			err = d.install(ready)
		}
		if err == nil {
			return nil
		}
		d.everyEdge = d.everyEdge || errors.Is(err, errUnseenHandler)
		if _ = d.remove(); !errors.Is(err, unix.EEXIST) && !errors.Is(err, errUnseenHandler) { // the guard tries again
			break
		}
	}
	return err
}

// Read pauses the process if the counters are moving.
func (d *Driver) Read(moving bool) (engine.Reading, error) {
	_, err := d.record()
	if d.in == nil {
		return nil, cmp.Or(err, errors.New("the counters are gone"))
	}
	if moving {
		if r, err := d.readPaused(); !errors.Is(err, process.ErrExited) {
			return r, err
		}
	}
	return d.readAsIs()
}

// Counts goes by the readings' own image.
func (d *Driver) Counts(from, to engine.Reading, whole bool) (branch.Counts, error) {
	values, doubt := between(from.(*reading), to.(*reading))
	doubt.Short = doubt.Short || !whole
	return d.counts(to.(*reading).of, values, values, doubt), nil
}

func (d *Driver) counts(in *installed, values, ran []uint64, doubt Doubt) branch.Counts {
	counts := d.source.Counts(in.Record, values, ran, doubt)
	counts.Notes.Add(d.forks.notes...)
	if d.unremoved != nil && !errors.Is(d.unremoved, process.ErrExited) && d.process.Alive() {
		counts.Notes.Add(branch.CountersLeftOn.Notef("counters are off, but their memory stays mapped (%v)", d.unremoved).Fix(fmt.Sprintf("run `branchd counters off %d`", d.process.PID())))
	}
	if doubt.Threads {
		counts.Notes.Add(branch.CountsPartial.Notef("some threads went uncounted, as there was memory for only %d, so counts are lower bounds", in.Settings.SlabCount-1).Fix("count less with --include"))
	}
	if _, err := d.refresh(); errors.Is(err, process.ErrExited) && d.process.Alive() {
		counts.Notes.Add(branch.WindowShort.Notef("process %d became another program, whose code was not counted", d.process.PID()))
	}
	return counts
}

// Reset takes the image out.
func (d *Driver) Reset() {
	d.unremoved = d.remove() // what stays does no harm, and is used or removed by the next holder
	d.forks.restore(d.in, true)
}

// Close restores the processes that the target has forked, if it is gone itself.
func (d *Driver) Close() {
	if d.in != nil {
		if _, err := d.refresh(); errors.Is(err, process.ErrExited) {
			d.forks.restore(d.in, true)
		}
	}
	if d.ledger != nil && d.ledger != d.anchor {
		d.ledger.Close()
	}
	if d.source != nil {
		d.source.Close()
	}
	d.close()
}

// Package live finds, switches and reads the counters of a running Go program.
// It knows nothing of Go source or of the go command.
//
// All that it reads comes from the target, and is checked before it is believed.
package live

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/driver"
	"github.com/branchd/branchd/engine/internal/ledger"
	"github.com/branchd/branchd/engine/internal/region"
	"github.com/branchd/branchd/internal/process"
)

// target is the driver of a live process.
type target struct {
	slabs
	process *process.Process
	// memory stays bound to the program that was running when it was opened, so
	// nothing is written to one that the process execs later.
	memory *os.File
	// bias is a runtime address minus its image.Address.
	bias uint64
	// layout is nil until functions are switched one by one.
	layout *layout
}

// Open finds the counters of a process.
func Open(p *process.Process) (driver.Driver, error) {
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
	t.memory, memoryErr = t.process.OpenFile("mem", unix.O_RDWR)
	t.file, err = region.Own(t.process, image.RegionName, func(file *os.File) (int, error) {
		head, err := image.ReadRegionHead(file)
		return int(head.PID), err
	})
	if err != nil {
		return err
	}
	if memoryErr != nil {
		return fmt.Errorf("%w: %s", memoryErr, process.PtraceRemedy)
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
	return t.check()
}

func (t *target) readMemory(b []byte, address uint64) error {
	_, err := t.memory.ReadAt(b, int64(address))
	if errors.Is(err, io.EOF) {
		return process.ErrExited // or it has exec'd another program
	}
	return err
}

func (t *target) Ledger() ledger.Ledger { return ledger.Ledger{File: t.file} }

func (t *target) Describe() string {
	return fmt.Sprintf("Go, %d sites, exact for up to %d threads", len(t.table.Sites), t.head.Slabs-1)
}

func (t *target) Read(moving bool) (driver.Reading, error) {
	r := t.newReading()
	if moving && t.fitsInAPause() {
		if _, err := t.process.WhilePaused(func([]process.Thread) error { return t.read(r) }); err == nil {
			return r, nil
		}
		// Each count is right without the pause too, only not all for the very same instant.
	}
	return r, t.readRunning(r)
}

func (t *target) fitsInAPause() bool {
	// Reading much more than this would hold the process up for longer than a switch does.
	const mostWhilePaused = 8 << 20
	var stat unix.Stat_t
	return unix.Fstat(int(t.file.Fd()), &stat) == nil && stat.Blocks*512 <= mostWhilePaused
}

func (t *target) Counts(from, to driver.Reading, whole bool) (branch.Counts, error) {
	counts, err := t.counts(from.(*reading), to.(*reading), whole)
	t.noteExec(&counts)
	return counts, err
}

func (t *target) noteExec(counts *branch.Counts) {
	if t.programEnded() && t.process.Alive() {
		counts.Notes = append(counts.Notes, "the process became another program mid-window: counts are the first one's, up to then")
	}
}

func (t *target) programEnded() bool { return t.readMemory(make([]byte, 1), t.head.Table) != nil }

// ForgetValues frees the seats that earlier windows filled.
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
	t.file.Close()
	t.memory.Close()
}

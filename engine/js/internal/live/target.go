// Package live finds, switches and reads the counters of a running Node or Bun.
// It knows no JavaScript. It never pauses the process: it asks through shared
// memory, and each thread switches itself.
//
// All that it reads comes from the target, and is checked before it is believed.
package live

import (
	"encoding/binary"
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/internal/handover"
	"github.com/branchd/branchd/engine/internal/region"
	"github.com/branchd/branchd/engine/js/internal/packages"
	"github.com/branchd/branchd/internal/process"
)

// Handover is how a JavaScript program's region reaches `branchd run`.
var Handover = handover.Kind{Variable: "BRANCHD_RUN_JS", Region: regionName, Read: readHandedOver}

// patience is how long a switch waits for the threads. One that is later still switches.
const patience = time.Second

// target is the driver of a live process.
type target struct {
	process *process.Process
	file    *os.File
	// beforeOff is the head as it was when this driver last asked for counters off.
	beforeOff *head
}

// Open finds the counters of a process.
func Open(p *process.Process) (engine.Driver, error) {
	file, err := region.Own(p, regionName, func(file *os.File) (int, error) {
		h, err := readHead(file)
		return int(h.PID), err
	})
	if err != nil {
		return nil, err
	}
	return &target{process: p, file: file}, nil
}

func (t *target) Ledger() *os.File { return t.file }

func (t *target) Empty() bool {
	r, err := read(t.file)
	return err == nil && len(r.units) == 0
}

func (t *target) Describe() string {
	r, err := read(t.file)
	if err != nil {
		return "JavaScript"
	}
	text := fmt.Sprintf("JavaScript, %s in %s", plural(len(r.units), "file"), plural(int(r.head.Threads), "thread"))
	if late := r.head.late(); late > 0 {
		text += fmt.Sprintf(", %d yet to switch", late)
	}
	return text
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// late is the number of threads that are not yet as they are wanted.
func (h head) late() uint32 {
	if h.Wanted != 0 {
		return h.Threads - min(h.ThreadsOn, h.Threads)
	}
	return h.ThreadsOn
}

func (t *target) State() (engine.State, error) {
	h, err := readHead(t.file)
	switch {
	case !t.process.Alive():
		return engine.Off, process.ErrExited
	case h.Wanted != 0:
		return engine.On, err
	}
	return engine.Off, err
}

func (t *target) Switch(on bool) (_ time.Duration, r engine.Reading, err error) {
	if on {
		r, err = t.Read(false)
	}
	if err == nil {
		err = t.ask(on)
	}
	if err == nil && !on {
		r, err = t.Read(false)
	}
	return 0, r, err
}

// ask has the threads switch themselves.
func (t *target) ask(on bool) error {
	h, err := readHead(t.file)
	if err != nil {
		return err
	}
	wanted := uint32(1)
	if t.beforeOff = nil; !on {
		wanted, t.beforeOff = 0, &h
	}
	if _, err := t.file.WriteAt(binary.LittleEndian.AppendUint32(nil, wanted), wantedOffset); err != nil {
		return err
	}
	if err := t.wake(); err != nil {
		return err
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline) && t.process.Alive(); time.Sleep(500 * time.Microsecond) {
		if h, err := readHead(t.file); err != nil || h.late() == 0 {
			return err
		}
	}
	return nil
}

func (t *target) wake() error {
	page, err := unix.Mmap(int(t.file.Fd()), 0, pageSize, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	const futexWake = 1
	_, _, errno := unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&page[wantedOffset])), futexWake, 1)
	if err := unix.Munmap(page); errno == 0 {
		return err
	}
	return errno
}

func (t *target) Read(bool) (engine.Reading, error) {
	r, err := read(t.file)
	if err == nil && t.beforeOff != nil {
		r.head.AllOnSince, r.head.Threads = t.beforeOff.AllOnSince, t.beforeOff.Threads
	}
	return r, err
}

func (t *target) Counts(first, last engine.Reading, whole bool) (branch.Counts, error) {
	from, to := first.(*reading), last.(*reading)
	const why = "Bun switches between turns of its event loop, and Node not within a blocking call"
	var note branch.Note
	var watched time.Duration
	since := to.head.AllOnSince
	if to.head.Missed != from.head.Missed {
		since = 0
	}
	switch {
	case since != 0 && since <= from.at+uint64(patience):
	case since != 0 && since < to.at && to.head.Threads <= 1:
		watched = time.Duration(to.at - since)
		note = branch.WindowShort.Notef("the process was late to switch on, so it was counted for %v only: %s", watched.Round(time.Millisecond), why)
	default:
		whole, note = false, branch.CountsPartial.Notef("a thread was late to switch on, or never did, so counts are lower bounds: %s", why)
	}
	result, err := counts(from, to, whole)
	for i := range result.Files {
		result.Files[i].Watched = watched
	}
	if root, err := t.process.OpenRoot(); err == nil {
		packages.Identify(result.Files, root.Open)
		root.Close()
	}
	if note.Code != "" {
		result.Notes = append(result.Notes, note)
	}
	return result, err
}

// Reset leaves the memory, which holds the tables too.
func (t *target) Reset() {}

func (t *target) Close() { t.file.Close() }

func monotonic() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // this clock always exists
	return uint64(now.Nano())
}

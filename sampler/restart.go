package sampler

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// review reports whether the events no longer cover an attached process, so that restart is due.
func (s *Sampler) review() (stale bool) {
	ago := pollInterval / 2
	if s.continuous {
		ago = 2 * time.Second // to read the list costs more than to poll dozens of idle processes
	}
	grown, _ := s.cpus.update(ago) // the list that was last read stands
	s.cpus.grew = s.cpus.grew || grown
	if s.threads == nil {
		s.missesChanges = s.cpus.grew
		return false
	}
	return grown || s.clock.hardware && s.lacksCounter()
}

// A counterWatch looks out for a clock of cycles that gets no hardware counter.
type counterWatch struct {
	next time.Time
	// These are as at the last comparison.
	used   time.Duration
	taken  uint64
	totals totals
	// alarms counts the comparisons in which samples were few for another reason.
	alarms int
	// mustReplace is set when the clock is to be replaced, and replaced from then until the next summary.
	mustReplace, replaced bool
}

// lacksCounter reads the events only when samples fall short of the process's CPU time,
// since that takes a system call for each and interrupts the threads that are running.
func (s *Sampler) lacksCounter() bool {
	const every, fewest, mostAlarms = time.Second, 20, 6
	w := &s.counter
	now := time.Now()
	if now.Before(w.next) {
		return false
	}
	w.next = now.Add(every)
	used := s.cpuTime()
	due := uint64(max(used-w.used, 0) / s.clock.interval)
	if due < fewest<<w.alarms {
		return false
	}
	s.read()
	taken := s.taken.ofTime - w.taken
	w.used, w.taken = used, s.taken.ofTime
	if taken >= due*9/10 {
		return false
	}
	before := w.totals
	w.totals = s.measure()
	w.mustReplace = w.totals.since(before).waitedForCounter()
	w.alarms = min(w.alarms+1, mostAlarms)
	return w.mustReplace
}

// restarting lets one sampler restart at a time, as a new CPU makes them all want to.
var restarting sync.Mutex

// restart replaces the events and rings of an attached process.
func (s *Sampler) restart() {
	restarting.Lock()
	defer restarting.Unlock()
	s.eventsMu.Lock()
	defer s.eventsMu.Unlock()
	if s.halted.Load() {
		return
	}
	s.disable()
	s.read()
	s.past = s.measure()
	s.closeAll()
	if s.counter.mustReplace {
		s.clock, s.counter = s.clock.inTime(), counterWatch{replaced: true}
	}
	s.threads = newThreadSet()
	if err := s.openOnProcess(); !errors.Is(err, process.ErrExited) {
		s.noteFailure(err)
	}
	// The time between the old events and the new is noted now, as the process may end before the summary.
	s.past.enabled += s.cpuTime() - s.past.reported
	s.counter.used, s.counter.taken, s.counter.totals = s.used, s.taken.ofTime, s.past
	s.enqueue(monotonic(), s.handler.Gap)
}

// monotonic is the time by the clock of records.
func monotonic() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // this clock always exists
	return uint64(now.Nano())
}

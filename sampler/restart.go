package sampler

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// review follows the CPUs, and reports whether the events no longer cover attached processes, so that restart is due.
func (s *Sampler) review() (stale bool) {
	ago := pollInterval / 2
	if s.Continuous {
		ago = 2 * time.Second // to read the list costs more than to poll dozens of idle processes
	}
	grown, _ := s.cpus.update(ago) // the list that was last read stands
	s.cpus.grew = s.cpus.grew || grown
	s.eventsMu.Lock()
	defer s.eventsMu.Unlock()
	if s.timed {
		s.noteFailure(s.inbox.unwinder.renewTimers(s.clock.interval, &s.cpus))
	}
	if s.threads == nil {
		s.missesChanges = s.cpus.grew
		return false
	}
	// The account of a process goes with it, so it is read now and then, and not only at the end.
	if !s.Continuous && !s.halted.Load() && time.Now().After(s.usage.next) {
		s.addUsage()
	}
	return grown
}

// restarting lets one sampler restart at a time, as a new CPU makes them all want to.
var restarting sync.Mutex

// restart replaces the events and rings on the threads of attached processes.
func (s *Sampler) restart() {
	restarting.Lock()
	defer restarting.Unlock()
	past := s.measure()
	s.eventsMu.Lock()
	defer s.eventsMu.Unlock()
	if s.halted.Load() {
		return
	}
	s.disable()
	s.read()
	s.past = past
	s.closeAll()
	s.threads = newThreadSet()
	if err := s.openOnProcesses(); !errors.Is(err, process.ErrExited) {
		s.noteFailure(err)
	}
	s.addUsage() // the process may end before the next reading
	s.enqueue(monotonic(), s.handler.Gap)
}

// monotonic is the time by the clock of records.
func monotonic() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // this clock always exists
	return uint64(now.Nano())
}

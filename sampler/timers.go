package sampler

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An event on a thread starts each new thread with a whole period, so threads that are shorter
// than that are never sampled. A timer on each CPU has no such bias, and costs a thread nothing
// when it starts or switches. It is cpu-clock, whose samples all stand for the same time
// whatever the speed of the core, and which never waits for a hardware counter.

// timers are those of one interval. They are guarded by their unwinder's lock.
type timers struct {
	events  []int
	version int // of the list of CPUs that are online
	users   int
}

// startTimers has an unwinder run at an interval, until as many calls of stopTimers.
func (u *unwinder) startTimers(interval time.Duration, cpus *cpuSet) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	t := u.timers[interval]
	if t == nil {
		t = &timers{}
		if err := t.open(u, interval, cpus); err != nil {
			return err
		}
		u.timers[interval] = t
	}
	t.users++
	return nil
}

// renewTimers follows a change of CPUs. A timer ends for good when its CPU goes offline.
func (u *unwinder) renewTimers(interval time.Duration, cpus *cpuSet) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	t := u.timers[interval]
	if t.version >= cpus.version {
		return nil
	}
	t.close()
	return t.open(u, interval, cpus)
}

func (u *unwinder) stopTimers(interval time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	t := u.timers[interval]
	if t.users--; t.users == 0 {
		t.close()
		delete(u.timers, interval)
	}
}

func (t *timers) open(u *unwinder, interval time.Duration, cpus *cpuSet) error {
	t.version = cpus.version
	var absent error
	for _, cpu := range cpus.list {
		fd, err := u.openTimer(interval, anyThread, cpu)
		switch {
		case err == nil:
			t.events = append(t.events, fd)
		case errors.Is(err, unix.ENODEV), errors.Is(err, unix.EINVAL): // the CPU is offline, or unknown to the kernel
			absent = err
		default:
			t.close()
			return err
		}
	}
	if len(t.events) == 0 {
		return absent
	}
	return nil
}

func (t *timers) close() {
	for _, fd := range t.events {
		unix.Close(fd)
	}
	t.events = nil
}

// openTimer opens an event that has no ring, and so records nothing by itself.
func (u *unwinder) openTimer(interval time.Duration, thread, cpu int) (int, error) {
	fd, err := openEvent(&unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: uint64(interval),
		Bits: unix.PerfBitDisabled | unix.PerfBitExcludeIdle,
	}, thread, cpu)
	if err != nil {
		return fd, err
	}
	if err = u.Attach(fd); err == nil {
		err = os.NewSyscallError("PERF_EVENT_IOC_ENABLE", unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0))
	}
	if err != nil {
		unix.Close(fd)
	}
	return fd, err
}

// useBPF has timers sample the members that are yet to be added, or says why it cannot.
func (s *Sampler) useBPF() error {
	in, err := openInbox(s.Continuous, s.Group, s.cpus.list, s.clock.interval)
	if err != nil {
		return err
	}
	if err := in.unwinder.startTimers(s.clock.interval, &s.cpus); err != nil {
		in.close()
		return err
	}
	s.inbox, s.timed = in, true
	return nil
}

func (s *Sampler) stopTimers() {
	if s.timed {
		s.timed = false
		s.inbox.unwinder.Remove(s.inbox.tag) // others may keep the timers running
		s.inbox.unwinder.stopTimers(s.clock.interval)
	}
}

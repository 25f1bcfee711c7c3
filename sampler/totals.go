package sampler

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/branch"
)

// The kernel keeps two times for an event: how long its thread was on any CPU, and for how
// much of that the event counted. They differ while it waits for a hardware counter, and while
// the thread is on another CPU than the event's. So what was not sampled is measured.
// But an inherited event that ends while it is not counting loses its latest wait, so the CPU time of
// the whole target is taken from elsewhere too.

const readTimes = unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_TOTAL_TIME_RUNNING

// noticeable is more than the time that events miss by being switched and read one by one.
const noticeable = 100 * time.Millisecond

// A reading is of an event and its inherited copies.
type reading struct {
	ticks, lost      uint64
	enabled, running time.Duration
}

func readEvent(fd int) reading {
	var values [32]byte
	_, _ = unix.Read(fd, values[:]) // else it counts as never having run
	word := func(i int) uint64 { return binary.NativeEndian.Uint64(values[8*i:]) }
	return reading{ticks: word(0), enabled: time.Duration(word(1)), running: time.Duration(word(2)), lost: word(3)} // lost is left zero by older kernels
}

// totals are sums over a sampler's events.
type totals struct {
	// enabled is the CPU time of the threads that have the clock, and running the part in which it counted.
	enabled, running time.Duration
	// cycleTime is the part of running in which the clock was cycles, and cyclePeriods how many periods those made.
	cycleTime    time.Duration
	cyclePeriods float64
	// branchTime is how long the event for branches counted.
	branchTime time.Duration
	// reported is the target's CPU time: the scheduler's for a process, and an event's for a command.
	reported           time.Duration
	lost, lostBranches uint64 // samples
}

// measure gives the totals since sampling began.
func (s *Sampler) measure() totals {
	t := s.past
	if s.threads != nil {
		t.reported = s.cpuTime()
	}
	var lost uint64
	for _, e := range s.events {
		switch e.purpose {
		case forTime:
			r := readEvent(e.fd)
			t.addClock(r, s.clock, e.leads)
			lost += r.lost
		case forBranches:
			t.branchTime += readEvent(e.fd).running
		case forReference:
			t.reported = readEvent(e.fd).running
		case forChanges:
		}
	}
	// A ring tells of a loss only with the next record that fits, so the events'
	// own count is the better one where the kernel keeps it.
	t.lost += s.lostIn(s.collector, max(s.lost, lost))
	t.lostBranches += s.lostIn(s.branches.collector, s.branches.lost)
	return t
}

// cpuTime is that of an attached process: the last that was read, if it has ended.
// What it uses after Halt is of no window.
func (s *Sampler) cpuTime() time.Duration {
	if s.halted.Load() {
		s.used = max(s.used, s.usedAtHalt)
	} else if used, err := s.target.CPUTime(); err == nil {
		s.used = used
	}
	return s.used
}

func (s *Sampler) lostIn(c *bpf.Collector, inRings uint64) uint64 {
	if c == nil {
		return inRings
	}
	lost, err := c.Lost()
	s.noteFailure(err)
	return lost
}

func (t *totals) addClock(r reading, c clock, leads bool) {
	t.running += r.running
	if leads {
		t.enabled += r.enabled
	}
	if c.hardware {
		t.cycleTime += r.running
		t.cyclePeriods += float64(r.ticks) / float64(c.period)
	}
}

func (t totals) since(old totals) totals {
	return totals{
		enabled: rise(old.enabled, t.enabled), running: rise(old.running, t.running),
		cycleTime: rise(old.cycleTime, t.cycleTime), cyclePeriods: rise(old.cyclePeriods, t.cyclePeriods),
		branchTime: rise(old.branchTime, t.branchTime), reported: rise(old.reported, t.reported),
		lost: rise(old.lost, t.lost), lostBranches: rise(old.lostBranches, t.lostBranches),
	}
}

func rise[T time.Duration | uint64 | float64](from, to T) T { return to - min(from, to) }

// cpuPerSample is the CPU time that a sample stands for. Cores change speed, so for
// cycles it comes from the rate at which the target itself ran.
func (t totals) cpuPerSample(interval time.Duration) time.Duration {
	if t.cyclePeriods == 0 {
		return interval
	}
	periods := t.cyclePeriods + float64(t.running-t.cycleTime)/float64(interval)
	return time.Duration(math.Round(float64(t.running) / periods))
}

// waitedForCounter reports whether a clock of cycles has had to wait for a counter.
func (t totals) waitedForCounter() bool { return t.enabled-t.running > max(noticeable/5, t.enabled/50) }

// explainUnsampled says how much of a window's CPU time the clock did not see, and why.
func (s *Sampler) explainUnsampled(window totals) branch.Notes {
	used := max(window.enabled, window.reported)
	unseen := used - window.running
	grew, replaced := s.cpus.grew, s.counter.replaced
	if s.threads != nil { // its events have been opened again
		s.cpus.grew, s.counter.replaced = false, false
	}
	var why, remedy string
	switch {
	case s.threads != nil && len(s.threads.missed) > 0:
		return branch.Notes{branch.SamplesMissing.Notef("%d threads were not sampled: %v", len(s.threads.missed), s.threads.whyMissed)}
	case unseen < s.clock.interval:
		return nil
	case replaced:
		why = "other programs held the hardware counters, so cpu-clock took over from cycles"
	case grew:
		why = "a CPU came online, and had no events at first"
		if s.threads == nil {
			why, remedy = "a CPU was plugged in after the command had started", "run it again"
		}
	case s.clock.hardware && window.waitedForCounter():
		why, remedy = "other programs held the hardware counters", "use --no-hardware-events"
	// Events miss some of each switch between threads, and of each thread's end.
	case s.clock.hardware && unseen > max(noticeable, used/5):
		why, remedy = "threads waited for a hardware counter, or were starting, ending or switching", "try --no-hardware-events"
	case unseen > max(noticeable, used/2):
		why = "it was spent outside the events, as when threads start, end and switch, or after the exec of a setuid program"
	default:
		return nil
	}
	return branch.Notes{branch.SamplesMissing.Notef("there are no samples of %s: %s", describeShare(unseen, used), why).Fix(remedy)}
}

func describeShare(part, whole time.Duration) string {
	return fmt.Sprintf("%v of CPU time, of the %v that the kernel reports", part.Round(time.Millisecond), whole.Round(time.Millisecond))
}

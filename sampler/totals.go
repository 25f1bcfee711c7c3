package sampler

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// Each window's samples are compared with the CPU time that the kernel reports, so that
// time which has none is stated, whatever the cause.

// readTimes has an event tell for how long it has counted.
const readTimes = unix.PERF_FORMAT_TOTAL_TIME_RUNNING

// noticeable is more than the time that passes while events are switched and read one by one.
const noticeable = 100 * time.Millisecond

// readEvent reads an event and its inherited copies. Older kernels leave lost at zero.
func readEvent(fd int) (running time.Duration, lost uint64) {
	var values [24]byte
	_, _ = unix.Read(fd, values[:]) // else it counts as never having run
	return time.Duration(binary.NativeEndian.Uint64(values[8:])), binary.NativeEndian.Uint64(values[16:])
}

// totals are sums since sampling began.
type totals struct {
	// reported is the kernel's account, and samples counts those that were taken of the same processes.
	reported process.Usage
	samples  uint64
	// branchTime is how long the event for branches counted.
	branchTime         time.Duration
	lost, lostBranches uint64 // samples
}

// accountsTree reports whether descendants are in the account. In a daemon they may be
// targets in their own right, whose samples go to another sampler.
func (s *Sampler) accountsTree() bool { return s.Children && !s.Continuous }

func (s *Sampler) count(pid int) {
	if s.accountsTree() || s.isRoot(pid) {
		s.counted++
	}
}

func (s *Sampler) measure() totals {
	t := s.past
	if !s.halted.Load() {
		s.readUsage()
	}
	t.reported, t.samples = s.usage.total, s.counted
	var lost uint64
	for _, e := range s.events {
		switch e.purpose {
		case forTime:
			_, n := readEvent(e.fd)
			lost += n
		case forBranches:
			running, _ := readEvent(e.fd)
			t.branchTime += running
		case forReference:
			t.reported.Total, _ = readEvent(e.fd)
		case forChanges:
		}
	}
	// A ring tells of a loss only with the next record that fits, so the events'
	// own count is the better one where the kernel keeps it.
	if t.lost += max(s.lost, lost); s.inbox != nil {
		t.lost = s.inbox.lost()
	}
	if t.lostBranches += s.branches.lost; s.branches.collector != nil {
		lost, err := s.branches.collector.Lost()
		s.noteFailure(err)
		t.lostBranches += lost
	}
	return t
}

// A usage is the CPU time of attached processes. It is guarded by the sampler's eventsMu.
type usage struct {
	// total only rises, and so is short of what processes take with them when they leave the tree.
	total process.Usage
	// before is what processes that were added had used by then.
	before process.Usage
	next   time.Time
}

func (s *Sampler) readUsage() {
	s.eventsMu.Lock()
	defer s.eventsMu.Unlock()
	s.addUsage()
}

// addUsage needs eventsMu. A child that has been waited for is in its parent's account.
func (s *Sampler) addUsage() {
	start, u := time.Now(), &s.usage
	now := s.sumUsage(s.roots)
	u.total = process.Usage{Total: max(u.total.Total, now.Total-u.before.Total), System: max(u.total.System, now.System-u.before.System)}
	u.next = time.Now().Add(max(time.Second, 500*time.Since(start)))
}

func (s *Sampler) sumUsage(roots []*process.Process) (sum process.Usage) {
	s.walk(roots, s.accountsTree(), func(p *process.Process, _ bool) {
		if own, children, err := p.Usage(); err == nil && s.accountsTree() {
			sum = sum.Plus(own).Plus(children)
		} else if err == nil {
			sum = sum.Plus(own)
		}
	})
	return sum
}

func (t totals) since(old totals) totals {
	return totals{
		reported: process.Usage{Total: rise(old.reported.Total, t.reported.Total), System: rise(old.reported.System, t.reported.System)},
		samples:  rise(old.samples, t.samples), branchTime: rise(old.branchTime, t.branchTime),
		lost: rise(old.lost, t.lost), lostBranches: rise(old.lostBranches, t.lostBranches),
	}
}

func rise[T time.Duration | uint64](from, to T) T { return to - min(from, to) }

// systemTime stands for the time in the kernel, if that could not be sampled.
func (s *Sampler) systemTime(window totals) []branch.Stack {
	if !s.clock.userOnly || window.reported.System < s.clock.interval {
		return nil
	}
	kernel := &branch.Location{Frames: []branch.Frame{{Function: branch.KernelFrame}}}
	return []branch.Stack{{Locations: []*branch.Location{kernel}, Kernel: []string{branch.KernelFrame}, CPU: window.reported.System}}
}

// unsampled is the part of a window's CPU time that has no samples, or 0 if chance explains it.
func (s *Sampler) unsampled(window totals) time.Duration {
	used, interval := window.reported.Total, s.clock.interval
	unseen := used - time.Duration(window.samples+window.lost)*interval
	if s.clock.userOnly {
		unseen -= window.reported.System
	}
	// A timer finds a process that runs now and then by chance, and the kernel parts user from system time so too.
	chance := time.Duration(3.5 * math.Sqrt(float64(used)*float64(interval)))
	if unseen < max(chance, used/20, noticeable/2) {
		return 0
	}
	return unseen
}

// explainUnsampled says how much that is, and why.
func (s *Sampler) explainUnsampled(window totals) branch.Notes {
	used, unseen := window.reported.Total, s.unsampled(window)
	grew := s.cpus.grew
	if s.threads != nil { // its events have been opened again
		s.cpus.grew = false
	}
	const fuller = "run with sudo, or grant CAP_BPF and CAP_PERFMON"
	var why, remedy string
	switch {
	case s.threads != nil && len(s.threads.missed) > 0:
		return branch.Notes{branch.SamplesMissing.Notef("%d threads were not sampled: %v", len(s.threads.missed), s.threads.whyMissed)}
	case unseen == 0:
		return nil
	case grew && s.threads == nil && s.inbox == nil:
		why, remedy = "a CPU was plugged in after the command had started", "run it again"
	case grew:
		why = "a CPU came online, and had no events at first"
	case s.inbox != nil:
		why = "it was spent where the timers did not look, as in waking an idle CPU, or in a process that came from outside or gained privileges"
	case s.clock.userOnly && s.threads == nil:
		why, remedy = "it was spent in the kernel, in threads shorter than a period, or in a setuid program", fuller
	default:
		why, remedy = "it was spent in threads shorter than a period, or in a setuid program", fuller
	}
	return branch.Notes{branch.SamplesMissing.Notef("there are no samples of %s: %s", describeShare(unseen, used), why).Fix(remedy)}
}

func describeShare(part, whole time.Duration) string {
	return fmt.Sprintf("%v of CPU time, of the %v that the kernel reports (%.0f%%)",
		part.Round(time.Millisecond), whole.Round(time.Millisecond), 100*part.Seconds()/whole.Seconds())
}

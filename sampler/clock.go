package sampler

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
)

// Tests replace these folders.
var (
	sysctlFolder = "/proc/sys/kernel"
	cpuFolder    = "/sys/devices/system/cpu"
	pmuFolder    = "/sys/bus/event_source/devices"
)

// A clock is the event that drives sampling, with what this kernel lets it do.
type clock struct {
	hardware bool
	period   uint64        // in cycles or nanoseconds
	interval time.Duration // the CPU time that the period was chosen to take
	userOnly bool          // time in the kernel may not be sampled
	// Features of newer kernels.
	threadsOnly, countsLost bool
}

func (c clock) String() string {
	name := "cpu-clock"
	if c.hardware {
		name = "cycles"
	}
	if c.userOnly {
		name += ", user time only"
	}
	return name
}

// maxFrequency keeps the target's cost near a tenth of its time, at the worst.
const maxFrequency = 10_000

// chooseClock finds what cpu-clock may do, by trying it on branchd itself. The note is
// set if the frequency had to be lowered.
func chooseClock(frequency int) (c clock, note branch.Note, err error) {
	if frequency <= 0 {
		return c, note, branch.WithRemedy(fmt.Errorf("cannot sample at %d Hz", frequency), "give a frequency of 1 or more")
	}
	// Near its own limit the kernel throttles an event, and the samples are not counted as lost.
	limit := maxFrequency
	if rate, ok := sysctl("perf_event_max_sample_rate"); ok {
		limit = max(1, min(limit, rate/2))
	}
	if frequency > limit {
		note = branch.FrequencyLowered.Notef("sampled at %d Hz, not %d: the limit is %d, or half of kernel.perf_event_max_sample_rate if that is less", limit, frequency, maxFrequency)
		frequency = limit
	}
	c.interval = time.Second / time.Duration(frequency)
	c.period = uint64(c.interval)
	if c.try() != nil {
		c.userOnly = true
		if err := c.try(); err != nil {
			return c, note, explainOpen(err)
		}
	}
	c.threadsOnly = true
	c.threadsOnly = c.try() == nil
	c.countsLost = true
	c.countsLost = c.try() == nil
	return c, note, nil
}

func (c clock) try() error {
	attr := c.samplingAttr()
	attr.Bits |= c.threadBits()
	fd, err := openEvent(&attr, callingThread, anyCPU)
	if err == nil {
		unix.Close(fd)
	}
	return err
}

// inCycles is the same clock on the PMU. Its period is fixed: the kernel's frequency mode
// starts each thread with a burst of samples, which would all be taken for a full interval.
// The measurement here sets only how often samples come, and not the time that they stand for.
func (c clock) inCycles() (clock, error) {
	if _, err := os.Stat(pmuFolder + "/cpu_atom"); err == nil || runtime.GOARCH != "amd64" {
		return c, fmt.Errorf("one cycles event may not cover all of this machine's cores: %w", errors.ErrUnsupported)
	}
	c.hardware = true
	rate, err := c.measureRate()
	if err != nil {
		return c, err
	}
	const slowest, fastest = 0.2, 10 // GHz
	if rate < slowest || rate > fastest {
		return c, fmt.Errorf("the PMU counts %.3g cycles a nanosecond: %w", rate, errors.ErrUnsupported)
	}
	c.period = uint64(rate * float64(c.interval))
	return c, c.try()
}

// inTime undoes inCycles.
func (c clock) inTime() clock {
	c.hardware, c.period = false, uint64(c.interval)
	return c
}

// measureRate gives the clock's ticks for each nanosecond on a CPU.
func (c clock) measureRate() (float64, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	attr := c.samplingAttr()
	attr.Sample = 0
	attr.Bits &^= unix.PerfBitDisabled | unix.PerfBitInherit
	fd, err := openEvent(&attr, callingThread, anyCPU)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	for start := time.Now(); time.Since(start) < 2*time.Millisecond; {
	}
	r := readEvent(fd)
	return float64(r.ticks) / float64(max(r.running, 1)), nil
}

func sysctl(name string) (int, bool) { return readNumber(sysctlFolder + "/" + name) }

func readNumber(path string) (int, bool) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, false
	}
	n, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return n, err == nil
}

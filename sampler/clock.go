package sampler

import (
	"fmt"
	"os"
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

// A clock is cpu-clock, which drives sampling, with what this kernel lets it do.
type clock struct {
	interval time.Duration
	userOnly bool // time in the kernel may not be sampled
	// Features of newer kernels.
	threadsOnly, countsLost bool
}

func (c clock) String() string {
	if c.userOnly {
		return "cpu-clock, user time only"
	}
	return "cpu-clock"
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

func sysctl(name string) (int, bool) { return readNumber(sysctlFolder + "/" + name) }

func readNumber(path string) (int, bool) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, false
	}
	n, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return n, err == nil
}

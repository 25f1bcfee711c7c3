package sampler

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
)

// A cpuSet is the CPUs that a sampler has rings for. One that goes offline stays among
// them: a thread's events on it last, and count again when it is back.
type cpuSet struct {
	list    []int
	version int // of online, when last looked at
	// grew is set if a CPU has come online, with no events on it, since the last summary.
	grew bool
}

// online spares many samplers a reading each of the kernel's list.
var online struct {
	sync.Mutex
	cpus    []int
	version int // rises with each change
	readAt  time.Time
}

// update adds the CPUs that were online at most some time ago, and reports whether any was new.
func (c *cpuSet) update(ago time.Duration) (grown bool, err error) {
	online.Lock()
	defer online.Unlock()
	if time.Since(online.readAt) > ago {
		cpus, err := onlineCPUs()
		if err != nil {
			return false, err
		}
		if online.readAt = time.Now(); !slices.Equal(cpus, online.cpus) {
			online.cpus = cpus
			online.version++
		}
	}
	if c.version == online.version {
		return false, nil
	}
	before := len(c.list)
	c.version = online.version
	c.add(online.cpus)
	return len(c.list) > before, nil
}

func (c *cpuSet) add(cpus []int) {
	c.list = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.list, cpus))))
}

// onlineCPUs lists every CPU that the target may run on, whatever branchd's affinity.
func onlineCPUs() ([]int, error) {
	if list, err := os.ReadFile(cpuFolder + "/online"); err == nil {
		return parseCPUList(string(list))
	}
	text, err := os.ReadFile("/proc/stat")
	if err != nil {
		return nil, branch.WithRemedy(fmt.Errorf("cannot list the CPUs: %w", err), "mount /sys or /proc")
	}
	var cpus []int
	for line := range strings.Lines(string(text)) {
		name, _, _ := strings.Cut(line, " ")
		if cpu, err := strconv.Atoi(strings.TrimPrefix(name, "cpu")); err == nil {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// presentCPUs lists those that are plugged in, online or not, if that can be told.
func presentCPUs() []int { return readCPUList(cpuFolder + "/present") }

func readCPUList(path string) []int {
	list, _ := os.ReadFile(path) // what cannot be read has none
	cpus, _ := parseCPUList(string(list))
	return cpus
}

// parseCPUList reads a list such as "0-3,8".
func parseCPUList(list string) ([]int, error) {
	var cpus []int
	for span := range strings.SplitSeq(strings.TrimSpace(list), ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.Atoi(from)
		last, err2 := strconv.Atoi(to)
		if err1 != nil || err2 != nil {
			return nil, fmt.Errorf("cannot read the CPU list %q", list)
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// confine keeps the calling thread, which must be locked, on some CPUs until restore is called.
func confine(cpus []int) (restore func(), err error) {
	var before, wanted unix.CPUSet
	if err := unix.SchedGetaffinity(callingThread, &before); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	for _, cpu := range cpus {
		wanted.Set(cpu)
	}
	if err := unix.SchedSetaffinity(callingThread, &wanted); err != nil {
		return nil, os.NewSyscallError("sched_setaffinity", err)
	}
	return func() { _ = unix.SchedSetaffinity(callingThread, &before) }, nil // it was allowed before
}

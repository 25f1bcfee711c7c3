package sampler

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Branches are sampled by an event of their own, beside the clock. Records that came with
// samples of time would favour the outcomes that slow code follows, and AMD's BRS works
// with one event only, which says nothing of time.

// A rung is the best event that a machine has for branches.
type rung struct {
	name    string
	trigger Trigger
	kind    uint32
	config  uint64
	period  uint64
	// branchTypes is its branch_sample_type: 0 if it has no records.
	branchTypes uint64
}

const (
	intelTakenBranches = 0x20c4 // BR_INST_RETIRED.NEAR_TAKEN, on the big cores
	amdTakenBranches   = 0xc4   // ex_ret_brn_tkn
	// BRS refuses any other filter, even one that asks for less.
	userBranches = unix.PERF_SAMPLE_BRANCH_USER | unix.PERF_SAMPLE_BRANCH_ANY
)

// A pmu is a machine's counters, as far as the choice of a rung needs them.
type pmu struct {
	vendor string // as CPUID has it
	// open opens an event on the calling thread and closes it again.
	open func(unix.PerfEventAttr) error
	// sample gives the body of an event's first sample of a busy loop, or nil.
	sample func(unix.PerfEventAttr) ([]byte, error)
}

var errSilent = errors.New("the event for them opens, but gives none")

// chooseRung tries the events from the best down. The error says why there are no
// records; the rung may then still be that of mispredictions, and is else nil.
func chooseRung(p pmu, c clock) (*rung, error) {
	// Ordinary code takes a branch every 2.5 ns, and mispredicts one every 50. A tight loop
	// does ten times that, which the floor keeps below the kernel's limit on interrupts.
	interval := uint64(max(c.interval, time.Millisecond))
	records := func(name string, kind uint32, config uint64) rung {
		return rung{name, ByBranches, kind, config, primeFrom(interval * 2 / 5), userBranches}
	}
	var ladder []rung
	switch p.vendor {
	case "GenuineIntel":
		ladder = []rung{
			records("Intel LBR", unix.PERF_TYPE_RAW, intelTakenBranches),
			records("Intel LBR", unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
		}
	case "AuthenticAMD", "HygonGenuine":
		// Only the newer of the two takes other events as well.
		name := "AMD BRS"
		if p.open(records("", unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CPU_CYCLES).attr()) == nil {
			name = "AMD LbrExtV2"
		}
		ladder = []rung{records(name, unix.PERF_TYPE_RAW, amdTakenBranches)}
	}
	var why error
	for _, r := range ladder {
		err := r.try(p, c)
		if err == nil {
			return &r, nil
		}
		why = cmp.Or(why, err)
	}
	why = cmp.Or(why, errors.New("branch records are read on Intel and AMD processors only"))
	misses := rung{"branch-misses", ByMisses, unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_BRANCH_MISSES, primeFrom(interval / 50), 0}
	if misses.try(p, c) != nil {
		return nil, why
	}
	return &misses, why
}

// primeFrom gives a period that no loop keeps step with.
func primeFrom(n uint64) uint64 {
	for !new(big.Int).SetUint64(n).ProbablyPrime(0) {
		n++
	}
	return n
}

// attr describes an event whose samples decodeBranches reads. It is never precise, which
// would keep an eBPF program from being attached, and its period is fixed, as BRS needs.
func (r rung) attr() unix.PerfEventAttr {
	attr := changeAttr()
	attr.Type, attr.Config, attr.Sample = r.kind, r.config, r.period
	attr.Bits &^= changeBits | unix.PerfBitExcludeHv
	attr.Sample_type |= unix.PERF_SAMPLE_IP
	if attr.Branch_sample_type = r.branchTypes; r.branchTypes != 0 {
		attr.Sample_type |= unix.PERF_SAMPLE_BRANCH_STACK
	}
	return attr
}

// try finds out whether the event opens and, if it is for records, gives any: a
// hypervisor may accept it and record nothing, and a raw code may mean nothing to a core.
func (r rung) try(p pmu, c clock) error {
	attr := r.attr()
	attr.Bits |= c.threadBits()
	if err := p.open(attr); err != nil || r.branchTypes == 0 {
		return err
	}
	r.period = 10_007
	body, err := p.sample(r.attr())
	if err != nil {
		return err
	}
	if sample, _, _ := r.decode(body); len(sample.Branches) == 0 {
		return errSilent
	}
	return nil
}

func thisPMU() pmu {
	return pmu{vendor: cpuVendor(), sample: firstSample, open: func(attr unix.PerfEventAttr) error {
		fd, err := openEvent(&attr, callingThread, anyCPU)
		if err == nil {
			unix.Close(fd)
		}
		return err
	}}
}

// cpuVendor reads only the first entry, as the kernel takes its time over each.
func cpuVendor() string {
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 128))
	_, rest, _ := strings.Cut(string(head), "vendor_id\t: ")
	vendor, _, _ := strings.Cut(rest, "\n")
	return vendor
}

func firstSample(attr unix.PerfEventAttr) ([]byte, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer leaveSmallCores()()
	attr.Bits &^= unix.PerfBitDisabled | unix.PerfBitInherit // an inherited event cannot be mapped
	fd, err := openEvent(&attr, callingThread, anyCPU)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	page := os.Getpagesize()
	memory, err := unix.Mmap(fd, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("no memory can be locked for a perf ring: %s", err.Error())
	}
	defer func() { _ = unix.Munmap(memory) }() // cannot fail for a whole mapping
	// Bounded by work, not by the clock, so that a busy machine does not cut it short.
	data := memory[page:]
	for range 100 {
		for range 100_000 {
		}
		if binary.NativeEndian.Uint32(data) == unix.PERF_RECORD_SAMPLE { // struct perf_event_header
			size := int(binary.NativeEndian.Uint16(data[6:]))
			return append([]byte{}, data[8:min(max(size, 8), page)]...), nil
		}
	}
	return nil, nil
}

// leaveSmallCores moves the calling thread to a hybrid processor's big cores, the only
// ones on which these events count, and returns the function that frees it again.
func leaveSmallCores() (restore func()) {
	var before, large unix.CPUSet
	list, err := os.ReadFile("/sys/bus/event_source/devices/cpu_core/cpus")
	if err != nil || unix.SchedGetaffinity(callingThread, &before) != nil {
		return func() {}
	}
	cpus, _ := parseCPUList(strings.TrimSpace(string(list)))
	for _, cpu := range cpus {
		large.Set(cpu)
	}
	_ = unix.SchedSetaffinity(callingThread, &large) // else the trial runs where it can
	return func() { _ = unix.SchedSetaffinity(callingThread, &before) }
}

package sampler

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/perfrecord"
)

// Branches are sampled by an event of their own, beside the clock. Records that came with
// samples of time would favour the outcomes that slow code follows, and AMD's BRS works
// with one event only, which says nothing of time.

// A branchEvent is the best event that a machine has for branches.
type branchEvent struct {
	name    string
	trigger Trigger
	codes   []code // one for each kind of core that has the event
	period  uint64
	// branchTypes is its branch_sample_type: 0 if it has no records.
	branchTypes uint64
}

// A code is an event's type and config.
type code struct {
	kind   uint32
	config uint64
}

const (
	amdTakenBranches = 0xc4 // ex_ret_brn_tkn
	// BRS refuses any other filter, even one that asks for less.
	userBranches = unix.PERF_SAMPLE_BRANCH_USER | unix.PERF_SAMPLE_BRANCH_ANY
	// brs names the one kind of records that says nothing of predictions.
	brs = "AMD BRS"
)

// A pmu is a machine's counters, as far as the choice of an event needs them.
type pmu struct {
	processor
	// open opens an event on the calling thread and closes it again.
	open func(unix.PerfEventAttr) error
	// sample gives the body of an event's first sample of a busy loop on a kind of core, or nil.
	sample func(unix.PerfEventAttr, core) ([]byte, error)
}

var (
	errSilent     = errors.New("the event for them opens, but gives none")
	errOutOfReach = errors.New("branchd may not run on those cores")
)

// A candidate is an event that has yet to be tried, with the way to find its code for a kind of core.
type candidate struct {
	name string
	code func(core) code
}

func generic(event uint64) func(core) code {
	return func(c core) code { return c.generic(event) }
}

// candidates lists the events that may give records, from the best down.
func (p pmu) candidates() []candidate {
	switch p.vendor {
	case "GenuineIntel":
		all := candidate{"Intel LBR", generic(unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS)}
		if slices.ContainsFunc(p.cores, func(c core) bool { return p.intelTakenBranches(c) == 0 }) {
			return []candidate{all}
		}
		return []candidate{{all.name, func(c core) code { return c.raw(p.intelTakenBranches(c)) }}, all}
	case "AuthenticAMD", "HygonGenuine":
		// Only the newer of the two takes other events as well.
		name, trial := brs, branchEvent{period: trialPeriod, branchTypes: userBranches}
		if p.open(trial.attr(code{unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CPU_CYCLES})) == nil {
			name = "AMD LbrExtV2"
		}
		return []candidate{{name, func(c core) code { return c.raw(amdTakenBranches) }}}
	}
	return nil
}

// chooseBranchEvent takes the best of the events that work on most kinds of core. The error says why
// there are no records; the event may then still be that of mispredictions, and is else nil.
func chooseBranchEvent(p pmu, c clock) (*branchEvent, error) {
	// Ordinary code takes a branch every 2.5 ns, and mispredicts one every 50. A tight loop
	// does ten times that, which the floor keeps below the kernel's limit on interrupts.
	interval := uint64(max(c.interval, time.Millisecond))
	var best branchEvent
	var why error
	for _, candidate := range p.candidates() {
		r := branchEvent{name: candidate.name, trigger: ByBranches, period: primeFrom(interval * 2 / 5), branchTypes: userBranches}
		why = cmp.Or(why, r.findCodes(p, c, candidate.code))
		if len(r.codes) > len(best.codes) {
			best = r
		}
		if len(best.codes) == len(p.cores) {
			break
		}
	}
	if len(best.codes) > 0 {
		return &best, nil
	}
	why = cmp.Or(why, errors.New("branch records are read on Intel and AMD processors only"))
	misses := branchEvent{name: "branch-misses", trigger: ByMisses, period: primeFrom(interval / 50)}
	if misses.findCodes(p, c, generic(unix.PERF_COUNT_HW_BRANCH_MISSES)) != nil && len(misses.codes) == 0 {
		return nil, why
	}
	return &misses, why
}

// findCodes keeps the codes that work, and says why the first of the others does not.
func (r *branchEvent) findCodes(p pmu, c clock, codeFor func(core) code) (why error) {
	for _, core := range p.cores {
		err := r.try(p, c, core, codeFor(core))
		if err == nil {
			r.codes = append(r.codes, codeFor(core))
		}
		why = cmp.Or(why, err)
	}
	return why
}

// primeFrom gives a period that no loop keeps step with.
func primeFrom(n uint64) uint64 {
	for !new(big.Int).SetUint64(n).ProbablyPrime(0) {
		n++
	}
	return n
}

// attr describes the event for one kind of core. It is never precise, which
// would keep an eBPF program from being attached, and its period is fixed, as BRS needs.
func (r branchEvent) attr(c code) unix.PerfEventAttr {
	attr := changeAttr()
	attr.Type, attr.Config, attr.Sample = c.kind, c.config, r.period
	attr.Read_format = readTimes
	attr.Bits &^= changeBits | unix.PerfBitExcludeHv
	attr.Sample_type |= unix.PERF_SAMPLE_IP
	if attr.Branch_sample_type = r.branchTypes; r.branchTypes != 0 {
		attr.Sample_type |= unix.PERF_SAMPLE_BRANCH_STACK
	}
	return attr
}

const trialPeriod = 10_007

// try finds out whether the event opens and, if it is for records, gives any: a
// hypervisor may accept it and record nothing, and a raw code may mean nothing to a core.
func (r branchEvent) try(p pmu, c clock, on core, event code) error {
	attr := r.attr(event)
	attr.Bits |= c.threadBits()
	if err := p.open(attr); err != nil || r.branchTypes == 0 {
		return err
	}
	r.period = trialPeriod
	body, err := p.sample(r.attr(event), on)
	if errors.Is(err, errOutOfReach) { // but the target may
		return nil
	}
	if err != nil {
		return err
	}
	if len(r.decode(body).Branches) == 0 {
		return errSilent
	}
	return nil
}

func (r branchEvent) decode(body []byte) (s perfrecord.Sample) {
	layout := perfrecord.LayoutOf(r.attr(code{}))
	s.Read(&layout, &perfrecord.Fields{Rest: body})
	return s
}

func thisPMU() pmu {
	return pmu{processor: thisProcessor(), sample: firstSample, open: func(attr unix.PerfEventAttr) error {
		fd, err := openEvent(&attr, callingThread, anyCPU)
		if err == nil {
			unix.Close(fd)
		}
		return err
	}}
}

func firstSample(attr unix.PerfEventAttr, on core) ([]byte, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if on.name != "" {
		restore, err := confine(on.cpus)
		if err != nil {
			return nil, errOutOfReach
		}
		defer restore()
	}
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
		if kind, _, size := (&perfrecord.Fields{Rest: data}).Header(); kind == unix.PERF_RECORD_SAMPLE {
			return append([]byte{}, data[8:min(max(int(size), 8), page)]...), nil
		}
	}
	return nil, nil
}

package perfimport

import (
	"regexp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/perfdata"
)

// A measure is what an event counts, from the best for finding where time goes to the worst.
type measure int

const (
	nanoseconds measure = iota
	cycles
	somethingElse
	mispredictions
	nothing // the event only counts, or only carries mappings
)

var (
	// A PMU's own events have numbers that differ between processors, and so go by name.
	cyclesName = regexp.MustCompile(`(?i)(^|/)((cpu[-_]|ref-)?cycles|cpu_clk_unhalted\.\w+|ls_not_halted_cyc)($|[:/,])`)
	missesName = regexp.MustCompile(`(?i)branch-misses|br_misp_retired|ex_ret_brn_misp|br_mis_pred`)
	anyMiss    = regexp.MustCompile(`(?i)mis[sp]`)
)

// number leaves out the half of a hardware event's config that picks a kind of core.
func number(e *perfdata.Event) uint64 {
	if e.Type == unix.PERF_TYPE_HARDWARE {
		return e.Config & (1<<32 - 1)
	}
	return e.Config
}

func measureOf(e *perfdata.Event) measure {
	is := func(kind uint32, numbers ...uint64) bool {
		return e.Type == kind && slices.Contains(numbers, number(e))
	}
	switch {
	case e.Period == 0 && e.Frequency == 0, is(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_DUMMY):
		return nothing
	case is(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK, unix.PERF_COUNT_SW_TASK_CLOCK):
		return nanoseconds
	case is(unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CPU_CYCLES, unix.PERF_COUNT_HW_REF_CPU_CYCLES), cyclesName.MatchString(e.Name):
		return cycles
	case is(unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_BRANCH_MISSES), missesName.MatchString(e.Name):
		return mispredictions
	}
	return somethingElse
}

// A role is what an event's samples are used for, and how many it has had.
type role struct {
	*perfdata.Event
	measure          measure
	stacks, branches bool
	samples          uint64
}

// assign gives each event its role. The stacks are those of one event, the first of the
// best kind, along with any that count the same where it does not.
func assign(events []*perfdata.Event) []*role {
	roles, best := make([]*role, len(events)), somethingElse
	for i, e := range events {
		// Samples that fall on misses show the ways to those, and not the usual ones.
		r := &role{Event: e, measure: measureOf(e)}
		r.branches = e.Branches == perfdata.AllBranches && r.measure != mispredictions && !anyMiss.MatchString(e.Name)
		roles[i], best = r, min(best, r.measure)
	}
	var chosen []*role
	for _, r := range roles {
		if r.measure == best && !slices.ContainsFunc(chosen, func(c *role) bool { return !complements(r, c) }) {
			r.stacks, chosen = true, append(chosen, r)
		}
	}
	return roles
}

// complements reports whether two events count the same on different kinds of core, or
// one in the kernel and one outside it.
func complements(a, b *role) bool {
	apart := a.Config != b.Config || (!a.User || !b.User) && (!a.Kernel || !b.Kernel)
	return a.Type == b.Type && number(a.Event) == number(b.Event) && apart
}

// A speedometer finds the speed of the cores, which a recording of cycles does not state.
// Between two samples of a thread that did not sleep, it is the period over the time.
// Sleep spreads the other readings thinly, so the commonest one is taken.
type speedometer struct {
	last     map[int]uint64 // the time of each thread's latest sample
	readings [fastest / speedStep]uint64
}

// These are in MHz.
const slowest, usualSpeed, fastest, speedStep = 500, 3000, 7000, 50

func (m *speedometer) add(s *perfdata.Sample) {
	const maxThreads = 1 << 16
	if m.last == nil || len(m.last) > maxThreads {
		m.last = map[int]uint64{}
	}
	if last := m.last[s.Thread]; last != 0 && s.Time > last {
		speed := float64(s.Period)/float64(s.Time-last)*float64(time.Microsecond) + speedStep/2
		if speed >= slowest && speed < fastest {
			m.readings[int(speed)/speedStep]++
		}
	}
	m.last[s.Thread] = s.Time
}

// gigahertz gives the usual speed where too few readings agree.
func (m *speedometer) gigahertz() (speed float64, measured bool) {
	const enough = 10
	most := slices.Max(m.readings[:])
	if most < enough {
		return usualSpeed / 1000.0, false
	}
	return float64(slices.Index(m.readings[:], most)*speedStep) / 1000, true
}

package perfimport

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/perfimport/perfdata"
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

func isGeneric(e *perfdata.Event) bool {
	return e.Type == unix.PERF_TYPE_HARDWARE || e.Type == unix.PERF_TYPE_HW_CACHE
}

// number leaves out the half of a generic event's config that picks a kind of core.
func number(e *perfdata.Event) uint64 {
	if isGeneric(e) {
		return e.Config & (1<<32 - 1)
	}
	return e.Config
}

// pmuOf gives the type of the PMU that counts an event. Each kind of core has its own. A generic
// event that picks none goes to x86's big cores, whose type is that of raw events.
func pmuOf(e *perfdata.Event) int {
	if isGeneric(e) {
		return cmp.Or(int(e.Config>>unix.PERF_PMU_TYPE_SHIFT), unix.PERF_TYPE_RAW)
	}
	return int(e.Type)
}

// splitName parts a name such as "cpu_atom/cycles/P" into its PMU, if it has one, and its event.
func splitName(name string) (pmu, event string) {
	pmu, event, found := strings.Cut(name, "/")
	if !found || !strings.HasPrefix(pmu, "cpu_") && strings.Contains(event, "=") {
		pmu, event = "", name // what follows a slash is its settings
	}
	if end := strings.IndexAny(event, ":/"); end >= 0 {
		event = event[:end]
	}
	return pmu, strings.ToLower(event)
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
	const mostChosen = 16 // two for each kind of core
	var chosen []*role
	for _, r := range roles {
		if r.measure == best && len(chosen) < mostChosen && !slices.ContainsFunc(chosen, func(c *role) bool { return !complements(r, c) }) {
			r.stacks, chosen = true, append(chosen, r)
		}
	}
	return roles
}

// complements reports whether two events count the same on different kinds of core, or
// one in the kernel and one outside it.
func complements(a, b *role) bool {
	sameNumber := a.Type == b.Type && number(a.Event) == number(b.Event)
	if !onOtherCores(a.Event, b.Event) {
		return sameNumber && ((!a.User || !b.User) && (!a.Kernel || !b.Kernel))
	}
	// A PMU's own events have a type and a number of their own on each kind.
	_, aName := splitName(a.Name)
	_, bName := splitName(b.Name)
	return sameNumber || a.measure == cycles || aName == bName
}

func onOtherCores(a, b *perfdata.Event) bool {
	// Outside x86, an event that picks no PMU may have gone to the one that the other names.
	mayBe := func(unpicked, other *perfdata.Event) bool {
		pmu, _ := splitName(other.Name)
		return isGeneric(unpicked) && unpicked.Config == number(unpicked) && !isGeneric(other) && !strings.HasPrefix(pmu, "cpu_")
	}
	return pmuOf(a) != pmuOf(b) && !mayBe(a, b) && !mayBe(b, a)
}

// A speedometer finds the speed of one kind of core, which a recording of cycles does not state.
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

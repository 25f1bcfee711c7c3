package uprobe

import (
	"slices"
	"time"

	"github.com/branchd/branchd/bpf"
)

const (
	// windowLength is the longest that a window is meant to last. It is under an RCU grace
	// period: after one of those, the kernel would make removal wait for another.
	windowLength = 2 * time.Millisecond
	// baseHits ends a window sooner. With many more, there would be too few windows to tell
	// how they differ; with many fewer, switching would take most of the budget.
	baseHits = 1300
	// baseRate is the windows in a second, past which they get more hits instead.
	baseRate = 25
	// spendable leaves the rest of the share for what is not timed: the caches that a window
	// disturbs, and branchd's other work. In bench, those cost about as much again as what is.
	spendable = 0.45

	// sitesHit is among how many probes a window's hits are best divided.
	sitesHit                 = 32
	minSites, maxWindowSites = 16, 128
	// slowestHit is more than a hit costs on any machine, and stands in until one is timed.
	slowestHit = 10 * time.Microsecond
)

// A probeBudget earns a share of the target's CPU time, and spends it on windows.
type probeBudget struct {
	share float64
	// cpu is the target's CPU time as of looked, and earned how much of it passed in the session.
	cpu, earned time.Duration
	looked      time.Time
	// busy is the recent mean of the CPUs that it keeps busy.
	busy          float64
	credit, spent time.Duration

	// parallel says that the last window found threads running side by side.
	parallel bool
	// hit is the least that one costs, and usual the recent mean cost of a window.
	hit, usual time.Duration
	// affordable is how many probes a window can pay for, and yield the recent share of
	// them that were hit.
	affordable, yield float64
}

func newBudget(share float64, cpu time.Duration, now time.Time) *probeBudget {
	return &probeBudget{share: share * spendable, cpu: cpu, looked: now, hit: slowestHit, usual: time.Millisecond, affordable: 3 * minSites, yield: 0.5}
}

// earn credits the CPU time that the target has used by now.
func (b *probeBudget) earn(cpu time.Duration, now time.Time) {
	used, passed := max(cpu-b.cpu, 0), max(now.Sub(b.looked), time.Microsecond)
	b.cpu, b.looked, b.earned = cpu, now, b.earned+used
	const memory = 250 * time.Millisecond
	b.busy += (used.Seconds()/passed.Seconds() - b.busy) * min(1, passed.Seconds()/memory.Seconds())
	// Little is saved up, so that the share holds over any second and not only over all.
	b.credit = min(b.credit+time.Duration(b.share*float64(used)), 4*b.usual)
}

// wait is how long it should take to earn the next window.
func (b *probeBudget) wait() time.Duration {
	return time.Duration(float64(max(b.usual-b.credit, 0)) / (b.share * max(b.busy, 0.01)))
}

// reserve sets a window's limits, and its likely cost aside.
func (b *probeBudget) reserve(w *probeWindow) {
	perWindow := b.share * b.busy / baseRate * float64(time.Second)
	w.Limit = min(max(int(perWindow/2/float64(b.hit)), baseHits), bpf.MaxHits)
	w.Follow = b.busy < 1.5 && !b.parallel
	w.Length, w.busy, w.reserved = windowLength, b.busy, b.usual
	b.credit -= w.reserved
}

// settle charges what a window did cost, however far that overran.
func (b *probeBudget) settle(w *probeWindow) {
	// A hit's cost shows where one follows straight on another. In a longer gap the
	// program's own work hides it, and it is taken to be higher, as caches have cooled.
	gaps, cpus := w.gaps()
	if len(gaps) >= 32 {
		slices.Sort(gaps)
		b.hit = max(min(b.hit, gaps[len(gaps)/4]), 100*time.Nanosecond)
	}
	coldHit := 3 * b.hit
	hits := time.Duration(cpus) * coldHit
	for _, gap := range gaps {
		hits += min(gap, coldHit)
	}
	// Switching takes the place of one running thread, and keeps interrupting the others.
	running := max(w.busy, 1)
	if b.parallel = w.parallel(); b.parallel {
		running = max(w.busy, float64(cpus))
	} else if cpus == 0 {
		running = max(w.busy, 0.25) // it may well have been asleep
	}
	if w.Overflowed {
		hits = max(hits, time.Duration(float64(w.length())*running))
	}
	switching := time.Duration(float64(w.Switching) * running)

	cost := hits + switching
	b.credit += w.reserved - cost
	b.spent += cost
	b.usual += (min(cost, 2*b.usual) - b.usual) / 8
	// Switching may cost about as much as the hits do.
	affordable := float64(len(w.sites)) * float64(time.Duration(w.Limit)*b.hit) / float64(max(w.Switching, 1)) / max(running, 1)
	b.affordable += (min(affordable, maxWindowSites) - b.affordable) / 4
	if cpus > 0 {
		hit := map[int]bool{}
		for _, h := range w.Hits {
			hit[h.Site] = true
		}
		b.yield += (float64(len(hit))/float64(len(w.sites)) - b.yield) / 8
	}
}

// sites is how many probes the next window should have. A program in phases runs only a
// few of its hot jumps in any one window, so there it takes many for some to be hit.
func (b *probeBudget) sites() int { return int(max(min(sitesHit/b.yield, b.affordable), minSites)) }

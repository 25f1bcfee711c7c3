package uprobe

import (
	"slices"
	"time"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/process"
)

// A probeWindow is one arming of some sites.
type probeWindow struct {
	bpf.ArmedWindow
	sites []*site
	// traps are the runtime addresses at which a thread is seen while it pays for a hit.
	traps []process.Address
	// busy is how many CPUs the process was keeping busy, and reserved what was set aside
	// for the window before its cost was known.
	busy     float64
	reserved time.Duration
	prober   *bpf.Prober
	err      error
}

func newWindow(pid int, sites []*site) *probeWindow {
	w := &probeWindow{sites: sites}
	w.PID, w.File = pid, sites[0].function.file.handle
	for _, s := range sites {
		fn := s.function
		w.Offsets = append(w.Offsets, uint64(fn.offsetOf(s.Address)))
		// At the breakpoint, just past it, or where the kernel sends it on.
		for _, address := range []object.Address{s.Address, s.Address + 1, s.Next(), s.Target} {
			w.traps = append(w.traps, fn.runtimeAddress(address))
		}
	}
	return w
}

// caused reports whether a sample is of the time that the window's hits took. It may be
// called while the window is open.
func (w *probeWindow) caused(at uint64, address process.Address) bool {
	// In this order, each of them that is set implies the next.
	disarming, armed, arming := w.Disarming.Load(), w.Armed.Load(), w.Arming.Load()
	if armed == 0 {
		return false
	}
	// Taking probes out takes as long as putting them in, unless that had to wait for RCU.
	switching := min(armed-arming, uint64(time.Millisecond))
	return at >= armed-switching && (disarming == 0 || at <= disarming+switching) && slices.Contains(w.traps, address)
}

// count adds the hits to their sites' tallies, given what one costs.
//
// A window's length says little of how much of the program it saw: thick hits slow that
// almost to a stop, while without them it runs on at full speed. Left as they are, hits
// would overstate the quiet phases of a program, and the start of a busy one. So each
// CPU's are weighted by how little of the program's own time they took to come.
func (w *probeWindow) count(hitCost time.Duration) {
	weights := w.weights(hitCost)
	found := make([]seen, len(w.sites))
	for _, hit := range w.Hits {
		s, weight := &found[hit.Site], weights[hit.CPU]
		s.hits, s.all = s.hits+1, s.all+weight
		if w.sites[hit.Site].Condition.Taken(hit.Flags) {
			s.taken, s.yes = s.taken+1, s.yes+weight
		}
	}
	ran := map[*function]uint64{}
	for i, s := range w.sites {
		ran[s.function] += found[i].hits
	}
	const enough = 20 // hits, for a function's hot sites all to have had one
	for i, s := range w.sites {
		if s.add(found[i]); found[i].hits == 0 && ran[s.function] >= enough {
			s.misses++
		}
	}
}

// weights gives a weight for each CPU that had hits. baseHits back to back have 1.
func (w *probeWindow) weights(hitCost time.Duration) map[int]float64 {
	// Less of the program's time than this is lost in how a hit's cost varies.
	const unseen = 100 * time.Nanosecond
	// While probes go in and out, the gaps are of the kernel's making.
	start, end := w.Armed.Load(), w.Disarming.Load()
	last, own := map[int]uint64{}, map[int]time.Duration{}
	advance := func(cpu int, to uint64) {
		from, to := max(last[cpu], start), min(max(to, start), end)
		last[cpu] = max(from, to)
		own[cpu] += unseen
		if gap := time.Duration(last[cpu] - from); gap > 2*hitCost {
			own[cpu] += gap - hitCost
		}
	}
	for _, hit := range w.Hits {
		advance(hit.CPU, hit.Time)
	}
	weights := map[int]float64{}
	for cpu := range own {
		if !w.Overflowed {
			advance(cpu, end)
		}
		weights[cpu] = float64(baseHits*unseen) / float64(own[cpu])
	}
	return weights
}

// gaps gives, for each hit but the first on its CPU, the time since the one before it.
func (w *probeWindow) gaps() (gaps []time.Duration, cpus int) {
	last := map[int]uint64{}
	gaps = make([]time.Duration, 0, len(w.Hits))
	for _, hit := range w.Hits {
		if before, ok := last[hit.CPU]; ok && hit.Time > before {
			gaps = append(gaps, time.Duration(hit.Time-before))
		}
		last[hit.CPU] = hit.Time
	}
	return gaps, len(last)
}

// parallel reports whether hits came from several CPUs at once, and not from one thread
// that moved.
func (w *probeWindow) parallel() bool {
	const mostMoves = 4
	changes := 0
	for i := 1; i < len(w.Hits); i++ {
		if w.Hits[i].CPU != w.Hits[i-1].CPU {
			changes++
		}
	}
	return changes > mostMoves
}

// length is the longest that the window can have held up a thread: the time that it was
// open and being switched, or from its first hit to its last if the kernel had to wait.
func (w *probeWindow) length() time.Duration {
	length := time.Duration(w.Disarming.Load()-w.Armed.Load()) + w.Switching
	if n := len(w.Hits); n > 0 {
		length = max(length, time.Duration(int64(w.Hits[n-1].Time-w.Hits[0].Time)))
	}
	return length
}

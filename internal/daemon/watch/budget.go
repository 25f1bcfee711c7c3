package watch

import (
	"fmt"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
)

const maxLevel = 5

// A cpuBudget keeps the daemon's CPU time, with that of its samples, to a share of a core.
// Each level halves the frequency and doubles the windows, and so about halves the cost.
// Nothing is left out, so profiles stay unbiased and counts exact.
type cpuBudget struct {
	level int
	// exhausted is set while even the last level costs too much.
	exhausted bool
	// The period in hand began at since, when spent gave before.
	since  time.Time
	before time.Duration
}

// spent is the daemon's own CPU time, and what its samples have taken from the targets.
func (f *Fleet) spent() time.Duration {
	var own unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &own) // this clock always exists
	return time.Duration(own.Nano()) + f.options.Pool.SamplingCost()
}

// review ends the period if it is over or overspent, and then returns the share that it cost.
// Costs come at the ends of windows, so a period is no shorter than one.
func (b *cpuBudget) review(now time.Time, spent time.Duration, limit float64, window time.Duration) (share float64) {
	period, elapsed, used := max(window<<b.level, time.Second), now.Sub(b.since), spent-b.before
	allowed := limit * float64(period)
	if elapsed < period && (float64(used) < 2*allowed || b.level == maxLevel) {
		return 0
	}
	b.since, b.before = now, spent
	// How many times over the budget it is, or would be if the period cost no more.
	over := float64(used) / (limit * float64(max(elapsed, period)))
	b.exhausted = over > 1 && b.level == maxLevel
	switch {
	case over > 1:
		b.level = min(b.level+int(math.Ceil(math.Log2(over))), maxLevel)
	case over < 0.4:
		b.level = max(b.level-1, 0)
	}
	return float64(used) / float64(elapsed)
}

func (f *Fleet) govern() {
	for {
		select {
		case <-f.stop:
			return
		case now := <-time.After(time.Until(time.Now().Truncate(time.Second).Add(time.Second))): // when samplers wake anyway
			f.review(now)
		}
	}
}

func (f *Fleet) review(now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	level := f.budget.level
	share := f.budget.review(now, f.spent(), f.config.MaxCPU, f.config.Window)
	f.metrics.SamplingCost.Set(f.options.Pool.SamplingCost().Seconds())
	if f.budget.level != level {
		f.log.Warn("to keep within --max-cpu, the frequency is divided and windows are lengthened",
			"factor", 1<<f.budget.level, "cost", fmt.Sprintf("%.1f%%", share*100))
		f.wakeAll()
	}
}

// account counts a slice's samples.
func (f *Fleet) account(samples branch.Samples) {
	var count uint64
	for _, stack := range samples.Stacks {
		count += stack.Count
	}
	f.metrics.Samples.Add(float64(count))
	f.metrics.LostSamples.Add(float64(samples.Lost))
}

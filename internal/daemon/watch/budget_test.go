package watch

import (
	"testing"
	"time"
)

// The daemon here costs a share of a core at level 0, and half as much at each further one.
func TestBudgetSettles(t *testing.T) {
	const limit, window = 0.01, 10 * time.Second
	now := time.Now()
	b, spent := cpuBudget{since: now}, time.Duration(0)
	for _, phase := range []struct {
		cost      float64
		level     int
		exhausted bool
	}{{0.009, 0, false}, {0.015, 1, false}, {0.07, 3, false}, {0.5, maxLevel, true}, {0.03, 2, false}, {0.001, 0, false}} {
		for second := range 3000 {
			now, spent = now.Add(time.Second), spent+time.Duration(phase.cost*float64(time.Second))>>b.level
			b.review(now, spent, limit, window)
			if second > 1500 && (b.level != phase.level || b.exhausted != phase.exhausted) {
				t.Fatalf("at a cost of %v: level %d, exhausted %v", phase.cost, b.level, b.exhausted)
			}
		}
	}
}

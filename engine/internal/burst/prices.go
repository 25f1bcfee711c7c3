package burst

import (
	"runtime"
	"sync"
	"time"
)

// Prices are what counting costs at most on a machine, in nanoseconds of CPU time.
type Prices struct {
	// Increment is for one that has no other work to hide behind, and Chained for one
	// that must wait for the last on the same counter.
	Increment, Chained float64
	// Stop is what each thread spends to stop for a pause and to go on.
	Stop float64
	// Cold is no time but a ratio: the work that cold caches take after a pause, to that lost in it.
	Cold float64
}

// MeasurePrices times increments on this machine, once, in about a millisecond.
var MeasurePrices = sync.OnceValue(func() Prices {
	const stop = 10_000 // an idle thread's is 4 to 10 µs: it wakes, stops, and sleeps again
	const cold = 1      // measured on goldmark; a tight loop loses next to nothing
	return Prices{Increment: timeIncrements(independent), Chained: timeIncrements(chained), Stop: stop, Cold: cold}
})

var scratch [8]uint64

func timeIncrements(rounds func(int)) float64 {
	const n, tries = 2048, 32
	best := time.Hour
	for range tries {
		start := time.Now()
		rounds(n)
		best = min(best, time.Since(start))
	}
	// A coarse clock or an instrumented build must not make it absurd.
	return min(max(float64(best)/(n*8), 0.05), 3)
}

// two keeps the compiler from merging additions, as in a site.
func two() uint64 {
	runtime.KeepAlive(nil)
	return 2
}

func independent(rounds int) {
	for range rounds {
		scratch[0] = two() + scratch[0]
		scratch[1] = two() + scratch[1]
		scratch[2] = two() + scratch[2]
		scratch[3] = two() + scratch[3]
		scratch[4] = two() + scratch[4]
		scratch[5] = two() + scratch[5]
		scratch[6] = two() + scratch[6]
		scratch[7] = two() + scratch[7]
	}
}

func chained(rounds int) {
	for range rounds * 8 {
		scratch[0] = two() + scratch[0]
	}
}

// overhead is the largest part of some CPU time that increments can have taken, given
// their number in all and on the busiest counter.
func (p Prices) overhead(increments, busiest, cpu float64) float64 {
	const most = 0.9
	return min((increments*p.Increment+busiest*p.Chained)/max(cpu, 1), most)
}

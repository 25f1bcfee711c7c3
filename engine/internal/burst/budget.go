package burst

import (
	"time"
)

// coldPart is the part of the share for functions that stay on.
const coldPart = 0.25

// A burstBudget keeps account of what the window has cost the target, at the highest prices.
type burstBudget struct {
	options      Options
	start, spent float64
	// cores is how many the target has lately kept busy, up to the wall and CPU time given.
	cores, cpu float64
	wall       time.Duration
	speed      speed
	// These are what to expect: the cost of a pause, the threads that it stops, the
	// part of a burst that goes to increments, and the pauses for each burst.
	pause, threads, overhead, pauses float64
}

func newBudget(options Options, first Instant) burstBudget {
	b := burstBudget{options: options, start: float64(first.CPU), cpu: float64(first.CPU), cores: 1, pauses: 2}
	b.payPause(first)
	b.speed = speed{top: min(max(b.threads, 2), b.mostCores()), cpu: b.cpu}
	// The first pause writes every page, and is no guide to the rest.
	b.pause = min(b.pause, float64(2*time.Millisecond))
	return b
}

func (b *burstBudget) observe(wall time.Duration, cpu float64) {
	const enough = 40 * time.Millisecond // to span several scheduler ticks
	if wall-b.wall >= enough {
		b.cores = (b.cores + (cpu-b.cpu)/float64(wall-b.wall)) / 2
		b.wall, b.cpu = wall, cpu
	}
	b.speed.observe(wall, cpu, b.mostCores())
}

// mostCores is how many the target could keep busy.
func (b *burstBudget) mostCores() float64 {
	if b.options.Cores == 0 {
		return b.threads
	}
	return float64(b.options.Cores)
}

// atWork is the cores that the target has busy at a pause. Pauses come when it has just
// used CPU time, so one that is mostly idle is at work then.
func (b *burstBudget) atWork() float64 { return max(b.cores, b.speed.latest, 1) }

// lostIn is the work that the target could have done in a pause. On a busy machine most
// of a pause is spent waiting for threads that had no CPU anyway.
func (b *burstBudget) lostIn(instant Instant) float64 {
	held := float64(instant.Held)
	return max(min(float64(instant.Stopped), held*b.atWork()), held*max(b.cores, b.speed.latest))
}

// displaced is the part of branchd's own CPU time that comes out of the target's. It rises
// from none to all as the target takes up the last core.
func (b *burstBudget) displaced() float64 {
	if b.options.Cores == 0 {
		return 0
	}
	const ramp = 0.5
	return min(max(b.atWork()-float64(b.options.Cores-1)-(1-ramp)/2, 0)/ramp, 1)
}

// payPause charges the work lost in and around a pause, and what the threads spent on stopping.
func (b *burstBudget) payPause(instant Instant) {
	cost := b.lostIn(instant)*(1+b.options.Prices.Cold) + float64(instant.Threads)*b.options.Prices.Stop
	cost += b.displaced() * float64(instant.Aside)
	if b.spent += cost; instant.Held == 0 {
		return
	}
	if b.threads = float64(instant.Threads); b.pause == 0 {
		b.pause = cost
	}
	// One slow pause is a debt, and not yet a trend.
	b.pause += (min(cost, 4*b.pause) - b.pause) / 4
}

func (b *burstBudget) payBurst(overhead, cpu float64) {
	b.spent += overhead * cpu
	b.speed.fade()
	b.overhead += (overhead - b.overhead) / 4
}

// burstLength is as long as it can be while its increments cost less than one of its pauses.
//
// branchd gets a CPU, and sees the target's clock move, soonest when one of the target's threads
// goes idle. So bursts tend to begin and end there, the more so the fuller the machine, and a short
// one would see little but the lull. Pauses are dear just then, so this makes bursts outlast it.
func (b *burstBudget) burstLength() float64 {
	const shortest, longest = float64(1500 * time.Microsecond), float64(40 * time.Millisecond)
	return max(min(b.pause/max(b.overhead, 0.01), longest), shortest, 25*b.threads*b.options.Prices.Stop)
}

// cycleLength is the off time that pays for a burst. What has been saved or overspent
// so far is spread over the next several, to keep their weights alike. A large debt is paid at once.
func (b *burstBudget) cycleLength(cpu float64) float64 {
	const spread, aim = 8, 0.9
	share := aim * b.options.Share
	cost := b.pauses*b.pause + b.overhead*b.burstLength()
	debt := b.spent - share*(cpu-b.start)
	return max(max(cost/(1-coldPart/2)+debt/spread, cost/2, debt)/share, 2*b.burstLength())
}

// used is the share of the target's CPU time that the window has cost.
func (b *burstBudget) used(cpu float64) float64 { return b.spent / max(cpu-b.start, 1) }

package burst

import (
	"time"

	"github.com/branchd/branchd/engine/internal/driver"
)

// coldPart is the part of the share for functions that stay on.
const coldPart = 0.25

// A budget keeps account of what the window has cost the target, at the highest prices.
type budget struct {
	options      Options
	start, spent float64
	// cores is how many the target has lately kept busy, up to the wall and CPU time given.
	cores, cpu float64
	wall       time.Duration
	speed      speed
	// These are what to expect: the cost of a pause, the threads that it stops, the
	// cost of a burst's increments, and the pauses for each burst.
	pause, threads, increments, pauses float64
}

func newBudget(options Options, first driver.Instant) budget {
	b := budget{options: options, start: float64(first.CPU), cpu: float64(first.CPU), cores: 1, pauses: 2}
	b.payPause(first)
	b.speed = speed{top: b.mostCores(), cpu: b.cpu}
	// The first pause writes every page, and is no guide to the rest.
	b.pause = min(b.pause, float64(2*time.Millisecond))
	return b
}

func (b *budget) observe(wall time.Duration, cpu float64) {
	const enough = 40 * time.Millisecond // to span several scheduler ticks
	if wall-b.wall >= enough {
		b.cores = (b.cores + (cpu-b.cpu)/float64(wall-b.wall)) / 2
		b.wall, b.cpu = wall, cpu
	}
	b.speed.observe(wall, cpu, b.mostCores())
}

// mostCores is how many the target could keep busy.
func (b *budget) mostCores() float64 {
	if b.options.Cores == 0 || b.threads == 0 {
		return max(b.threads, float64(b.options.Cores))
	}
	return min(b.threads, float64(b.options.Cores))
}

// atWork is the cores that the target has busy at a pause. Pauses come when it has just
// used CPU time, so one that is mostly idle is at work then.
func (b *budget) atWork() float64 { return max(b.cores, b.speed.latest, 1) }

// lostIn is the work that the target could have done in a pause.
func (b *budget) lostIn(instant driver.Instant) float64 { return float64(instant.Held) * b.atWork() }

// displaced is the part of branchd's own CPU time that comes out of the target's. It rises
// from none to all as the target takes up the last core.
func (b *budget) displaced() float64 {
	if b.options.Cores == 0 {
		return 0
	}
	const ramp = 0.5
	return min(max(b.atWork()-float64(b.options.Cores-1)-(1-ramp)/2, 0)/ramp, 1)
}

// payPause charges the work lost in and around a pause, and what the threads spent on stopping.
func (b *budget) payPause(instant driver.Instant) {
	cost := b.lostIn(instant)*(1+b.options.Prices.Cold) + float64(instant.Threads)*b.options.Prices.Stop
	cost += b.displaced() * float64(instant.Aside)
	if b.spent += cost; instant.Threads == 0 {
		return
	}
	if b.threads = float64(instant.Threads); b.pause == 0 {
		b.pause = cost
	}
	// One slow pause is a debt, and not yet a trend.
	b.pause += (min(cost, 4*b.pause) - b.pause) / 4
}

func (b *budget) payBurst(drag, cpu float64) {
	b.spent += drag * cpu
	b.speed.fade()
	b.increments += (drag*cpu - b.increments) / 4
}

// burstLength is short, since many bursts see more phases than a few long ones. But
// it must dwarf what the threads spend on its pauses. It runs over by up to a scheduler tick.
func (b *budget) burstLength() float64 {
	return max(float64(1500*time.Microsecond), 25*b.threads*b.options.Prices.Stop)
}

// cycleLength is the dark time that pays for a burst. What has been saved or overspent
// so far is spread over the next several, to keep their weights alike.
func (b *budget) cycleLength(cpu float64) float64 {
	const spread, aim = 8, 0.9
	share := aim * b.options.Share
	cost := b.pauses*b.pause + b.increments
	debt := b.spent - share*(cpu-b.start)
	return max(max(cost/(1-coldPart/2)+debt/spread, cost/2)/share, 2*b.burstLength())
}

// used is the share of the target's CPU time that the window has cost.
func (b *budget) used(cpu float64) float64 { return b.spent / max(cpu-b.start, 1) }

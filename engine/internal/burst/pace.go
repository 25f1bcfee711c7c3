package burst

import (
	"cmp"
	"math"
	"slices"
)

// A function that counts runs slower, so its bursts understate what it does in the dark.
// Prices bound that. For most code the bound is narrow, but a tight loop may run as fast
// as ever or at a third of it. There a control follows some bursts: all is off but one
// rare counter of each function, its witness, whose rate is compared with that in the burst.

const (
	// controlAbove is the drag from which a control is worth its pause.
	controlAbove = 0.3
	// maxWitnessPart is the most that a witness may count, as a part of its function's busiest counter.
	maxWitnessPart = 0.6
	// The first controls follow every burst, and later ones every fourth.
	eagerControls, controlEvery = 12, 4
)

// chooseWitnesses returns the counters to leave on after the burst that is ending, if any.
func (w *Window) chooseWitnesses() (witnesses []int) {
	var drag float64
	for _, f := range w.hot {
		if f.nextWitness >= 0 {
			witnesses = append(witnesses, f.counters[f.nextWitness])
		}
		drag = max(drag, cmp.Or(f.latest, &f.before).drag)
	}
	switch w.budget.pauses = 2; {
	case drag < controlAbove, len(witnesses) == 0:
		return nil
	case w.bursts < eagerControls:
		w.budget.pauses++
	default:
		if w.budget.pauses += 1.0 / controlEvery; w.options.Random.IntN(controlEvery) != 0 {
			return nil
		}
	}
	return witnesses
}

func (w *Window) endControl() error {
	instant, err := w.keep(Change{Hot: w.hotIndexes})
	if err != nil {
		return err
	}
	cpu, _ := w.working(instant)
	var increments, busiest float64
	for _, f := range w.hot {
		if f.witness < 0 {
			continue
		}
		counter := f.counters[f.witness]
		count := float64(instant.Values[counter] - min(w.opening.Values[counter], instant.Values[counter]))
		increments, busiest = increments+count, max(busiest, count)
		// If another counter moved, or this one stopped, someone else has been switching.
		if !w.shared && !instant.WasOff[counter] && !slices.ContainsFunc(f.counters, func(c int) bool { return c != counter && instant.Values[c] != w.opening.Values[c] }) {
			f.pace.add(count/cpu, float64(f.latest.counts[f.witness])/f.latest.cpu, float64(slices.Max(f.latest.counts))/f.latest.cpu)
		}
	}
	w.budget.spent += w.options.Prices.drag(increments, busiest, cpu) * cpu
	w.enter(dark, Instant{})
	return nil
}

// A pace holds sums over pairs of a control and its burst: the witness's rate in each,
// their squares and product, and the rate of the function's busiest counter in the burst.
type pace struct {
	pairs                         int
	control, burst, busiest       float64
	controls2, bursts2, crossTerm float64
}

func (p *pace) add(control, burst, busiest float64) {
	if control+burst == 0 {
		return
	}
	p.pairs++
	p.control, p.burst, p.busiest = p.control+control, p.burst+burst, p.busiest+busiest
	p.controls2, p.bursts2, p.crossTerm = p.controls2+control*control, p.bursts2+burst*burst, p.crossTerm+control*burst
}

// speedup returns how much faster the function runs when it is off, and an interval
// for that, given the most that its increments can drag.
func (p *pace) speedup(drag float64) (factor, low, high float64) {
	// Increments mostly hide behind other work.
	const usualPart, usualMost = 0.25, 0.08
	factor, low, high = 1/(1-min(usualPart*drag, usualMost)), 1, 1/(1-drag)
	const fewestPairs = 3
	if p.pairs < fewestPairs || p.burst == 0 || p.control == 0 {
		return factor, low, high
	}
	n, ratio := float64(p.pairs), p.control/p.burst
	squares := max(p.controls2-2*ratio*p.crossTerm+ratio*ratio*p.bursts2, 0)
	noise := student(p.pairs-1) * math.Sqrt(squares*n/(n-1)) / p.burst
	// The witness drags too. Cost is convex in the increments, so a straight line through
	// the burst and the control gives the most that the function can gain without it.
	part := p.burst / p.busiest
	without := func(ratio float64) float64 {
		if part*ratio >= 1 {
			return math.Inf(1)
		}
		return max(ratio*(1-part)/(1-part*ratio), ratio)
	}
	measured, believed := max(ratio, 1), (high-low)*(high-low)
	factor += (measured - factor) * believed / (believed + 4*noise*noise + 1e-12)
	low = max(low, ratio-noise)
	high = max(min(high, without(ratio+noise)), low)
	return min(max(factor, low), high), low, high
}

// dragAtMost narrows the drag that prices allow by what the controls have shown.
func (p *pace) dragAtMost(drag float64) float64 {
	_, _, high := p.speedup(drag)
	return 1 - 1/high
}

// student is the 97.5th percentile of Student's t.
func student(freedom int) float64 {
	if table := [...]float64{12.71, 12.71, 4.30, 3.18, 2.78}; freedom < len(table) {
		return table[freedom]
	}
	return normal + 2.4/(float64(freedom)-1.1)
}

// normal is the 97.5th percentile of the normal distribution.
const normal = 1.96

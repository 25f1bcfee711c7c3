package burst

import (
	"cmp"
	"math"
	"slices"
)

// A function that counts runs slower, so its bursts understate what it does while off.
// Prices bound that. For most code the bound is narrow, but a tight loop may run as fast
// as ever or at a third of it. There a control follows some bursts: all is off but one
// rare counter of each function, its reference counter, whose rate is compared with that in the burst.

const (
	// controlAbove is the overhead from which a control is worth its pause.
	controlAbove = 0.3
	// maxReferencePart is the most that a reference may count, as a part of its function's busiest counter.
	maxReferencePart = 0.6
	// The first controls follow every burst, and later ones every fourth.
	eagerControls, controlEvery = 12, 4
)

// chooseReferences returns the counters to leave on after the burst that is ending, if any.
func (w *Switcher) chooseReferences() (references []int) {
	var overhead float64
	for _, f := range w.hot {
		if f.nextReference >= 0 {
			references = append(references, f.counters[f.nextReference])
		}
		overhead = max(overhead, cmp.Or(f.latest, &f.before).overhead)
	}
	switch w.budget.pauses = 2; {
	case overhead < controlAbove, len(references) == 0, w.options.Whole:
		return nil
	case w.bursts < eagerControls:
		w.budget.pauses++
	default:
		if w.budget.pauses += 1.0 / controlEvery; w.options.Random.IntN(controlEvery) != 0 {
			return nil
		}
	}
	return references
}

func (w *Switcher) endControl() error {
	instant, err := w.keep(Change{Hot: w.hotIndexes})
	if err != nil {
		return err
	}
	cpu, _ := w.working(instant)
	var increments, busiest float64
	for _, f := range w.hot {
		if f.reference < 0 {
			continue
		}
		counter := f.counters[f.reference]
		count := float64(instant.Values[counter] - min(w.opening.Values[counter], instant.Values[counter]))
		increments, busiest = increments+count, max(busiest, count)
		// If another counter moved, or this one stopped, someone else has been switching.
		if !w.shared && !instant.WasOff[counter] && !slices.ContainsFunc(f.counters, func(c int) bool { return c != counter && instant.Values[c] != w.opening.Values[c] }) {
			f.pace.add(count/cpu, float64(f.latest.counts[f.reference])/f.latest.cpu, float64(slices.Max(f.latest.counts))/f.latest.cpu)
		}
	}
	w.budget.spent += w.options.Prices.overhead(increments, busiest, cpu) * cpu
	w.enter(betweenBursts, Instant{})
	return nil
}

// A pace holds sums over pairs of a control and its burst: the reference's rate in each,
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
// for that, given the most that its increments can cost.
func (p *pace) speedup(overhead float64) (factor, low, high float64) {
	// Increments mostly hide behind other work.
	const usualPart, usualMost = 0.25, 0.08
	factor, low, high = 1/(1-min(usualPart*overhead, usualMost)), 1, 1/(1-overhead)
	const fewestPairs = 3
	if p.pairs < fewestPairs || p.burst == 0 || p.control == 0 {
		return factor, low, high
	}
	n, ratio := float64(p.pairs), p.control/p.burst
	squares := max(p.controls2-2*ratio*p.crossTerm+ratio*ratio*p.bursts2, 0)
	noise := student(p.pairs-1) * math.Sqrt(squares*n/(n-1)) / p.burst
	// The reference costs too. Cost is convex in the increments, so a straight line through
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

// overheadAtMost narrows the overhead that prices allow by what the controls have shown.
func (p *pace) overheadAtMost(overhead float64) float64 {
	_, _, high := p.speedup(overhead)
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

package report

import (
	"fmt"
	"math"

	"github.com/branchd/branchd/branch"
)

// An interval is the least and the most that a share may be, from 0 to 1.
type interval [2]float64

// z95 is the normal quantile that leaves 5% in both tails together.
const z95 = 1.959963984540054

// wilson returns the score interval of a share that was found in so many independent trials.
func wilson(share, trials, z float64) interval {
	if !(trials > 1e-9) {
		return interval{0, 1}
	}
	spread := z * z / trials
	centre := (share + spread/2) / (1 + spread)
	half := math.Sqrt(spread*share*(1-share)+spread*spread/4) / (1 + spread)
	// Rounding must not push an end past the share itself.
	return interval{max(min(centre-half, share), 0), min(max(centre+half, share), 1)}
}

// around spells a share with the farther end of its interval, as in "73±2%". Near all or
// nothing only one end says anything: "≥98%". A wide interval is lopsided, and is spelled
// out: "~75% (9–99)".
func (i interval) around(share float64) string {
	shown, low, high := math.Round(100*share), math.Floor(100*i[0]), math.Ceil(100*i[1])
	switch reach := max(math.Ceil(max(shown-100*i[0], 100*i[1]-shown)-1e-9), 1); {
	case low == 0 && high == 100:
		return "?"
	case shown == 100:
		return fmt.Sprintf("≥%.0f%%", min(low, 99))
	case shown == 0:
		return fmt.Sprintf("≤%.0f%%", max(high, 1))
	case reach < 10 && shown+reach <= 100 && shown-reach >= 0:
		return fmt.Sprintf("%.0f±%.0f%%", shown, reach)
	}
	return fmt.Sprintf("~%.0f%% (%.0f–%.0f)", shown, low, high)
}

// roughly spells a share that has no interval.
func roughly(share float64) string {
	if 0 < share && share < 0.005 {
		return "<1%"
	}
	return fmt.Sprintf("~%.0f%%", 100*share)
}

// String rounds outwards: "71.2–74.9%".
func (i interval) String() string {
	return fmt.Sprintf("%.1f–%.1f%%", math.Floor(1000*i[0]+1e-9)/10, math.Ceil(1000*i[1]-1e-9)/10)
}

func observedBy(d *branch.Decision, evidence branch.Evidence) *branch.Observations {
	for i := range d.Observed {
		if d.Observed[i].Evidence == evidence {
			return &d.Observed[i]
		}
	}
	return nil
}

// sampledEvidence reports whether counts of that evidence are drawn by chance.
func sampledEvidence(e branch.Evidence) bool {
	return e == branch.LBR || e == branch.Probe || e == branch.Burst
}

func (d located) share(o branch.Outcome) float64 { return float64(o.Count) / float64(d.decided) }

// trials returns how many independent executions a decision's shares rest on.
func (d located) trials() float64 {
	if !sampledEvidence(d.Evidence) {
		return float64(d.decided)
	}
	if o := observedBy(d.Decision, d.Evidence); o != nil {
		return o.Effective
	}
	return 0
}

// bounded returns the shares that an outcome may have if each count is off by its bound.
func (d located) bounded(o branch.Outcome) interval {
	bound := float64(countOf(d.in, d.Decision, o).bound)
	own, others, slack := float64(o.Count), float64(d.decided-o.Count), bound*float64(len(d.Outcomes)-1)
	i := interval{0, 1}
	if least := own - bound; least > 0 {
		i[0] = least / (least + others + slack)
	}
	if least := others - slack; least > 0 {
		i[1] = (own + bound) / (own + bound + least)
	}
	return i
}

// chance widens the bounded shares by what chance adds, at the normal quantile z.
func (d located) chance(o branch.Outcome, z float64) interval {
	i := d.bounded(o)
	return interval{wilson(i[0], d.trials(), z)[0], wilson(i[1], d.trials(), z)[1]}
}

// interval returns where an outcome's true share lies, or nil if it is exact or unknowable.
func (d located) interval(o branch.Outcome) *interval {
	switch {
	case d.decided == 0:
		return nil
	case sampledEvidence(d.Evidence):
		return new(d.chance(o, z95))
	case d.Evidence == branch.Derived && d.in.Bound > 0:
		return new(d.bounded(o))
	}
	return nil
}

// spellShare returns an outcome's part of its decision, marked unless that is exact.
func (d located) spellShare(o branch.Outcome) string {
	share := d.share(o)
	switch i := d.interval(o); {
	case d.times().exact():
		return percent(o.Count, d.decided)
	case i == nil:
		return roughly(share)
	case d.Evidence == branch.Derived && i[0] > 0 && i[1] < 1 && i[1]-i[0] < 0.001:
		return percent(o.Count, d.decided) // the bound is lost in the rounding
	default:
		return i.around(share)
	}
}

// mispredictions returns those that hardware marked, and the observations that they are among.
func mispredictions(d *branch.Decision) (marked, of uint64) {
	if o := observedBy(d, branch.LBR); o != nil && o.Mispredicts != nil {
		of = totalOf(o.Counts)
		return min(totalOf(o.Mispredicts), of), of
	}
	return 0, 0
}

// spellMispredictions returns their rate, or "" if it is not known. It is a lower bound,
// since hardware records only the jumps that were taken.
func spellMispredictions(d *branch.Decision) string {
	marked, of := mispredictions(d)
	if of == 0 {
		return ""
	}
	rate := 100 * float64(marked) / float64(of)
	if marked == 0 {
		return "none"
	}
	// As many decimals as show that it is not zero.
	decimals := 0
	if rate < 10 {
		decimals = max(1, int(math.Ceil(-math.Log10(rate))))
	}
	scale := math.Pow10(decimals)
	return fmt.Sprintf("≥%.*f%%", decimals, math.Floor(scale*rate+1e-9)/scale)
}

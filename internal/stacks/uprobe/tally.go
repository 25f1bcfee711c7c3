package uprobe

import (
	"math"

	"github.com/branchd/branchd/branch"
)

// Windows open at random times, so they are independent, but the hits in one are not:
// a jump can go one way for a million executions and then the other. This is a cluster
// sample, and its error comes from how the windows differ.

// A tally is what the windows have shown of one jump.
type tally struct {
	hits, taken uint64
	// Sums over the windows: of their weighted hits, of those that were taken, and of products.
	all, yes, allAll, allYes, yesYes float64
}

// A seen is what one window showed of one jump.
type seen struct {
	hits, taken uint64
	all, yes    float64 // the same, weighted
}

func (t *tally) add(s seen) {
	t.hits, t.taken = t.hits+s.hits, t.taken+s.taken
	t.all, t.yes = t.all+s.all, t.yes+s.yes
	t.allAll, t.allYes, t.yesYes = t.allAll+s.all*s.all, t.allYes+s.all*s.yes, t.yesYes+s.yes*s.yes
}

// share estimates how often the jump is taken.
func (t *tally) share() float64 {
	if t.hits == 0 {
		return 0.5
	}
	return t.yes / t.all
}

// windows is how many of equal size the uneven ones are worth.
func (t *tally) windows() float64 { return t.all * t.all / t.allAll }

// spread is the variance of share, as far as the differences between windows show it.
func (t *tally) spread() float64 {
	p := t.share()
	return max(0, t.yesYes-2*p*t.allYes+p*p*t.allAll) / (t.all * t.all)
}

// variance is a best guess of the variance of share, to plan by.
func (t *tally) variance() float64 {
	if t.hits == 0 {
		return 0.25
	}
	k, n := t.windows(), float64(t.hits)
	// Until several windows have shown the spread, that of coin flips stands in for it.
	const several = 8
	flips := t.share() * (1 - t.share()) / n
	return (k*t.spread()+several*1.5*flips)/(k+several) + 0.004/(k*k) + 1/(n*n)
}

// effective is the number of coin flips whose share would be as uncertain as this one.
// Few windows understate their spread, so it is widened much as Student's t would, and
// by a window, as yet unseen, in which half the hits go the other way. A window is always
// worth one flip, and that is all if every hit went the same way.
func (t *tally) effective() float64 {
	p, k := t.share(), t.windows()
	variance := t.spread()*(1+4/k) + 0.25/(k*k)
	return min(max(p*(1-p)/variance, k, 1), float64(t.hits))
}

// observations divides the hits by share. A way that was seen keeps at least one, and a
// way that was not gets none.
func (t *tally) observations() branch.Observations {
	taken := t.taken
	if 0 < taken && taken < t.hits {
		taken = min(max(uint64(math.Round(t.share()*float64(t.hits))), 1), t.hits-1)
	}
	return branch.Observations{Evidence: branch.Probe, Counts: []uint64{taken, t.hits - taken}, Effective: t.effective()}
}

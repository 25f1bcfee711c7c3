package merge

import (
	"cmp"
	"slices"

	"github.com/branchd/branchd/branch"
)

// A weighed set of observations is one of the parts that a share is pooled from.
type weighed struct {
	// weight is the part's count in the pooled share, and trials what that is worth.
	weight, trials float64
}

// pooledTrials returns how many independent trials a share is worth that is pooled from
// two parts. That is their sum only if both are equally dense: a heavy part that was
// seldom observed leaves the whole uncertain.
func pooledTrials(a, b weighed) float64 {
	switch {
	case a.weight == 0:
		return b.trials
	case b.weight == 0:
		return a.trials
	case a.trials <= 0 || b.trials <= 0:
		return 0
	}
	total := a.weight + b.weight
	return total * total / (a.weight*a.weight/a.trials + b.weight*b.weight/b.trials)
}

func weigh(o *branch.Observations) weighed {
	w := weighed{trials: o.Effective}
	for _, n := range o.Counts {
		w.weight += float64(n)
	}
	return w
}

// weighBurst weighs a decision by its scaled counts. One that was counted throughout is
// worth as many trials as it was decided.
func weighBurst(d *branch.Decision) (w weighed) {
	for _, o := range d.Outcomes {
		w.weight += float64(o.Count)
	}
	w.trials = w.weight
	if o := observedBy(d, branch.Burst); o != nil {
		w.trials = o.Effective
	}
	return w
}

func observedBy(d *branch.Decision, evidence branch.Evidence) *branch.Observations {
	for i := range d.Observed {
		if d.Observed[i].Evidence == evidence {
			return &d.Observed[i]
		}
	}
	return nil
}

// addObserved adds the observations of d to total, whose counts do not yet hold d's.
func addObserved(total, d *branch.Decision) {
	if len(total.Observed)+len(d.Observed) == 0 {
		return
	}
	trials := pooledTrials(weighBurst(total), weighBurst(d))
	for _, o := range d.Observed {
		observe(total, o)
	}
	if o := observedBy(total, branch.Burst); o != nil {
		o.Effective = trials
	}
}

// observe adds observations to those of a decision, and takes ownership of them.
func observe(d *branch.Decision, o branch.Observations) {
	if total := observedBy(d, o.Evidence); total != nil {
		addObservations(total, o)
		return
	}
	d.Observed = append(d.Observed, o)
	slices.SortFunc(d.Observed, func(a, b branch.Observations) int { return cmp.Compare(a.Evidence, b.Evidence) })
}

// addObservations keeps the mispredictions of whichever part has any. They are a lower
// bound in any case, since hardware marks only the jumps that were taken.
func addObservations(total *branch.Observations, o branch.Observations) {
	total.Effective = pooledTrials(weigh(total), weigh(&o))
	total.Counts = addEach(total.Counts, o.Counts)
	total.Mispredicts = addEach(total.Mispredicts, o.Mispredicts)
}

func addEach(total, more []uint64) []uint64 {
	for i, n := range more {
		if i == len(total) {
			total = append(total, 0)
		}
		total[i] = addCounts(total[i], n)
	}
	return total
}

package burst

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// enoughForBias is the number of executions after which a bias is known to half a
// point, at 95%: (1.96 × 0.5 / 0.005)².
const enoughForBias = 38_416

// A survey watches what the functions that are still on cost.
type survey struct {
	functions [][]int
	isHot     []bool
	// first, before and now are the window's first reading and the two latest in which time passed.
	first, before, now Instant
	due                time.Duration
	// recent is each function's cost since some were last found hot, and allowed is what all might have cost since then.
	recent  []float64
	allowed float64
	// excess is how far their cost is over their part of the share. It is negative while they save.
	excess float64
	// overhead is the part of the latest interval that went to increments, at most.
	overhead float64
}

func newSurvey(functions [][]int, first Instant) survey {
	return survey{
		functions: functions, first: first, before: first, now: first,
		isHot: make([]bool, len(functions)), recent: make([]float64, len(functions)),
	}
}

// takeSurvey reads the counters without a pause. What they cost is free if someone else wants them on.
func (w *Switcher) takeSurvey(free bool) error {
	s, began := &w.cold, w.target.Elapsed()
	defer func() {
		// Often at first, when everything is on. Later for at most 0.2% of a core, however large the program.
		ended := w.target.Elapsed()
		s.due = ended + min(ended/3, max(500*time.Millisecond, 500*(ended-began)))
	}()
	cpu := w.cpu - float64(s.now.CPU)
	if cpu < float64(time.Millisecond) {
		return nil
	}
	instant, err := w.target.Peek()
	if err != nil {
		return err
	}
	instant.CPU = time.Duration(w.cpu)
	if s.before, s.now = s.now, instant; free {
		return nil
	}
	var increments, busiest float64
	own := make([]float64, len(s.functions))
	for index, counters := range s.functions {
		if s.isHot[index] {
			continue
		}
		for _, counter := range counters {
			count := float64(s.growth(counter))
			own[index], busiest = own[index]+count, max(busiest, count)
		}
		increments += own[index]
	}
	s.overhead = w.options.Prices.overhead(increments, busiest, cpu)
	rate := coldPart * w.options.Share
	// What lies further back than this fades, so that savings and old costs do not hide a new phase.
	fade := math.Exp(-cpu / float64(2*time.Second))
	for index := range s.recent {
		s.recent[index] = fade*s.recent[index] + s.overhead*cpu*own[index]/max(increments, 1)
	}
	s.allowed = fade*s.allowed + rate*cpu
	if s.excess < 0 {
		s.excess *= fade
	}
	s.excess += (s.overhead - rate) * cpu
	w.budget.spent += s.overhead * cpu
	return nil
}

func (s *survey) growth(counter int) uint64 {
	return s.now.Values[counter] - min(s.before.Values[counter], s.now.Values[counter])
}

// choose returns the functions that should become hot, if leaving them on has cost more than
// a switch would. They are the dearest, until the rest cost half of what they may.
func (s *survey) choose(switchCost float64) (fresh []int) {
	if s.excess <= switchCost {
		return nil
	}
	var known []int
	for index, counters := range s.functions {
		if s.recent[index] > 0 && slices.ContainsFunc(counters, func(c int) bool { return s.now.Values[c] >= s.first.Values[c]+enoughForBias }) {
			known = append(known, index)
		}
	}
	slices.SortFunc(known, func(a, b int) int { return cmp.Compare(s.recent[b], s.recent[a]) })
	// Those whose bias is not yet known will soon be known, or are cheap. No other should go off in their place.
	var rest, saved float64
	for _, index := range known {
		rest += s.recent[index]
	}
	for _, index := range known {
		if rest-saved <= s.allowed/2 {
			break
		}
		fresh, saved = append(fresh, index), saved+s.recent[index]
	}
	if saved < switchCost/4 {
		return nil
	}
	return fresh
}

func (s *survey) remove(fresh []int) {
	if len(fresh) == 0 {
		return
	}
	for _, index := range fresh {
		s.isHot[index] = true
	}
	clear(s.recent)
	s.allowed, s.excess = 0, 0
}

// latest is what a function did just before it became hot.
func (s *survey) latest(function int) sampled {
	latest := sampled{span: span{cpu: max(float64(s.now.CPU-s.before.CPU), 1), overhead: s.overhead}}
	for _, counter := range s.functions[function] {
		latest.counts = append(latest.counts, s.growth(counter))
	}
	return latest
}

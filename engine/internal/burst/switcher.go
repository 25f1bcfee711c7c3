package burst

import (
	"errors"
	"time"

	"github.com/branchd/branchd/internal/process"
)

// A phase is what the hot functions are doing.
type phase int

const (
	betweenBursts phase = iota
	// inBurst is a sample of the off time around it.
	inBurst
	// inControl follows a burst, with only references on. It is off time too.
	inControl
	// inOverride is counting for as long as someone else pays for it.
	inOverride
)

// A Switcher runs one holder's bursts, for one window. Call Begin, Run, End and Counts, one after the other.
// Times that are floats are nanoseconds.
type Switcher struct {
	target    Target
	functions [][]int
	options   Options

	budget burstBudget
	cold   survey
	hot    []*hotFunction
	// hotIndexes are those of hot, among functions.
	hotIndexes []int

	phase phase
	// since is the CPU time at which the phase began, and until the one at which a burst or control ends.
	since, until float64
	// offTime is the off time up to since. The next burst is due at the off time burstAt,
	// and its cycle ends at cycleEnd.
	offTime, burstAt, cycleEnd float64
	// opening is the reading with which the phase began, first the window's, and last its final one.
	opening, first, last Instant
	// cpu is the latest CPU time seen, and moved the wall time at which it last grew.
	cpu   float64
	moved time.Duration
	// shared says that another holder has counted in bursts since the latest burst began.
	shared  bool
	bursts  int
	caveats Caveats
	// trouble is why the latest switch that failed did so.
	trouble error
}

// NewSwitcher is given each function's counters.
func NewSwitcher(target Target, functions [][]int, options Options) *Switcher {
	return &Switcher{target: target, functions: functions, options: options}
}

// Begin is given the instant at which everything went on.
func (w *Switcher) Begin(first Instant) {
	w.first, w.cpu, w.since = first, float64(first.CPU), float64(first.CPU)
	w.budget = newBudget(w.options, first)
	w.cold = newSurvey(w.functions, first)
	w.addCaveats(first)
}

// Run switches hot functions until the target's Sleep says to stop, or it is gone.
func (w *Switcher) Run() {
	const longestRest = 5 * time.Second
	var rest time.Duration
	for w.target.Sleep(max(w.nap(), rest)) {
		switch err := w.step(); {
		case errors.Is(err, process.ErrExited):
			return
		case err != nil:
			w.trouble, rest = err, min(max(2*rest, 100*time.Millisecond), longestRest)
		default:
			rest = 0
		}
	}
}

// nap is how long nothing can become due. Waking can take most of a millisecond, in Go's
// scheduler and the kernel's, and a target that fills every core pays for that.
func (w *Switcher) nap() time.Duration {
	const longest = 250 * time.Millisecond
	now, shortest := w.target.Elapsed(), time.Millisecond
	if now-w.moved > time.Second {
		shortest *= 5
	}
	nap := min(longest, w.cold.due-now)
	if due, waiting := w.due(); waiting {
		nap = min(nap, w.budget.speed.timeFor(due-w.cpu))
	}
	return max(nap, shortest)
}

// due is the CPU time at which the phase ends.
func (w *Switcher) due() (cpu float64, waiting bool) {
	if w.phase == betweenBursts {
		return w.since + w.burstAt - w.offTime, len(w.hot) > 0
	}
	return w.until, w.phase != inOverride
}

func (w *Switcher) step() error {
	cpu, err := w.target.CPU()
	if err != nil {
		return err
	}
	now := w.target.Elapsed()
	if float64(cpu) > w.cpu {
		w.cpu, w.moved = float64(cpu), now
	}
	w.budget.observe(now, w.cpu)
	overridden, shared, err := w.target.Others()
	if err != nil {
		return err
	}
	w.shared = w.shared || shared
	if now >= w.cold.due {
		if err := w.takeSurvey(overridden); err != nil {
			return err
		}
	}
	switch due, waiting := w.due(); {
	case overridden && w.phase == inBurst:
		w.phase = inOverride
	case overridden && w.phase != inOverride && len(w.hot) > 0:
		return w.switchOn(inOverride)
	case overridden:
	case w.phase == inOverride:
		return w.switchOff()
	case !waiting || w.cpu < due:
		if w.phase == betweenBursts {
			return w.demote()
		}
	case w.phase == betweenBursts:
		w.shared = shared
		return w.switchOn(inBurst)
	case w.phase == inBurst:
		return w.switchOff()
	default:
		return w.endControl()
	}
	return nil
}

func (w *Switcher) keep(change Change) (Instant, error) {
	instant, err := w.target.Keep(change)
	w.budget.payPause(instant)
	if err == nil {
		w.cpu = max(w.cpu, float64(instant.CPU))
		w.addCaveats(instant)
	}
	return instant, err
}

func (w *Switcher) addCaveats(instant Instant) {
	w.caveats.Switched = w.caveats.Switched || instant.Caveats.Switched
	w.caveats.Shared = w.caveats.Shared || instant.Sharing > 0 || instant.EverShared != w.first.EverShared
}

// enter begins a phase, at the latest CPU time.
func (w *Switcher) enter(next phase, opening Instant) {
	if w.phase == betweenBursts || w.phase == inControl {
		w.offTime += w.cpu - w.since
	}
	w.phase, w.since, w.opening = next, w.cpu, opening
	w.until = w.cpu + w.budget.burstLength()
}

func (w *Switcher) switchOn(next phase) error {
	instant, err := w.keep(Change{Hot: w.hotIndexes, On: true})
	if err == nil {
		w.enter(next, instant)
	}
	return err
}

// switchOff ends a burst or an override. Functions that have become hot go off in the same pause.
func (w *Switcher) switchOff() error {
	sample := w.phase == inBurst
	fresh := w.cold.choose(0)
	var references []int
	if sample && !w.shared {
		references = w.chooseReferences()
	}
	instant, err := w.keep(Change{Hot: append(w.hotIndexes, fresh...), References: references})
	if err != nil {
		return err
	}
	w.collect(instant, sample)
	if len(references) > 0 {
		w.enter(inControl, instant)
	} else {
		w.enter(betweenBursts, Instant{})
	}
	w.promote(fresh, instant)
	if sample {
		w.planCycle()
	}
	return nil
}

// demote switches off the functions that have become hot, if that is worth a pause.
func (w *Switcher) demote() error {
	fresh := w.cold.choose(w.budget.pause)
	if len(fresh) == 0 {
		return nil
	}
	old := len(w.hot)
	instant, err := w.keep(Change{Hot: append(w.hotIndexes, fresh...), From: old})
	if err != nil {
		return err
	}
	w.enter(betweenBursts, Instant{})
	if w.promote(fresh, instant); old == 0 {
		w.cycleEnd = w.offTime
		w.budget.overhead = w.cold.overhead
		w.planCycle()
	}
	return nil
}

// promote takes in functions that were on from the window's start until an instant.
func (w *Switcher) promote(fresh []int, instant Instant) {
	for _, index := range fresh {
		f := newHotFunction(w.functions[index], w.offTime, w.cold.latest(index))
		f.add(w.between(f.counters, w.first, instant), inFlightBetween(index, w.first, instant))
		w.hot, w.hotIndexes = append(w.hot, f), append(w.hotIndexes, index)
	}
	w.cold.remove(fresh)
}

// between returns what counters that should have been on counted from one instant to another.
func (w *Switcher) between(counters []int, from, to Instant) []uint64 {
	counts := make([]uint64, len(counters))
	for i, counter := range counters {
		if to.Values[counter] >= from.Values[counter] {
			counts[i] = to.Values[counter] - from.Values[counter]
		}
		if to.Values[counter] < from.Values[counter] || to.WasOff != nil && to.WasOff[counter] {
			w.caveats.Switched = true
		}
	}
	return counts
}

// inFlightBetween bounds the error of what a function derives from one instant to another.
func inFlightBetween(function int, from, to Instant) uint64 {
	return from.Caveats.InFlight.Of(function) + to.Caveats.InFlight.Of(function) + unplacedPanicsBetween(from, to)
}

func unplacedPanicsBetween(from, to Instant) uint64 {
	return to.Caveats.UnplacedPanics - min(from.Caveats.UnplacedPanics, to.Caveats.UnplacedPanics)
}

// collect takes what the hot functions counted since the phase began.
func (w *Switcher) collect(closing Instant, sample bool) {
	counts := make([][]uint64, len(w.hot))
	var increments, busiest float64
	for i, f := range w.hot {
		counts[i] = w.between(f.counters, w.opening, closing)
		f.add(counts[i], inFlightBetween(w.hotIndexes[i], w.opening, closing))
		for _, count := range counts[i] {
			increments, busiest = increments+float64(count), max(busiest, float64(count))
		}
	}
	if !sample {
		return
	}
	var s span
	s.cpu, s.unsure = w.working(closing)
	s.overhead = w.options.Prices.overhead(increments, busiest, s.cpu)
	// If branchd was late, the cycle was that much longer.
	w.cycleEnd = max(w.cycleEnd, w.offTime)
	var overhead float64
	for i, f := range w.hot {
		s.inFlight = float64(inFlightBetween(w.hotIndexes[i], w.opening, closing))
		f.addBurst(sampled{s, counts[i]}, w.cycleEnd)
		overhead += total(counts[i]) / max(increments, 1) * f.pace.overheadAtMost(s.overhead)
	}
	w.bursts++
	w.budget.payBurst(overhead, s.cpu)
}

// working is the phase's CPU time without what threads spent on the pauses and on cold caches, and how far that may be off.
func (w *Switcher) working(closing Instant) (cpu, unsure float64) {
	cpu = max(w.cpu-w.since, 1)
	cold := min(2*w.options.Prices.Cold*w.budget.lostIn(w.opening), cpu/3)
	unsure = min(float64(closing.Threads)*w.options.Prices.Stop+cold, cpu) / 2
	return cpu - unsure, unsure
}

func (w *Switcher) planCycle() {
	length := w.budget.cycleLength(w.cpu)
	w.burstAt = w.cycleEnd + w.options.Random.Float64()*length
	w.cycleEnd += length
}

// End is given the window's final reading.
func (w *Switcher) End(last Instant) {
	w.last, w.cpu = last, max(w.cpu, float64(last.CPU))
	w.addCaveats(last)
	w.budget.payPause(last)
	if w.phase == inBurst || w.phase == inOverride {
		w.collect(last, false) // a burst that was cut short may be too short to go by
	}
	w.enter(betweenBursts, Instant{})
	for _, f := range w.hot {
		f.finish(w.offTime)
	}
}

// Switched reports, after Counts, whether sites were off when they should have been on.
func (w *Switcher) Switched() bool { return w.caveats.Switched }

func total[T uint64 | float64](counts []T) (sum float64) {
	for _, count := range counts {
		sum += float64(count)
	}
	return sum
}

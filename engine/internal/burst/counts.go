package burst

import (
	"fmt"
	"math"
	"slices"

	"github.com/branchd/branchd/branch"
)

// Counts returns the window's counts: exact for cold functions, and estimates for hot ones.
//
// An outcome may be a sum or a difference of counters, which only the target can work
// out. So each set of values that an estimate needs is resolved in turn.
func (w *Switcher) Counts() (branch.Counts, error) {
	values := w.coldValues()
	caveats := w.caveats
	caveats.InFlight, caveats.UnplacedPanics = w.first.Caveats.InFlight.Plus(w.last.Caveats.InFlight), unplacedPanicsBetween(w.first, w.last)
	for i, f := range w.hot {
		caveats.InFlight.In[w.hotIndexes[i]] = f.rawInFlight
	}
	if len(w.hot) == 0 || caveats.Switched || caveats.Shared {
		// Scaling what may be short would give neither an estimate nor a lower bound.
		w.fill(values, func(f *hotFunction, i int) float64 { return float64(f.raw[i]) })
		counts, _, err := w.target.Resolve(values, caveats, nil)
		w.addNotes(&counts)
		return counts, err
	}
	raw, err := w.resolveHot(values, caveats, func(f *hotFunction, i int) float64 { return float64(f.raw[i]) })
	if err != nil {
		return branch.Counts{}, err
	}
	// The first is the rate before the function became hot, as if it had gone on throughout.
	sources := []func(f *hotFunction, i int) float64{func(f *hotFunction, i int) float64 { return float64(f.before.counts[i]) * f.off / f.before.cpu }}
	for b := range min(max(w.bursts, 1), maxBatches) {
		sources = append(sources, func(f *hotFunction, i int) float64 {
			if b >= len(f.batches) {
				return 0
			}
			return f.batches[b].counts[i]
		})
	}
	// By place, then by source, then by entry or decision, then by outcome.
	figures := make([][][][]float64, len(raw))
	for _, source := range sources {
		resolved, err := w.resolveHot(values, caveats, source)
		if err != nil {
			return branch.Counts{}, err
		}
		for i, place := range resolved {
			figures[i] = append(figures[i], flatten(place.function))
		}
	}
	w.fill(values, func(f *hotFunction, i int) (count float64) {
		for _, b := range f.batches {
			count += b.counts[i]
		}
		speedup, _ := f.speedup()
		return float64(f.raw[i]) + speedup*count
	})
	counts, firsts, err := w.target.Resolve(values, caveats, nil)
	if err != nil {
		return counts, err
	}
	for i, place := range w.locate(counts, firsts) {
		place.hot.describe(place, raw[i], figures[i])
	}
	w.addNotes(&counts)
	return counts, nil
}

// coldValues has what each counter outside the hot functions counted.
func (w *Switcher) coldValues() []uint64 {
	isHot := make([]bool, len(w.first.Values))
	for _, f := range w.hot {
		for _, counter := range f.counters {
			isHot[counter] = true
		}
	}
	var cold []int
	for counter := range isHot {
		if !isHot[counter] {
			cold = append(cold, counter)
		}
	}
	values := make([]uint64, len(isHot))
	for i, count := range w.between(cold, w.first, w.last) {
		values[cold[i]] = count
	}
	return values
}

func (w *Switcher) fill(values []uint64, value func(f *hotFunction, i int) float64) {
	for _, f := range w.hot {
		for i, counter := range f.counters {
			values[counter] = whole(value(f, i))
		}
	}
}

// A place is a function, and the file that it is in.
type place struct {
	file     *branch.File
	function *branch.Function
	hot      *hotFunction
}

func (w *Switcher) resolveHot(values []uint64, caveats Caveats, value func(f *hotFunction, i int) float64) ([]place, error) {
	w.fill(values, value)
	counts, firsts, err := w.target.Resolve(values, caveats, w.hotIndexes)
	if err != nil {
		return nil, err
	}
	return w.locate(counts, firsts), nil
}

// locate finds each hot function, given the index of each file's first.
func (w *Switcher) locate(counts branch.Counts, firsts []int) (places []place) {
	if w.options.Whole {
		for i := range counts.Files {
			for j := range counts.Files[i].Functions {
				places = append(places, place{&counts.Files[i], &counts.Files[i].Functions[j], w.hot[0]})
			}
		}
		return places
	}
	for i, index := range w.hotIndexes {
		after, _ := slices.BinarySearch(firsts, index+1)
		file := &counts.Files[after-1]
		places = append(places, place{file, &file.Functions[index-firsts[after-1]], w.hot[i]})
	}
	return places
}

// flatten gives a function's calls, and then each decision's counts.
func flatten(f *branch.Function) [][]float64 {
	flat := [][]float64{{float64(f.Calls)}}
	for _, d := range f.Decisions {
		counts := make([]float64, len(d.Outcomes))
		for i, outcome := range d.Outcomes {
			counts[i] = float64(outcome.Count)
		}
		flat = append(flat, counts)
	}
	return flat
}

// describe marks a function's scaled counts as estimates, and says how good they are.
func (f *hotFunction) describe(scaled, raw place, figures [][][]float64) {
	rawCounts := flatten(raw.function)
	speedup, _ := f.speedup()
	// Calls in flight at the ends of bursts make a derived count a little wrong, and scaling
	// would make that look like execution. Within the function's bound, it shows nothing either way.
	clamp := func(count *uint64, raw uint64) (dropped uint64) {
		if raw <= scaled.function.Bound && *count > scaled.function.Bound {
			dropped, *count = *count-scaled.function.Bound, scaled.function.Bound
		}
		return dropped
	}
	judge := func(index int, evidence *branch.Evidence, counts ...*uint64) (margin uint64, effective float64) {
		e := estimate{function: f, raw: rawCounts[index], before: figures[0][index]}
		for b := range f.batches {
			e.batches = append(e.batches, figures[1+b][index])
		}
		var slack float64
		for i, count := range counts {
			if slack += float64(clamp(count, uint64(e.raw[i]))); *evidence == branch.Derived {
				slack += float64(f.rawInFlight) + speedup*f.inFlight
			}
		}
		*evidence = branch.Burst
		return whole(e.margin() + slack), e.effective(slack)
	}
	// A count that is already partial could not be derived, and stays so.
	if function := scaled.function; function.Evidence != branch.Partial {
		function.Margin, _ = judge(0, &function.Evidence, &function.Calls)
	}
	for i := range scaled.function.Decisions {
		d := &scaled.function.Decisions[i]
		if d.Evidence == branch.Partial {
			continue
		}
		observed := branch.Observations{Evidence: branch.Burst}
		var counts []*uint64
		for j := range d.Outcomes {
			counts = append(counts, &d.Outcomes[j].Count)
			observed.Counts = append(observed.Counts, raw.function.Decisions[i].Outcomes[j].Count)
		}
		d.Margin, observed.Effective = judge(1+i, &d.Evidence, counts...)
		d.Observed = append(d.Observed, observed)
	}
	if lines := scaled.file.Lines; len(lines) == len(raw.file.Lines) {
		first, _ := slices.BinarySearchFunc(lines, scaled.function.Lines.First, func(l branch.LineCount, line int) int { return l.Line - line })
		for i := first; i < len(lines) && lines[i].Line <= scaled.function.Lines.Last; i++ {
			if lines[i].Count != raw.file.Lines[i].Count { // or it is of a cold function within
				clamp(&lines[i].Count, raw.file.Lines[i].Count)
			}
		}
	}
}

func (w *Switcher) addNotes(counts *branch.Counts) {
	if len(w.hot) > 0 {
		what := plural(len(w.hot), "hot function was", "hot functions were")
		if w.options.Whole {
			what = "machine code was"
		}
		note := branch.BurstSummary.Notef("%s counted in %s, at a cost of up to %.1f%% of the process's CPU time", what, plural(w.bursts, "burst", "bursts"), 100*w.budget.used(w.cpu))
		const few = 10
		if w.bursts < few {
			note.Remedy = "for narrower intervals, watch for longer or give --burst a larger share"
		}
		counts.Notes = append(counts.Notes, note)
	}
	if w.trouble != nil {
		counts.Notes = append(counts.Notes, branch.BurstsMissed.Notef("some bursts were missed or overran: %v", w.trouble))
	}
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

// whole rounds a count. The target can put any value in its counters.
func whole(count float64) uint64 {
	if !(count > 0) {
		return 0
	}
	return uint64(math.Round(min(count, 1<<62)))
}

package burst

import "slices"

// maxBatches bounds the memory, and the work of resolving, however long the window is.
// Bursts are dealt out to the batches in turn, so each is a sample of the whole window.
const maxBatches = 20

// A span is a stretch of CPU time in which hot functions counted.
type span struct {
	// cpu may be off by unsure.
	cpu, unsure float64
	// overhead is the part of it that went to increments, at most.
	overhead float64
	inFlight float64
}

// sampled is what one function's counters counted in a span.
type sampled struct {
	span
	counts []uint64
}

// A batch is some bursts, each scaled to the off time that it stands for.
type batch struct {
	counts []float64
	off    float64
}

// A hotFunction is all that is known of one. Its slices are by its own counters.
type hotFunction struct {
	counters []int
	// raw is all that was counted, whenever that was, and rawInFlight the calls in flight at all the ends.
	raw         []uint64
	rawInFlight uint64
	// before is what it did just before it became hot.
	before sampled
	// latest is the latest burst, which stands for the off time from covered to latestEnd.
	// That is settled only by the next burst, or by the window's end.
	latest             *sampled
	covered, latestEnd float64

	batches []batch
	bursts  int
	// These are sums over the bursts: the off time, its square, and their own CPU time.
	off, offSquared, on float64
	// These are sums too, scaled like the counts: increments, those times overhead and
	// times the part of the CPU time that is unsure, and calls in flight.
	increments, weightedOverhead, unsure, inFlight float64

	pace pace
	// reference is the index of the counter that will show the function's pace, or -1.
	reference, nextReference int
}

func newHotFunction(counters []int, offTime float64, before sampled) *hotFunction {
	f := &hotFunction{counters: counters, raw: make([]uint64, len(counters)), before: before, covered: offTime, reference: -1}
	f.nextReference = pickReference(before.counts, -1)
	return f
}

func (f *hotFunction) add(counts []uint64, inFlight uint64) {
	for i, count := range counts {
		f.raw[i] += count
	}
	f.rawInFlight += inFlight
}

func (f *hotFunction) addBurst(s sampled, cycleEnd float64) {
	if f.latest != nil {
		f.settle(*f.latest, f.latestEnd)
	}
	f.latest, f.latestEnd = &s, cycleEnd
	// A reference is picked by an earlier burst than it is compared with, or luck would pick it.
	f.reference, f.nextReference = f.nextReference, pickReference(s.counts, f.nextReference)
}

// finish is given the off time at the window's end.
func (f *hotFunction) finish(offTime float64) {
	if f.latest != nil {
		f.settle(*f.latest, offTime)
		return
	}
	// There is nothing else to go by. It was read while it moved, so its calls in flight are unknown.
	f.before.inFlight = float64(f.rawInFlight)
	f.settle(f.before, offTime)
}

// settle lets a burst stand for the off time up to an end.
func (f *hotFunction) settle(s sampled, end float64) {
	off := max(end-f.covered, 0)
	f.covered += off
	if len(f.batches) < maxBatches {
		f.batches = append(f.batches, batch{counts: make([]float64, len(f.counters))})
	}
	b, scale := &f.batches[f.bursts%maxBatches], off/s.cpu
	for i, count := range s.counts {
		b.counts[i] += scale * float64(count)
	}
	b.off += off
	f.bursts++
	f.off, f.offSquared, f.on = f.off+off, f.offSquared+off*off, f.on+s.cpu
	increments := scale * total(s.counts)
	f.increments += increments
	f.weightedOverhead += increments * s.overhead
	f.unsure += increments * s.unsure / s.cpu
	f.inFlight += scale * s.inFlight
}

// worth is how many bursts of equal weight the function's are worth, after Kish.
func (f *hotFunction) worth() float64 { return max(f.off*f.off/max(f.offSquared, 1), 1) }

// speedup is how much faster the function runs while off than in its bursts, and how far that may be off.
func (f *hotFunction) speedup() (factor, margin float64) {
	increments := max(f.increments, 1)
	factor, low, high := f.pace.speedup(f.weightedOverhead / increments)
	return factor, max(factor-low, high-factor) + factor*f.unsure/increments
}

// pickReference returns the rarest counter that is still common enough to time, or the old one.
func pickReference(counts []uint64, old int) int {
	if len(counts) == 0 {
		return old
	}
	const fewest = 500
	busiest, reference := slices.Max(counts), -1
	for i, count := range counts {
		if count >= fewest && float64(count) <= maxReferencePart*float64(busiest) && (reference < 0 || count < counts[reference]) {
			reference = i
		}
	}
	if reference < 0 {
		return old
	}
	return reference
}

package encoded

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/branchd/branchd/internal/wire"
)

// maxScrapeBytes stays under Pyroscope's burst of 2 MiB, beyond which it throttles a profile for good.
const maxScrapeBytes = 1792 << 10

// otherStacks holds the CPU time of the stacks that found no room.
const otherStacks = "[other stacks]"

// A Backlog is what one scraper is still to get. A scrape is one profile, which Pyroscope
// takes whole or not at all. So counts that do not fit wait for the next, the oldest first,
// and add up meanwhile: they never outgrow the program's outcomes. The zero Backlog is empty.
type Backlog struct {
	// held is packed, as it may wait long. fresh is what came since, the latest last.
	held  []byte
	fresh []Profile
}

// Add takes a window, which must be Portable.
func (b *Backlog) Add(p Profile) { b.fresh = append(b.fresh, p) }

// Empty reports whether no sample waits.
func (b *Backlog) Empty() bool {
	return b.held == nil && !slices.ContainsFunc(b.fresh, func(p Profile) bool { return p.Samples() > 0 })
}

// Take gives the next scrape, with the time of the latest window. It is called after an Add, or unless Empty.
func (b *Backlog) Take() (Profile, error) {
	held, waiting := b.held, b.fresh
	*b = Backlog{}
	if held != nil {
		older, err := Unpack(held)
		if err != nil {
			return nil, err
		}
		waiting = slices.Insert(waiting, 0, older)
	}
	if only := waiting[0]; len(waiting) == 1 && len(only) <= maxScrapeBytes && only.Samples() <= MaxSamples {
		return only, nil
	}
	var q queue
	for _, p := range waiting {
		q.add(open(p))
	}
	// CPU time never waits, as stacks have no bound.
	scrape := newPart(q.latest, maxScrapeBytes+4<<10)
	if light := scrape.fill(q.heaviestStacks(), MaxSamples*3/4, maxScrapeBytes*3/4); len(light) > 0 {
		scrape.add(fold(light))
	}
	if later := scrape.fill(q.counts, MaxSamples, maxScrapeBytes); len(later) > 0 {
		rest := newPart(q.latest, 0)
		rest.fill(later, math.MaxInt, math.MaxInt)
		// If it goes alone, Pyroscope must not take it for a replica of this scrape.
		start := time.Unix(0, int64(wire.Value(q.latest.head, wire.ProfileTime))).Add(time.Millisecond)
		b.held = bytes.Clone(rest.data.StartingAt(start).Pack())
	}
	return scrape.data, nil
}

// A queue has the samples of some windows, in the order in which they first came.
type queue struct {
	latest *source
	stacks []timed
	counts []sample
	// places has the index in counts of each key, but for those of the latest window.
	places  map[string]int
	indexed int
}

type timed struct {
	sample
	time uint64
}

func (q *queue) add(window *source) {
	var key []byte
	if q.places == nil {
		q.places = map[string]int{}
	}
	for ; q.indexed < len(q.counts); q.indexed++ {
		key = q.counts[q.indexed].appendKey(key[:0])
		q.places[string(key)] = q.indexed
	}
	q.latest, q.counts = window, slices.Grow(q.counts, len(window.samples))
	var values []uint64
	scales := window.timeScales()
	for _, s := range window.samples {
		values = s.values(values)
		var cpu uint64
		for column, scale := range scales {
			cpu = max(cpu, values[column]*scale)
		}
		if cpu > 0 {
			q.stacks = append(q.stacks, timed{s, cpu})
			continue
		}
		key = s.appendKey(key[:0])
		if i, waits := q.places[string(key)]; waits {
			q.counts[i].absorb(s)
		} else {
			q.counts = append(q.counts, s)
		}
	}
}

func (q *queue) heaviestStacks() []sample {
	slices.SortStableFunc(q.stacks, func(a, b timed) int { return cmp.Compare(b.time, a.time) })
	stacks := make([]sample, len(q.stacks))
	for i, s := range q.stacks {
		stacks[i] = s.sample
	}
	return stacks
}

// fold makes one sample of many, in a function of its own.
func fold(stacks []sample) sample {
	from := &source{entries: [tables][][]byte{
		textKind:     {nil, []byte(otherStacks)},
		functionKind: {nil, wire.AppendValue(wire.AppendValue(nil, wire.FunctionID, 1), wire.FunctionName, 1)},
		locationKind: {nil, wire.AppendBytes(wire.AppendValue(nil, wire.LocationID, 1), wire.LocationLine, wire.AppendValue(nil, wire.LineFunction, 1))},
	}}
	sum := sample{from: from, content: wire.AppendValue(nil, wire.SampleLocation, 1)}
	for range stacks[0].values(nil) {
		sum.content = wire.AppendValue(sum.content, wire.SampleValue, 0)
	}
	for _, s := range stacks {
		sum.absorb(s)
	}
	return sum
}

package live

import (
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/driver"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/internal/process"
)

var _ driver.Selective = (*target)(nil)

// A layout tells where each function's counters and sites are.
type layout struct {
	functions [][]int
	// unitEnds has, for each unit, the number of functions up to its end.
	unitEnds []int
	// spans has the counters that each span's sites name, so that a switch reads only the pages in question.
	spans [][]int32
}

func (t *target) Functions() ([][]int, int, error) {
	if t.layout == nil {
		l, err := t.readLayout()
		if err != nil {
			return nil, 0, err
		}
		t.layout = l
	}
	return t.layout.functions, t.table.CounterCount, nil
}

func (t *target) readLayout() (*layout, error) {
	// A Resolver bounds the units' size together, which Functions cannot.
	var bounds table.Resolver
	l, owned := &layout{}, make([]bool, t.table.CounterCount)
	for _, unit := range t.table.Units {
		if err := bounds.Add(unit.Encoded, nil); err != nil {
			return nil, err
		}
		bounds.Counts = branch.Counts{}
		functions, err := table.Functions(unit.Encoded)
		if err != nil {
			return nil, err
		}
		for _, counters := range functions {
			own := make([]int, len(counters))
			for i, counter := range counters {
				if own[i] = unit.FirstCounter + int(counter); own[i] >= len(owned) || owned[own[i]] {
					return nil, image.ErrDamaged
				}
				owned[own[i]] = true
			}
			l.functions = append(l.functions, own)
		}
		l.unitEnds = append(l.unitEnds, len(l.functions))
	}
	return l, t.eachSpan(func(_ int, span image.Span, code []byte) error {
		counters := make([]int32, len(span.Sites))
		for i, site := range span.Sites {
			counters[i] = int32(t.counterAt(site, code[site-span.Sites[0]:]))
		}
		l.spans = append(l.spans, counters)
		return nil
	})
}

// SwitchSome keeps the reading out of the pause if it can: a counter stands still
// before its sites go on, and after they go off.
func (t *target) SwitchSome(wants []driver.Want) (driver.Instant, error) {
	p, err := t.plan(func(span int) bool {
		return slices.ContainsFunc(t.layout.spans[span], func(counter int32) bool { return wants[counter] != driver.Leave })
	}, func(counter int) driver.Want { return wants[counter] })
	if err != nil {
		return driver.Instant{}, err
	}
	r, inPause := t.newReading(), p.someGoOn && t.fitsInAPause()
	if !inPause {
		if err := t.read(r); err != nil {
			return driver.Instant{}, err
		}
		r.skewed = p.someGoOn
	}
	var cpu time.Duration
	var stopped int
	held, err := t.process.WhilePaused(func(threads []process.Thread) (err error) {
		if cpu, err = t.process.CPUTime(); err != nil {
			return err
		}
		if stopped = len(threads); inPause {
			if err := t.read(r); err != nil {
				return err
			}
		}
		return t.apply(p, threads)
	})
	if err == nil && !inPause && (p.someStop || p.someGoOn) {
		err = t.readAgain(r, func(counter int) bool { return wants[counter] == driver.WantOff || !p.wasOff[counter] })
	} else if err == nil {
		r.head, err = image.ReadRegionHead(t.file) // goroutines may have begun before the pause
	}
	instant := t.instant(r)
	instant.WasOff, instant.CPU, instant.Held, instant.Threads = p.wasOff, cpu, held, stopped
	return instant, err
}

// readAgain brings some of a reading's values up to date.
func (t *target) readAgain(r *reading, which func(counter int) bool) error {
	later := t.newReading()
	if err := t.read(later); err != nil {
		return err
	}
	for counter := range t.table.CounterCount {
		if which(counter) {
			r.values[counter] = later.values[counter]
		}
	}
	r.head = later.head
	return nil
}

func (t *target) Peek() (driver.Instant, error) {
	r := t.newReading()
	r.skewed = !t.programEnded()
	err := t.read(r)
	return t.instant(r), err
}

func (t *target) instant(r *reading) driver.Instant {
	return driver.Instant{
		Values: r.values[:t.table.CounterCount], Doubts: driver.Doubts{InFlight: r.head.InFlightSince(image.RegionHead{}), Skewed: r.skewed},
		Crowded: r.head.EverShared, Sharing: r.head.Sharing,
	}
}

func (t *target) CPU() (time.Duration, error) {
	cpu, err := t.process.CPUTime()
	if t.programEnded() {
		return 0, process.ErrExited
	}
	return cpu, err
}

func (t *target) Resolve(values []uint64, doubts driver.Doubts, only []int) (branch.Counts, []int, error) {
	needed := make([]bool, len(t.table.Units))
	for _, function := range only {
		unit, _ := slices.BinarySearch(t.layout.unitEnds, function+1)
		needed[unit] = true
	}
	resolver, first := t.newResolver(doubts), 0
	var firsts []int
	for i, unit := range t.table.Units {
		if only == nil || needed[i] {
			if err := resolver.Add(unit.Encoded, values[unit.FirstCounter:]); err != nil {
				return branch.Counts{}, nil, err
			}
			for _, file := range resolver.Counts.Files[len(firsts):] {
				firsts = append(firsts, first)
				first += len(file.Functions)
			}
		}
		first = t.layout.unitEnds[i]
	}
	t.noteExec(&resolver.Counts)
	return resolver.Counts, firsts, nil
}

package live

import (
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/burst"
	"github.com/branchd/branchd/internal/process"
)

func (t *target) Functions() ([][]int, int, error) {
	l, err := t.functionLayout()
	if err != nil {
		return nil, 0, err
	}
	if t.spans == nil {
		t.spans, err = t.readSpans()
	}
	return l.functions, t.table.CounterCount, err
}

func (t *target) readSpans() (spans [][]int32, err error) {
	err = t.eachSpan(func(_ int, span image.Span, code []byte) error {
		counters := make([]int32, len(span.Sites))
		for i, site := range span.Sites {
			counters[i] = int32(t.table.CounterAt(site, code[site-span.Sites[0]:]))
		}
		spans = append(spans, counters)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return spans, nil
}

func (t *target) SwitchSome(wants []burst.Want) (burst.Instant, error) {
	p, err := t.plan(func(span int) bool {
		return slices.ContainsFunc(t.spans[span], func(counter int32) bool { return wants[counter] != burst.Leave })
	}, func(counter int) burst.Want { return wants[counter] })
	if err != nil {
		return burst.Instant{}, err
	}
	var cpu time.Duration
	var stopped int
	apply := func(paused *pause) (err error) {
		if cpu, err = t.process.CPUTime(); err != nil {
			return err
		}
		stopped = len(paused.Threads)
		return t.apply(p, paused)
	}
	var r *reading
	var held process.Held
	if p.someGoOn && t.worthAPause() {
		r, held, err = t.readPaused(apply)
	} else {
		r, held, err = t.readAround(apply, p, wants)
	}
	if err != nil {
		return burst.Instant{Held: held.Wall, Stopped: held.Stopped, Threads: stopped}, err
	}
	instant := t.instant(r)
	instant.WasOff, instant.CPU = p.wasOff, cpu
	instant.Held, instant.Stopped, instant.Threads = held.Wall, held.Stopped, stopped
	return instant, nil
}

// readAround keeps the reading out of a switch's pause: a counter stands still before
// its sites go on, and after they go off.
func (t *target) readAround(apply func(*pause) error, p *plan, wants []burst.Want) (*reading, process.Held, error) {
	r, err := t.read()
	if err != nil {
		return nil, process.Held{}, err
	}
	at, held, err := t.atOneInstant(apply)
	if err != nil || !p.someStop && !p.someGoOn {
		return at.mark(r), held, err
	}
	later, err := t.read()
	if err != nil {
		return nil, held, err
	}
	for counter := range t.table.CounterCount {
		if wants[counter] == burst.WantOff || !p.wasOff[counter] {
			r.values[counter] = later.values[counter]
		}
	}
	return at.mark(r), held, nil
}

func (t *target) Peek() (burst.Instant, error) {
	read := t.read
	if t.programEnded() {
		read = t.readEnded
	}
	r, err := read()
	if err != nil {
		return burst.Instant{}, err
	}
	return t.instant(r), nil
}

func (t *target) instant(r *reading) burst.Instant {
	return burst.Instant{
		Values: r.values[:t.table.CounterCount], Caveats: burst.Caveats{InFlight: r.end.InFlight, UnplacedPanics: r.head.UnplacedPanics},
		EverShared: r.head.EverShared, Sharing: r.head.Sharing,
	}
}

func (t *target) CPU() (time.Duration, error) {
	cpu, err := t.process.CPUTime()
	if t.programEnded() {
		return 0, process.ErrExited
	}
	return cpu, err
}

func (t *target) Resolve(values []uint64, caveats burst.Caveats, only []int) (branch.Counts, []int, error) {
	needed := make([]bool, len(t.table.Units))
	for _, function := range only {
		unit, _ := slices.BinarySearch(t.layout.unitEnds, function+1)
		needed[unit] = true
	}
	resolver, first := t.newResolver(caveats), 0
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
		} else {
			resolver.Skip(t.layout.unitEnds[i] - first)
		}
		first = t.layout.unitEnds[i]
	}
	t.noteExec(&resolver.Counts)
	return resolver.Counts, firsts, nil
}

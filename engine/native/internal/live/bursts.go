package live

import (
	"errors"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/internal/burst"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/internal/process"
)

// Functions gives one, since the pads of a page go in and out together. Its counters are a reading's values.
func (d *Driver) Functions() (functions [][]int, counters int, err error) {
	r, err := d.record()
	if err != nil {
		return nil, 0, err
	}
	all := make([]int, r.Values())
	for i := range all {
		all[i] = i
	}
	return [][]int{all}, len(all), nil
}

// SwitchesAtOnce marks a burst.WholeDriver.
func (d *Driver) SwitchesAtOnce() {}

// SwitchSome switches all, or only reads.
func (d *Driver) SwitchSome(wants []burst.Want) (instant burst.Instant, err error) {
	state, err := d.State()
	if err != nil {
		return instant, err
	}
	d.held, d.ran = process.Held{}, nil
	on, wasOn := slices.Contains(wants, burst.WantOn), state == engine.On
	var r *reading
	switch {
	case on && wasOn, wasOn && !slices.Contains(wants, burst.WantOff):
		r, err = d.readPaused()
	case on || state != engine.Off:
		r, err = d.switchTo(on)
	case d.in == nil:
		err = errors.New("the counters are gone")
	default:
		r, err = d.readAsIs()
	}
	if err != nil {
		return instant, err
	} else if r == nil || len(r.values) != len(wants) {
		return instant, errors.New("another branchd has replaced the counters")
	}
	instant = instantOf(r)
	if !wasOn {
		instant.WasOff = slices.Repeat([]bool{true}, len(wants))
	}
	instant.Held, instant.Stopped, instant.Threads, instant.CPU = d.held.Wall, d.held.Stopped, d.threads, d.cpu
	if instant.Held == 0 {
		instant.CPU, err = d.CPU()
	}
	return instant, err
}

func instantOf(r *reading) burst.Instant {
	instant := burst.Instant{Values: r.values, Caveats: burst.Caveats{InFlight: table.InFlight{Anywhere: r.doubt.Bound}}}
	if r.doubt.Threads {
		instant.Sharing = 1
	}
	return instant
}

// Peek reads without a pause.
func (d *Driver) Peek() (burst.Instant, error) {
	r, err := d.readAsIs()
	if err != nil {
		return burst.Instant{}, err
	}
	return instantOf(r), nil
}

// CPU is the process's.
func (d *Driver) CPU() (time.Duration, error) { return d.process.CPUTime() }

// Resolve gives all files.
func (d *Driver) Resolve(values []uint64, caveats burst.Caveats, _ []int) (branch.Counts, []int, error) {
	if len(values) != d.in.Values() {
		return branch.Counts{}, nil, errors.New("another branchd has replaced the counters")
	}
	if d.ran == nil {
		d.ran = slices.Clone(values)
	}
	return d.counts(d.in, values, d.ran, Doubt{Short: caveats.Switched, Threads: caveats.Shared, Missing: d.in.missing, Bound: caveats.InFlight.Of(0)}), nil, nil
}

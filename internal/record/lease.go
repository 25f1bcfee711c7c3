package record

import (
	"cmp"
	"errors"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record/guard"
)

// ErrForbidden reports that [Options.Permit] refused a lease.
var ErrForbidden = errors.New("the process is no longer the caller's")

// A lease is a recorder's hold on one engine's counters in a process, or the reason why it
// has none. No other place takes one, so none is taken without the guard.
type lease struct {
	process *process.Process
	engine  engine.Set // of one
	held    *engine.Lease
	burst   float64
	ended   func(leftOn bool) // may be nil
	// interrupted is set if exact counters were let go at the start of the window in hand.
	interrupted bool
	// over is set if held was ended before the cut, at its process's exit.
	over          bool
	err, guardErr error

	counters *engine.Counters
}

// open is told whether the process has counters of its own, which are then the ones to use.
func (l *lease) open(s Settings, o engine.Options, prepared bool) {
	if l.copies() && (!s.Exact || prepared) {
		l.err = engine.ErrNotPrepared
		return
	}
	if s.NoCounters || l.copies() && errors.Is(l.err, engine.ErrNotPrepared) {
		l.err = nil
	}
	if s.NoCounters || l.counters != nil || l.err != nil {
		return
	}
	found, err := l.engine.Open(l.process, o)
	if l.err = err; err == nil {
		l.counters, l.guardErr = found[0], guard.Watch(l.process, found[0])
	}
}

func (l *lease) share(s Settings) float64 {
	if l.copies() {
		return cmp.Or(s.Burst, s.ExactBurst)
	}
	return s.Burst
}

// copies reports whether its engine counts only on request.
func (l *lease) copies() bool {
	_, copiers := l.engine.Split()
	return copiers != nil
}

func (l *lease) take(burst float64, permit func() (func(leftOn bool), bool)) {
	if l.counters == nil || l.held != nil {
		return
	}
	permitted := true
	if permit != nil {
		l.ended, permitted = permit()
	}
	switch l.burst = burst; {
	case !permitted:
		l.err = ErrForbidden
	case burst > 0:
		l.held, l.err = l.counters.LeaseInBursts(burst)
	default:
		l.held, l.err = l.counters.Lease()
	}
	if l.err != nil {
		l.close()
	}
}

func (l *lease) outdated(next Settings) bool {
	return l.held != nil && (next.NoCounters || l.share(next) != l.burst || l.copies() && !next.Exact)
}

// endIfExited keeps the time after an exit from counting as time that the code was watched. The next cut must be the last.
func (l *lease) endIfExited() {
	if l.held != nil && !l.over && !l.process.Alive() {
		l.over = true
		l.held.End()
	}
}

// cut ends a window. The lease goes on unless that is its last, there is trouble, or it
// counts in bursts, which are planned and scaled for one window.
func (l *lease) cut(last bool, next Settings) (read func(wanted bool) branch.Counts) {
	var window *engine.Lease
	if !last && l.burst == 0 {
		window, _ = l.held.Cut() // after End, Counts says what the trouble was
	}
	if window == nil {
		if window, l.held = l.held, nil; !l.over {
			window.End()
		}
	}
	short := l.interrupted
	l.interrupted = l.held == nil && l.burst == 0 && !next.NoCounters
	return func(wanted bool) (counts branch.Counts) {
		if l.held == nil {
			defer l.close()
		}
		if !wanted {
			return counts
		}
		counts, err := window.Counts()
		if err != nil {
			counts.Notes.Add(branch.NoCounts.Notef("no counts: %v", err))
		} else if short {
			counts.Notes.Add(interruptedNote)
		}
		return counts
	}
}

var interruptedNote = branch.CountsPartial.Notef("counters were off for a moment at the start, and so counts are a little short")

func (l *lease) close() {
	counters := l.counters
	l.counters, l.guardErr = nil, nil
	if l.ended != nil {
		status, err := counters.Status()
		l.ended(err == nil && Abandoned(status))
	}
	counters.Close()
}

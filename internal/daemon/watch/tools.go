package watch

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
	"github.com/branchd/branchd/internal/stacks"
)

// renewalRest is the least time between two switches that get Node a new log of its code.
// Each costs the target its optimised code, and the new log may be full at once.
const renewalRest = 10 * time.Minute

// tools are a session's sampler and counters. What cannot be had is tried again, less and less often.
type tools struct {
	stream            *stacks.Builder // nil if there is none
	wanted, frequency int             // as in the plan that it was started by
	noHardware        bool            // likewise
	streamBegan       time.Time
	counting          *counting // nil if there is none

	samplerErr, countersErr error
	began, retryAt          time.Time
	// unprepared is set once the program has had its time to show counters.
	unprepared bool
}

func (t *tools) execed() <-chan struct{} {
	if t.stream == nil {
		return nil
	}
	return t.stream.Execed()
}

// outdated reports whether the tools in hand are not those that the plan wants.
func (t *tools) outdated(p plan) bool { return t.samplerOutdated(p) || t.countersOutdated(p) }

func (t *tools) samplerOutdated(p plan) bool {
	return t.stream != nil && (t.wanted != p.wanted || t.noHardware != p.config.NoHardware)
}

func (t *tools) countersOutdated(p plan) bool {
	return t.counting != nil && (p.config.NoCounters || t.counting.burst != p.config.Burst)
}

// equip gets what is missing.
func (s *session) equip(p plan) {
	now := time.Now()
	if s.began.IsZero() {
		s.began = now
	}
	due := !now.Before(s.retryAt)
	if s.stream == nil && (due || s.samplerErr == nil) {
		var err error
		s.fleet.work(func() {
			s.stream, err = stacks.Attach(s.process, stacks.Options{Frequency: p.frequency, NoHardware: p.config.NoHardware, Continuous: true, Library: &s.fleet.library, Hooks: record.Hooks()})
		})
		s.wanted, s.frequency, s.noHardware, s.streamBegan = p.wanted, p.frequency, p.config.NoHardware, now
		s.note(&s.samplerErr, err, "cannot sample")
	}
	if p.config.NoCounters || s.unprepared {
		s.countersErr = nil
	} else if s.counting == nil && (due || s.countersErr == nil) {
		var err error
		s.counting, err = s.fleet.count(s.id, s.process, p.config.Burst, func() bool {
			s.checkCallers()
			return p.selected != nil || slices.ContainsFunc(s.windows, (*window).wanted)
		})
		s.note(&s.countersErr, err, "cannot count")
		if errors.Is(err, engine.ErrNotPrepared) && now.Sub(s.began) >= discover.Settled {
			s.unprepared, s.countersErr = true, nil
		}
	}
	if s.samplerErr == nil && s.countersErr == nil {
		s.retryAt = time.Time{}
	} else if due {
		s.retryAt = now.Add(min(max(now.Sub(s.began), 100*time.Millisecond), max(p.length, time.Second)))
	}
}

// note keeps an error, and logs it unless it is the same as before.
func (s *session) note(kept *error, err error, what string) {
	// A process that is exiting fails in many ways, and has lost its executable by then.
	exiting := func() bool {
		_, err := s.process.Readlink("exe")
		return err != nil && !errors.Is(err, os.ErrPermission)
	}
	if isTrouble(err) && (*kept == nil || (*kept).Error() != err.Error()) && !exiting() {
		s.fleet.log.Warn(what, "pid", s.id.PID, "error", err)
		s.fleet.metrics.TargetErrors.Inc()
	}
	*kept = err
}

func isTrouble(err error) bool {
	return err != nil && !errors.Is(err, engine.ErrNotPrepared) && !errors.Is(err, process.ErrExited) && !errors.Is(err, ErrForbidden)
}

func (t *tools) problems() (problems branch.Notes) {
	if isTrouble(t.samplerErr) {
		problems = append(problems, branch.NoSamples.Notef("no samples: %v", t.samplerErr))
	}
	if isTrouble(t.countersErr) {
		problems = append(problems, branch.NoCounts.Notef("no counts: %v", t.countersErr))
	}
	return problems
}

// failure is an error if there are neither samples nor counts.
func (t *tools) failure() error {
	switch {
	case t.stream != nil || t.counting != nil:
		return nil
	case isTrouble(t.countersErr):
		return fmt.Errorf("no samples: %w; no counts: %w", t.samplerErr, t.countersErr)
	}
	return t.samplerErr
}

// cut ends a slice for the sampler and the counters, and lets go of those that are not to
// go on. The function that it returns does the slow work, and must be called.
func (t *tools) cut(p plan, last bool, meter *stacks.Meter) (read func(withCounts bool) (branch.Samples, []branch.Counts)) {
	// New names, and a change that only the budget wants, wait for a cut: to force one would cost more.
	stream := t.stream
	renew := stream != nil && stream.Exhausted() && time.Since(t.streamBegan) >= renewalRest
	endStream := last || renew || t.samplerOutdated(p) || t.frequency != p.frequency
	endCounting := last || renew || t.countersOutdated(p)
	var symbolize func() branch.Samples
	if stream != nil {
		symbolize = stream.Cut()
		stream.Charge(meter)
	}
	if endStream {
		t.stream = nil
	}
	counting := t.counting
	var counted *engine.Lease
	if counting != nil {
		if counted = counting.cut(endCounting); counting.ended() {
			t.counting = nil
		}
	}
	return func(withCounts bool) (samples branch.Samples, counts []branch.Counts) {
		if stream != nil {
			if samples = symbolize(); endStream {
				stream.Close()
			}
		}
		if counting != nil && withCounts {
			c, err := counted.Counts()
			if err != nil {
				c.Notes = append(c.Notes, branch.NoCounts.Notef("no counts: %v", err))
			}
			counts = append(counts, c)
		}
		if counting != nil && counting.ended() {
			counting.close()
		}
		return samples, counts
	}
}

package record

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record/guard"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/merge"
)

// Options shape a window.
type Options struct {
	Duration time.Duration
	// Frequency is the samples for each second of CPU time.
	Frequency int
	// NoCounters only samples, and so never pauses the target.
	NoCounters bool
	// NoHardware opens no hardware event.
	NoHardware bool
	// Probe and Burst, unless 0, are the shares of the target's CPU time that
	// uprobes and counters may cost. 0.01 is 1%.
	Probe, Burst float64
	// Progress, if set, is called a few times a second.
	Progress func(Progress)
}

// Progress is how far a window has come.
type Progress struct {
	Elapsed  time.Duration
	Samples  uint64
	Counting bool
}

// A Result is a recorded window.
type Result struct {
	Profile *branch.Profile
	// Unprepared says that the target has no counters, as opposed to some that were not used.
	Unprepared bool
}

// Window records a live process until the duration is over, ctx is done or the process exits.
func Window(ctx context.Context, p *process.Process, o Options) (Result, error) {
	status, err := p.Status()
	if err != nil {
		return Result{}, fmt.Errorf("process %d: %w", p.PID(), err)
	}
	var (
		counters    *engine.Counters
		lease       *engine.Lease
		countersErr error
		notes       branch.Notes
	)
	if !o.NoCounters {
		if counters, countersErr = OpenCounters(p); countersErr == nil {
			defer counters.Close()
			if err := guard.Watch(p, counters); err != nil {
				notes = append(notes, branch.NoGuard.Notef("%v", err))
			}
		}
	}
	// Each end of the window comes a little earlier for samples than for counters, and by about as much.
	options := stacks.Options{Frequency: o.Frequency, NoHardware: o.NoHardware, Hooks: Hooks()}
	var probesErr error
	options.Probes, probesErr = startProbes(p, o)
	recorder, samplerErr := stacks.Attach(p, options)
	if counters != nil {
		lease, countersErr = takeLease(counters, o)
	}
	unprepared := errors.Is(countersErr, engine.ErrNotPrepared)
	switch {
	case samplerErr != nil && lease == nil:
		if countersErr == nil || unprepared {
			return Result{}, fmt.Errorf("cannot profile process %d: %w", p.PID(), samplerErr)
		}
		return Result{}, fmt.Errorf("cannot profile process %d\n  no samples: %w\n  no counts: %w", p.PID(), samplerErr, countersErr)
	case samplerErr != nil:
		notes = append(notes, branch.NoSamples.Notef("no samples: %v", samplerErr))
	case countersErr != nil && !unprepared:
		notes = append(notes, branch.NoCounts.Notef("no counts: %v", countersErr))
	}
	if status.State == 'T' {
		notes = append(notes, branch.TargetStopped.Notef("the process was stopped, and branchd leaves it so").Fix(fmt.Sprintf("resume it with `kill -CONT %d`", p.PID())))
	}

	if o.Probe != 0 && recorder == nil {
		probesErr = errors.New("they need CPU samples to find the hot jumps")
	}
	if probesErr != nil {
		notes = append(notes, branch.NoProbes.Notef("no probes: %v", probesErr))
	}
	start := time.Now()
	exited := wait(ctx, p, o, func() Progress {
		progress := Progress{Elapsed: time.Since(start), Counting: lease != nil}
		if recorder != nil {
			progress.Samples = recorder.Count()
		}
		return progress
	})
	duration := time.Since(start)
	if exited {
		notes = append(notes, branch.EndedEarly.Notef("the process exited after %v", duration.Round(time.Millisecond)))
	}

	// The target comes first: switch off before any of the slow work.
	var samples branch.Samples
	var counts []branch.Counts
	if recorder != nil {
		recorder.Halt()
	}
	if lease != nil {
		lease.End()
	}
	if recorder != nil {
		samples = recorder.Finish()
	}
	if lease != nil {
		counted, err := lease.Counts()
		if err != nil {
			notes = append(notes, branch.NoCounts.Notef("no counts: %v", err))
		}
		counts = append(counts, counted)
	}
	profile := merge.Join(samples, counts)
	profile.Start, profile.Duration = start, duration
	profile.Target = fmt.Sprintf("%s (pid %d)", status.Name, p.PID())
	profile.Notes = append(profile.Notes, notes...)
	return Result{profile, unprepared}, nil
}

func wait(ctx context.Context, p *process.Process, o Options, progress func() Progress) (exited bool) {
	ctx, cancel := context.WithTimeout(ctx, o.Duration)
	defer cancel()
	var tick <-chan time.Time
	if o.Progress != nil {
		o.Progress(progress())
		tick = time.Tick(250 * time.Millisecond)
	}
	for {
		select {
		case <-ctx.Done():
			return false
		case <-p.Exited():
			return true
		case <-tick:
			o.Progress(progress())
		}
	}
}

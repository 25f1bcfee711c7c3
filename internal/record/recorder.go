// Package record is the one recorder: start, cut a window, close. It runs the sampler and the
// engines side by side, and joins what they found. `attach` is one cut, `serve` many, and `run`
// one over a tree of processes. Whatever is missing, it goes on with the rest and says so in
// the profile's notes. It does not choose processes or times, nor know where profiles go.
package record

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/merge"
)

// Options hold for the life of a recorder.
type Options struct {
	// Engines are all asked for their counters. Nil means [Engines].
	Engines engine.Set
	// Pool is for a recorder that is cut more than once.
	Pool *Pool
	// Symfs is a folder with unstripped copies and debug files, or empty.
	Symfs string
	// Chosen is the machine code to count, under Settings.Exact.
	Chosen pattern.Set
	// Observe, if set, is shown each sample before anything else is, and may change it.
	Observe func(*stacks.Sample)
	// Permit, if set, is asked before each lease. The counters are open by then, so it speaks of the very
	// program that they belong to. ended is told, at the lease's end, whether they would not switch off.
	Permit func() (ended func(leftOn bool), ok bool)
	// Admit is set for a caller with fewer rights than branchd, and says which descendants that caller may profile.
	Admit func(*process.Process) bool
}

// Settings may change from one window to the next.
type Settings struct {
	// Frequency is the samples for each second of CPU time.
	Frequency int
	// NoCounters only samples, and so never pauses the target. NoSamples only counts.
	NoCounters, NoSamples bool
	// Exact counts the machine code of a process that has no counters of its own.
	Exact bool
	// NoHardware opens no hardware event.
	NoHardware bool
	// Children samples descendants too, present and future.
	Children bool
	// GoLabels has samples carry Go's pprof labels, which may hold user data.
	GoLabels bool
	// Group names the recorders of a pool that divide a tree among them: a process's samples go to the nearest at or above it.
	Group string
	// Probe and Burst, unless 0, are the shares of the target's CPU time that
	// uprobes and counters may cost. 0.01 is 1%.
	Probe, Burst float64
	// ExactBurst stands in for a Burst of 0, in machine code.
	ExactBurst float64
}

// Off are the settings that follow the last window.
var Off = Settings{NoCounters: true, NoSamples: true}

// A Recorder records a target in back-to-back windows. It is for one goroutine.
type Recorder struct {
	options  Options
	roots    []*process.Process // none for a command
	command  *command           // nil for processes
	target   string
	began    time.Time
	sampling sampling
	leases   []*lease // one for each engine, in each process that is counted
}

// New returns a recorder of a live process, which must stay open until Close. It touches nothing before Start.
func New(p *process.Process, o Options) *Recorder {
	return newRecorder([]*process.Process{p}, o)
}

func newRecorder(roots []*process.Process, o Options) *Recorder {
	r := &Recorder{options: o.withDefaults(), roots: roots, target: describeAll(roots)}
	for _, p := range roots {
		r.count(p)
	}
	return r
}

// count has Start look for counters in a process. No sampler may be running.
func (r *Recorder) count(p *process.Process) {
	for _, e := range r.options.Engines {
		r.leases = append(r.leases, &lease{process: p, engine: engine.Set{e}})
	}
}

func (o Options) withDefaults() Options {
	if pool := o.Pool; o.Engines == nil && pool != nil {
		pool.makeEngines.Do(func() { pool.engines = Engines() })
		o.Engines = pool.engines
	} else if o.Engines == nil {
		o.Engines = Engines()
	}
	return o
}

// Start starts whatever the settings want that does not run, and has not failed since the
// last Retry. It gives an error if there are neither samples nor counts.
func (r *Recorder) Start(s Settings) error {
	// Opening is slow and leasing quick. So each end of a window comes a little earlier
	// for samples than for counters, and by about as much.
	r.openCounters(s)
	r.startSampling(s)
	for _, l := range r.leases {
		l.take(l.share(s), r.options.Permit)
	}
	if r.began.IsZero() {
		r.began = time.Now()
	}
	switch state := r.State(); {
	case state.Sampling || state.Counting:
		return nil
	case s.NoSamples:
		return r.countersErr()
	case state.CountersErr != nil:
		return fmt.Errorf("no samples: %w; no counts: %w", r.sampling.err, state.CountersErr)
	}
	return r.sampling.err
}

func (r *Recorder) openCounters(s Settings) {
	prepared := map[*process.Process]bool{}
	for _, l := range r.leases {
		l.open(s, engine.Options{Chosen: r.options.Chosen, Exact: s.Exact, Starting: r.command != nil, Symfs: r.options.Symfs}, prepared[l.process])
		prepared[l.process] = prepared[l.process] || l.counters != nil
	}
}

// Retry has the next Start try again what failed.
func (r *Recorder) Retry() {
	r.sampling.err = nil
	if r.countersErr() != nil { // else the engines that found nothing have nothing to find
		for _, l := range r.leases {
			l.err = nil
		}
	}
}

// Target says what is recorded, as a profile does.
func (r *Recorder) Target() string { return r.target }

// Began is the start of the window in hand, and zero before Start.
func (r *Recorder) Began() time.Time { return r.began }

// Outdated reports whether something runs that these settings do not want so. It takes a Cut to change that.
func (r *Recorder) Outdated(next Settings) bool {
	outdated := r.sampling.outdated(next)
	for _, l := range r.leases {
		outdated = outdated || l.outdated(next)
	}
	return outdated
}

// A Window is what was recorded between two cuts.
type Window struct {
	Profile *branch.Profile
	Flaws   []Flaw
	// Unprepared says that the target has no counters, as opposed to some that were not used.
	Unprepared bool
}

// Cut ends a window and begins the next, with nothing lost between. It stops what cannot go
// on under the next settings, for Start to replace. It does only what the target waits for:
// the slow work is left to read, which must be called once before Start, Cut or Close.
func (r *Recorder) Cut(next Settings) (read func(withCounts bool) Window) {
	start, state := r.began, r.State()
	r.began = time.Now()
	duration := r.began.Sub(start)
	renew, alone := r.sampling.needsRenewal(), !r.sampling.settings.Children
	readSamples := r.sampling.cut(renew || r.sampling.outdated(next), r.options.Pool)
	var readCounts []func(wanted bool) branch.Counts
	for _, l := range r.leases {
		if l.held != nil {
			readCounts = append(readCounts, l.cut(renew || l.outdated(next), next))
		}
	}
	if r.command != nil {
		readCounts = append(readCounts, r.command.counts)
	}
	return func(withCounts bool) Window {
		// Samples first: engines see them, and learn from them which programs a command started.
		samples := readSamples()
		var counts []branch.Counts
		for _, read := range readCounts {
			counts = append(counts, read(withCounts))
		}
		flaws := append(state.Flaws(), flawsOf(samples, counts)...)
		p := merge.Join(samples, counts)
		p.Start, p.Duration, p.Target, p.Whole = start, duration, r.target, r.command != nil
		p.Notes.Add(state.Notes...)
		if state.Sampling && alone && !slices.ContainsFunc(p.Samples.Stacks, func(s branch.Stack) bool { return s.Count > 0 }) {
			p.Notes.Add(r.childrenLeftOut()...)
		}
		return Window{p, flaws, state.Unprepared}
	}
}

// Close switches off and releases everything. What came after the last Cut is dropped.
func (r *Recorder) Close() {
	for _, l := range r.leases {
		if l.held != nil {
			l.cut(true, Off)(false)
		}
	}
	r.sampling.close()
}

// A State says what a recorder has, and what it lacks.
type State struct {
	Sampling, Counting bool
	// Frequency and Samples are of the sampler. Samples lags by about 100 ms.
	Frequency int
	Samples   uint64
	// Lacking is set while something is wanted and not had, if only counters that the target may yet make.
	Lacking, Unprepared bool
	// These are the troubles that a user should hear of, and Notes puts them in words.
	SamplerErr, CountersErr, GuardErr error
	Notes                             branch.Notes
}

// State is as the latest Start or Cut left it.
func (r *Recorder) State() State {
	countersErr := r.countersErr()
	s := State{
		Lacking: r.sampling.err != nil || countersErr != nil, Unprepared: errors.Is(countersErr, engine.ErrNotPrepared),
		SamplerErr: trouble(r.sampling.err), CountersErr: trouble(countersErr),
	}
	if b := r.sampling.builder; b != nil {
		s.Sampling, s.Frequency, s.Samples = true, r.sampling.settings.Frequency, b.Count()
	}
	note := func(code branch.NoteCode, format string, err error) {
		if err != nil {
			s.Notes.Add(code.Notef(format, err))
		}
	}
	note(branch.NoSamples, "no samples: %v", s.SamplerErr)
	note(branch.NoProbes, "no probes: %v", r.sampling.probesErr)
	for _, l := range r.leases {
		if len(r.leases) <= len(r.options.Engines) {
			note(branch.NoCounts, "no counts: %v", trouble(l.err))
		} else {
			note(branch.NoCounts, fmt.Sprintf("no counts in process %d: %%v", l.process.PID()), trouble(l.err))
		}
		if s.Counting = s.Counting || l.held != nil; l.guardErr != nil {
			s.GuardErr = l.guardErr
		}
	}
	note(branch.NoGuard, "%v", s.GuardErr)
	return s
}

// countersErr is engine.ErrNotPrepared only if no engine found counters.
func (r *Recorder) countersErr() (err error) {
	found := false
	for _, l := range r.leases {
		switch {
		case l.err == nil:
			found = true
		case !errors.Is(l.err, engine.ErrNotPrepared):
			return l.err
		default:
			err = l.err
		}
	}
	if found {
		return nil
	}
	return err
}

// trouble leaves out the errors that nobody needs to mend.
func trouble(err error) error {
	if errors.Is(err, engine.ErrNotPrepared) || errors.Is(err, process.ErrExited) || errors.Is(err, ErrForbidden) {
		return nil
	}
	return err
}

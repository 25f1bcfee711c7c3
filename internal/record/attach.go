package record

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// AttachOptions shape the one window of [Attach].
type AttachOptions struct {
	Options
	Settings
	Duration time.Duration
	// Selection, if set, is where the processes came from. The window then outlasts them.
	Selection Selection
	// Progress, if set, is called a few times a second.
	Progress func(elapsed time.Duration, state State)
}

// A Selection is a set of processes that others may join, such as a cgroup.
type Selection interface {
	// String says what it is, as a profile's target.
	String() string
	// Newcomers opens the processes that it has not given before. They stay open until the recording is over.
	Newcomers() []*process.Process
}

// Attach records live processes until the duration is over, ctx is done or all that it samples have exited.
func Attach(ctx context.Context, roots []*process.Process, o AttachOptions) (Window, error) {
	r, notes := newRecorder(roots, o.Options), stoppedNotes(roots)
	if o.Selection != nil {
		r.target = o.Selection.String()
	} else if o.Children && !o.NoCounters {
		counted, uncounted := r.countBehindWrappers()
		defer closeAll(counted)
		notes.Add(uncounted...)
	}
	if o.Exact && o.Children {
		counted, uncounted := r.countWorkers()
		defer closeAll(counted)
		notes.Add(uncounted...)
	}
	defer r.Close()
	if err := r.Start(o.Settings); err != nil && len(roots) == 1 {
		return Window{}, fmt.Errorf("cannot profile process %d: %w", roots[0].PID(), err)
	} else if err != nil {
		return Window{}, fmt.Errorf("cannot profile the processes: %w", err)
	}
	a := attachment{Recorder: r, AttachOptions: o, running: slices.Clone(roots), notes: notes}
	a.wait(ctx)
	w := r.Cut(Off)(true)
	w.Profile.Notes.Add(a.notes...)
	w.Unprepared = w.Unprepared && !a.notes.Has(branch.RanUncounted)
	return w, nil
}

func stoppedNotes(roots []*process.Process) (notes branch.Notes) {
	for _, p := range roots {
		if status, _ := p.Status(); status.State == 'T' { // an exit shows in Start
			notes.Add(branch.TargetStopped.Notef("process %d was stopped, and branchd leaves it so", p.PID()).Fix(fmt.Sprintf("resume it with `kill -CONT %d`", p.PID())))
		}
	}
	return notes
}

// An attachment is a window that is under way.
type attachment struct {
	*Recorder
	AttachOptions
	running  []*process.Process // of the roots
	nextLook time.Time          // for newcomers
	notes    branch.Notes
}

func (a *attachment) wait(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, a.Duration)
	defer cancel()
	for ctx.Err() == nil {
		if a.Progress != nil {
			a.Progress(time.Since(a.began), a.State())
		}
		var exited <-chan struct{}
		if len(a.running) > 0 {
			exited = a.running[0].Exited()
		}
		select {
		case <-ctx.Done():
		case <-exited:
		case <-time.After(250 * time.Millisecond):
		}
		if a.followExits(); a.Selection != nil {
			a.takeNewcomers()
		} else if !a.remains() {
			return
		}
	}
}

func (a *attachment) followExits() {
	for _, l := range a.leases {
		l.endIfExited()
	}
	a.running = slices.DeleteFunc(a.running, func(p *process.Process) bool {
		exited := !p.Alive()
		if exited && a.Selection == nil {
			a.notes.Add(branch.EndedEarly.Notef("process %d exited after %v", p.PID(), time.Since(a.began).Round(time.Millisecond)))
		}
		return exited
	})
}

// remains reports whether anything is left to record. A program that detaches itself leaves its work to an orphan.
func (a *attachment) remains() bool {
	b := a.sampling.builder
	return len(a.running) > 0 || a.Children && b != nil && b.Remains() ||
		slices.ContainsFunc(a.leases, func(l *lease) bool { return l.held != nil && !l.over })
}

// takeNewcomers spends at most 1% of the time on looking for them.
func (a *attachment) takeNewcomers() {
	start := time.Now()
	if start.Before(a.nextLook) {
		return
	}
	newcomers := a.Selection.Newcomers()
	a.nextLook = start.Add(min(100*time.Since(start), 5*time.Second))
	for _, p := range newcomers {
		if b := a.sampling.builder; b != nil {
			b.Add(p)
		}
		if !a.NoCounters && a.isPrepared(p) {
			a.notes.Add(branch.RanUncounted.Notef("counters were left off in processes that came mid-window").Fix("attach again"))
		}
	}
}

package record

import (
	"context"
	"fmt"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// AttachOptions shape the one window of [Attach].
type AttachOptions struct {
	Options
	Settings
	Duration time.Duration
	// Progress, if set, is called a few times a second.
	Progress func(elapsed time.Duration, state State)
}

// Attach records a live process until the duration is over, ctx is done or the process exits.
func Attach(ctx context.Context, p *process.Process, o AttachOptions) (Window, error) {
	status, err := p.Status()
	r := New(p, o.Options)
	defer r.Close()
	if err == nil {
		err = r.Start(o.Settings)
	}
	if err != nil {
		return Window{}, fmt.Errorf("cannot profile process %d: %w", p.PID(), err)
	}
	exited := r.wait(ctx, o)
	w := r.Cut(Off)(true)
	if status.State == 'T' {
		w.Profile.Notes.Add(branch.TargetStopped.Notef("the process was stopped, and branchd leaves it so").Fix(fmt.Sprintf("resume it with `kill -CONT %d`", p.PID())))
	}
	if exited {
		w.Profile.Notes.Add(branch.EndedEarly.Notef("the process exited after %v", w.Profile.Duration.Round(time.Millisecond)))
	}
	return w, nil
}

func (r *Recorder) wait(ctx context.Context, o AttachOptions) (exited bool) {
	ctx, cancel := context.WithTimeout(ctx, o.Duration)
	defer cancel()
	for {
		var tick <-chan time.Time
		if o.Progress != nil {
			o.Progress(time.Since(r.began), r.State())
			tick = time.After(250 * time.Millisecond)
		}
		select {
		case <-ctx.Done():
			return false
		case <-r.process.Exited():
			return true
		case <-tick:
		}
	}
}

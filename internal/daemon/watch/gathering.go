package watch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/export"
	"github.com/branchd/branchd/internal/record"
	"github.com/branchd/branchd/merge"
	"github.com/branchd/branchd/pprofexport"
)

// A gathering is one of the daemon's windows. It adds up the slices that it spans.
type gathering struct {
	request *request // nil for a selected process's own window
	feed    *feed    // nil unless it is a scraper's
	start   time.Time
	// length is the most that a rolling window takes, so that a lower frequency comes in time.
	length, extra time.Duration
	// Most windows have one slice, and need no sum.
	first *branch.Profile
	sum   *merge.Sum
	flaws []record.Flaw
}

type request struct {
	ctx    context.Context
	caller discover.Caller
	// It ends length after since. A feed's window has begun before that.
	since  time.Time
	length time.Duration
	// admitted is set once the caller was seen to reach the process, with the sampler attached.
	admitted bool
	// err ends the window with no profile.
	err error
	// done is nil for the stand-in of a feed that rests.
	done chan answer
}

func newRequest(ctx context.Context, caller discover.Caller, length time.Duration) *gathering {
	return &gathering{request: &request{ctx: ctx, caller: caller, length: length, done: make(chan answer, 1)}}
}

func (r *request) reply(a answer) {
	if r.done != nil {
		r.done <- a
	}
}

type answer struct {
	profile export.Profile
	err     error
}

func (w *gathering) end(p plan) time.Time {
	if w.request != nil {
		return w.request.since.Add(w.request.length)
	}
	return w.start.Add(min(p.length, w.length) + w.extra)
}

func (w *gathering) wanted() bool {
	return w.request == nil || w.request.err == nil && (w.feed != nil || w.request.ctx.Err() == nil)
}

// add takes ownership of a slice.
func (w *gathering) add(slice *branch.Profile, flaws []record.Flaw) {
	for _, f := range flaws {
		if !slices.Contains(w.flaws, f) {
			w.flaws = append(w.flaws, f)
		}
	}
	switch {
	case w.first == nil && w.sum == nil:
		w.first = slice
	case w.sum == nil:
		w.sum = &merge.Sum{}
		w.sum.Add(w.first)
		w.first = nil
		fallthrough
	default:
		w.sum.Add(slice)
	}
}

// checkCallers ends the windows of callers whose process it is no longer, as after it
// ran a setuid program. One that has exited is as it was last seen.
func (s *session) checkCallers() {
	for _, w := range s.windows {
		if r := w.request; r != nil && !r.caller.Reaches(s.process) && (!r.admitted || s.process.Alive() && discover.Executable(s.process) != "") {
			r.err = record.ErrForbidden
		} else if r != nil {
			r.admitted = true
		}
	}
}

// finish sends a window on its way. early is why the session ended, if it did.
func (s *session) finish(w *gathering, early string, keepsFeeds bool) {
	s.windows = slices.DeleteFunc(s.windows, func(other *gathering) bool { return other == w })
	if w == s.rolling {
		s.rolling = nil
	}
	if w.feed != nil {
		s.finishScrape(w, early, keepsFeeds)
		return
	}
	if !w.wanted() {
		w.request.done <- answer{err: cmp.Or(w.request.err, w.request.ctx.Err())}
		return
	}
	var a answer
	s.fleet.work(func() { a.profile, a.err = s.encode(w, early) })
	switch {
	case w.request != nil:
		w.request.done <- a
	case a.err != nil:
		s.fleet.log.Error("a window is lost", "pid", s.id.PID, "error", a.err)
		s.fleet.metrics.TargetErrors.Inc()
	case a.profile.Data != nil:
		s.fleet.deliver(a.profile)
	}
}

// encode gives no data for a rolling window that shows nothing. With counters, a window
// of zeros does show something: how long the code was watched.
func (s *session) encode(w *gathering, early string) (export.Profile, error) {
	p := w.first
	if w.sum != nil {
		p = w.sum.Profile()
	}
	if p == nil {
		return export.Profile{}, errors.New("nothing was recorded")
	}
	s.fleet.metrics.Windows.Inc()
	for _, f := range w.flaws {
		s.fleet.metrics.Incomplete.WithLabelValues(string(f)).Inc()
	}
	if w.request == nil && len(p.Samples.Stacks)+len(p.Files) == 0 {
		return export.Profile{}, nil
	}
	p.Target = s.recorder.Target()
	if early != "" && w.request != nil {
		p.Notes = append(p.Notes, branch.EndedEarly.Notef("%s after %v", early, p.Duration.Round(time.Millisecond)))
	}
	data := bytes.NewBuffer(make([]byte, 0, s.lastSize+s.lastSize/8))
	err := pprofexport.WriteUncompressed(data, p)
	s.lastSize = data.Len()
	program := export.Program{Executable: s.executable, ServiceGuessed: s.guessed}
	return export.Profile{PID: s.id.PID, Start: p.Start, Labels: s.labels, Program: program, Data: data.Bytes()}, err
}

// Package spool is the sink that pushes. It splits profiles to fit a receiver, keeps the
// parts on disk, and sends each until it is taken. It knows no protocol.
package spool

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/branchd/branchd/internal/export"
)

const (
	firstWait, longestWait = 250 * time.Millisecond, 30 * time.Second
	// triesInARow is how often a part may upset the server before those behind it get a turn.
	triesInARow = 3
)

// A Spool sends one part at a time. Put, Tidy and Close are for one goroutine.
type Spool struct {
	queue   *queue
	metrics *export.Metrics
	log     *slog.Logger
	refused func(Part) error
	target  atomic.Pointer[target]
	// stamps are the latest parts' times, in milliseconds.
	stamps []int64
	// remarked is when a receiver's warning was last logged.
	remarked time.Time

	added, changed chan struct{}
	draining, done chan struct{}
	cancel         context.CancelFunc
}

type target struct {
	Receiver
	maxSize int64
}

// Open sends whatever an earlier daemon left in dir, once there is a receiver.
// refused is to keep each part that the receiver will never take.
func Open(dir string, m *export.Metrics, log *slog.Logger, refused func(Part) error) (*Spool, error) {
	q, err := openQueue(dir, m)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Spool{
		queue: q, metrics: m, log: log, refused: refused, cancel: cancel,
		added: make(chan struct{}, 1), changed: make(chan struct{}, 1), draining: make(chan struct{}), done: make(chan struct{}),
	}
	go s.run(ctx)
	return s, nil
}

// SendTo changes the receiver, and the bytes that may wait for it. While it is nil, the
// spool waits and nothing is added.
func (s *Spool) SendTo(r Receiver, maxSize int64) {
	var t *target
	if r != nil {
		t = &target{r, maxSize}
	}
	if old := s.target.Swap(t); old != nil {
		old.Close()
	}
	signal(s.changed)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Put spools a profile, and never waits for the receiver.
func (s *Spool) Put(whole export.Profile) (err error) {
	r := s.target.Load()
	if r == nil {
		return nil
	}
	for _, part := range r.Split(whole.Data) {
		start := s.stamp(whole.Start)
		if addErr := s.queue.add(Part{version, newID(), start, whole.PID, whole.Labels, part.StartingAt(start).Pack(), whole.Program}, r.maxSize); addErr != nil {
			err = addErr
		}
		signal(s.added)
	}
	return err
}

// Tidy tries the disk again for the parts that wait in memory.
func (s *Spool) Tidy() error {
	s.queue.settle()
	return nil
}

// stamp moves a time to a millisecond of its own. Pyroscope takes profiles of one series
// and one millisecond for replicas, and counts only one of them.
func (s *Spool) stamp(t time.Time) time.Time {
	for slices.Contains(s.stamps, t.UnixMilli()) {
		t = t.Add(time.Millisecond)
	}
	const remembered = 1024
	s.stamps = append(s.stamps[max(len(s.stamps)-remembered, 0):], t.UnixMilli())
	return t
}

func (s *Spool) run(ctx context.Context) {
	defer close(s.done)
	wait, failures, draining := firstWait, 0, false
	for {
		select {
		case <-s.changed: // this try sees the change, which must not cut short the wait after it
		default:
		}
		f, idle := s.sendFirst(ctx, failures)
		var again <-chan time.Time
		added := s.added
		switch {
		case ctx.Err() != nil || draining && (idle || f != nil):
			return
		case f != nil:
			if failures++; failures&(failures-1) == 0 { // less and less often
				s.log.Warn("cannot push: profiles wait in the spool", "tries", failures, "error", f.Err)
			}
			// At random, so that a fleet does not come back all at once.
			again, added = time.After(max(wait/2+rand.N(wait/2), f.After)), nil
			wait = min(2*wait, longestWait)
		case !idle:
			if failures > 0 {
				s.log.Info("pushing again")
			}
			wait, failures = firstWait, 0
			continue
		}
		select {
		case <-again:
		case <-added:
		case <-s.changed:
		case <-s.draining:
			draining = true
		}
	}
}

// sendFirst tries the part that is next. It gives a failure only if the next try is to wait.
func (s *Spool) sendFirst(ctx context.Context, failures int) (f *Failure, idle bool) {
	r := s.target.Load()
	if r == nil {
		return nil, true
	}
	e, part, err := s.queue.first(r)
	switch {
	case e == nil:
		return nil, true
	case errors.Is(err, errDamaged) || errors.Is(err, fs.ErrNotExist):
		s.dropDamaged(e, err)
		return nil, false
	case err != nil:
		s.queue.postpone(e)
		return &Failure{Err: err}, false
	}
	return s.conclude(r, e, part, r.Send(ctx, part), failures), false
}

// conclude acts on the outcome of a push, and returns it if the next try is to wait.
func (s *Spool) conclude(r *target, e *entry, part Part, f *Failure, failures int) *Failure {
	switch {
	case f == nil || f.Reason == Warned:
		if f != nil && time.Since(s.remarked) > time.Minute {
			s.remarked = time.Now()
			s.log.Warn("the receiver took a profile, with a warning", "warning", f.Err)
		}
		s.queue.done(e)
		s.metrics.Pushes.Inc()
		return nil
	case f.Reason == Damaged:
		s.dropDamaged(e, f.Err)
		return nil
	}
	s.metrics.PushFailures.WithLabelValues(string(f.Reason)).Inc()
	switch {
	case f.Reason == Refused || f.Reason == Partial:
		s.setAside(e, part, f.Err)
		return nil
	case f.Final && f.Reason == Denied:
		e.deniedBy = r
	case f.Final:
		s.setAside(e, part, f.Err)
	case f.Reason == Server && (failures+1)%triesInARow == 0:
		s.queue.postpone(e)
	}
	return f
}

func (s *Spool) setAside(e *entry, part Part, why error) {
	s.log.Warn("the receiver refused a profile, which is kept beside the spool under refused", "spool", s.queue.dir, "pid", part.PID, "error", why)
	if err := s.refused(part); err != nil {
		s.log.Warn("cannot keep the refused profile", "error", err)
		s.metrics.Dropped.WithLabelValues("disk").Inc()
	}
	s.queue.done(e)
}

func (s *Spool) dropDamaged(e *entry, why error) {
	if s.queue.done(e) {
		s.log.Warn("a spooled profile is dropped", "file", e.name, "error", why)
		s.metrics.Dropped.WithLabelValues("damaged").Inc()
	}
}

// Close goes on sending until the spool is empty, a push fails or patience is over. The rest stays spooled.
func (s *Spool) Close(patience time.Duration) {
	close(s.draining)
	defer time.AfterFunc(patience, s.cancel).Stop()
	<-s.done
	s.cancel()
	if left := s.queue.settle(); left > 0 {
		s.log.Error("profiles are lost, as neither the receiver nor the disk would take them", "count", left)
	}
}

package pyroscope

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/branchd/branchd/internal/daemon/metrics"
	"github.com/branchd/branchd/internal/export/rewrite"
)

const (
	firstWait, longestWait = 250 * time.Millisecond, 30 * time.Second
	// triesInARow is how often a part may upset the server before those behind it get a turn.
	triesInARow = 3
)

// A Pusher sends what is in a spool, one part at a time. Add and Stop are for one goroutine.
type Pusher struct {
	spool    *spool
	metrics  *metrics.Metrics
	log      *slog.Logger
	refused  func(Part)
	receiver atomic.Pointer[Receiver]
	// stamps are the latest parts' times, in milliseconds.
	stamps []int64

	added, changed chan struct{}
	draining, done chan struct{}
	cancel         context.CancelFunc
}

// Start opens the spool, and sends whatever an earlier daemon left there once there is a
// receiver. refused is given each part that the receiver will never take.
func Start(dir string, m *metrics.Metrics, log *slog.Logger, refused func(Part)) (*Pusher, error) {
	s, err := openSpool(dir, m)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &Pusher{
		spool: s, metrics: m, log: log, refused: refused, cancel: cancel,
		added: make(chan struct{}, 1), changed: make(chan struct{}, 1), draining: make(chan struct{}), done: make(chan struct{}),
	}
	go p.run(ctx)
	return p, nil
}

// SendTo changes the receiver. While it is nil, the spool waits and nothing is added.
func (p *Pusher) SendTo(r *Receiver) {
	if old := p.receiver.Swap(r); old != nil {
		old.client.CloseIdleConnections()
	}
	signal(p.changed)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Add spools a profile, and never waits for the receiver.
func (p *Pusher) Add(pid int, start time.Time, labels map[string]string, whole rewrite.Profile) (err error) {
	r := p.receiver.Load()
	if r == nil {
		return nil
	}
	p.spool.settle()
	for _, part := range split(whole) {
		start := p.stamp(start)
		if addErr := p.spool.add(Part{version, newID(), start, pid, labels, part.StartingAt(start).Pack()}, r.SpoolSize); addErr != nil {
			err = addErr
		}
		signal(p.added)
	}
	return err
}

// stamp moves a time to a millisecond of its own. Pyroscope takes profiles of one series
// and one millisecond for replicas, and counts only one of them.
func (p *Pusher) stamp(t time.Time) time.Time {
	for slices.Contains(p.stamps, t.UnixMilli()) {
		t = t.Add(time.Millisecond)
	}
	const remembered = 1024
	p.stamps = append(p.stamps[max(len(p.stamps)-remembered, 0):], t.UnixMilli())
	return t
}

func (p *Pusher) run(ctx context.Context) {
	defer close(p.done)
	wait, failures, draining := firstWait, 0, false
	for {
		f, idle := p.sendFirst(ctx, failures)
		var again <-chan time.Time
		added := p.added
		switch {
		case ctx.Err() != nil || draining && (idle || f != nil):
			return
		case f != nil:
			if failures++; failures&(failures-1) == 0 { // less and less often
				p.log.Warn("cannot push: profiles wait in the spool", "tries", failures, "error", f.error)
			}
			// At random, so that a fleet does not come back all at once.
			again, added = time.After(max(wait/2+rand.N(wait/2), f.after)), nil
			wait = min(2*wait, longestWait)
		case !idle:
			if failures > 0 {
				p.log.Info("pushing again")
			}
			wait, failures = firstWait, 0
			continue
		}
		select {
		case <-again:
		case <-added:
		case <-p.changed:
		case <-p.draining:
			draining = true
		}
	}
}

// sendFirst tries the part that is next. It gives a failure only if that is to be tried again.
func (p *Pusher) sendFirst(ctx context.Context, failures int) (f *failure, idle bool) {
	r := p.receiver.Load()
	if r == nil {
		return nil, true
	}
	e, part, err := p.spool.first()
	switch {
	case e == nil:
		return nil, true
	case errors.Is(err, errDamaged) || errors.Is(err, fs.ErrNotExist):
		if p.spool.done(e) {
			p.log.Warn("a spooled profile is dropped", "file", e.name, "error", err)
			p.metrics.Dropped.WithLabelValues("damaged").Inc()
		}
		return nil, false
	case err != nil:
		p.spool.postpone(e)
		return &failure{error: err}, false
	}
	if f = r.send(ctx, part); f == nil {
		p.spool.done(e)
		p.metrics.Pushes.Inc()
		return nil, false
	}
	p.metrics.PushFailures.WithLabelValues(f.reason).Inc()
	switch {
	case f.reason == "refused":
		p.log.Warn("the receiver refused a profile, which is kept in the state folder under refused", "pid", part.PID, "error", f.error)
		p.refused(part)
		p.spool.done(e)
		return nil, false
	case f.reason == "server" && (failures+1)%triesInARow == 0:
		p.spool.postpone(e)
	}
	return f, false
}

// Stop goes on sending until the spool is empty, a push fails or patience is over. The rest stays spooled.
func (p *Pusher) Stop(patience time.Duration) {
	close(p.draining)
	defer time.AfterFunc(patience, p.cancel).Stop()
	<-p.done
	p.cancel()
	if left := p.spool.settle(); left > 0 {
		p.log.Error("profiles are lost, as neither the receiver nor the disk would take them", "count", left)
	}
}

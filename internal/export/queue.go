package export

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/branchd/branchd/internal/export/encoded"
)

const (
	// maxQueued bounds the bytes of the profiles that wait for a slow disk.
	maxQueued = 32 << 20
	// packFrom is the size of the queue from which they wait packed, so that more of them fit.
	packFrom = 4 << 20
)

// A Queue hands profiles to sinks in a goroutine of its own, so that no disk can hold up a recording.
type Queue struct {
	sinks   func() []Sink
	metrics *Metrics
	log     *slog.Logger

	waiting chan queued
	size    atomic.Int64
	done    chan struct{}
	// warned has the time of the last warning of each kind.
	warned map[warning]time.Time
}

// A queued profile has either its Data, or those packed.
type queued struct {
	Profile
	packed []byte
}

func (p queued) size() int64 { return int64(len(p.Data) + len(p.packed)) }

type warning struct {
	sink int
	text string
}

// NewQueue starts a queue. It asks for the sinks anew for each profile, so they may change.
func NewQueue(sinks func() []Sink, m *Metrics, log *slog.Logger) *Queue {
	q := &Queue{sinks: sinks, metrics: m, log: log, waiting: make(chan queued, 4096), done: make(chan struct{}), warned: map[warning]time.Time{}}
	go q.run()
	return q
}

// Add never blocks, and is safe for concurrent use.
func (q *Queue) Add(profile Profile) {
	p := queued{Profile: profile}
	if q.size.Load()+p.size() > packFrom {
		p.Data, p.packed = nil, p.Data.Pack()
	}
	size := p.size()
	if total := q.size.Add(size); total <= maxQueued || total == size {
		select {
		case q.waiting <- p:
			return
		default:
		}
	}
	q.size.Add(-size)
	q.metrics.Dropped.WithLabelValues("backlog").Inc()
	q.log.Warn("a profile is dropped, as the disk does not keep up: lengthen --window", "pid", p.PID)
}

// Close waits until the sinks have all that was added. No Add may follow.
func (q *Queue) Close() {
	close(q.waiting)
	<-q.done
}

func (q *Queue) run() {
	defer close(q.done)
	idle := time.NewTicker(time.Minute)
	defer idle.Stop()
	for {
		q.each("cannot delete old profiles", Sink.Tidy)
		select {
		case <-idle.C:
		case p, open := <-q.waiting:
			if !open {
				return
			}
			q.put(p)
			q.size.Add(-p.size())
		}
	}
}

func (q *Queue) put(p queued) {
	if p.packed != nil {
		var err error
		if p.Data, err = encoded.Unpack(p.packed); err != nil {
			q.log.Warn("a profile is damaged", "error", err)
			q.metrics.Dropped.WithLabelValues("damaged").Inc()
			return
		}
	}
	q.each("cannot keep a profile safely", func(s Sink) error { return s.Put(p.Profile) })
}

// each calls every sink, and logs a failure of each at most once a minute. The metrics count all.
func (q *Queue) each(failure string, call func(Sink) error) {
	for i, sink := range q.sinks() {
		if err, w := call(sink), (warning{i, failure}); err != nil && time.Since(q.warned[w]) > time.Minute {
			q.warned[w] = time.Now()
			q.log.Warn(failure, "error", err)
		}
	}
}

package daemon

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/daemon/metrics"
	"github.com/branchd/branchd/internal/daemon/watch"
	"github.com/branchd/branchd/internal/export/folder"
	"github.com/branchd/branchd/internal/export/pyroscope"
	"github.com/branchd/branchd/internal/export/rewrite"
)

const (
	// maxBacklog bounds the bytes of the profiles that wait for a slow disk.
	maxBacklog = 32 << 20
	// packFrom is the backlog from which they wait packed, so that more of them fit.
	packFrom = 4 << 20
	// pushPatience is how long a daemon that is stopping goes on pushing.
	pushPatience = 5 * time.Second
	// These bound the profiles that the receiver refused.
	refusedSize, refusedAge = 64 << 20, 7 * 24 * time.Hour
)

// An output takes finished windows to the folder and the spool. It has a goroutine of
// its own, so that no disk can hold up a target's session.
type output struct {
	metrics *metrics.Metrics
	log     *slog.Logger
	folder  atomic.Pointer[folder.Folder] // nil if no files are written
	pusher  *pyroscope.Pusher

	queue   chan queued
	backlog atomic.Int64
	done    chan struct{}
	// complained has the time of the last warning of each kind.
	complained map[string]time.Time
}

// A queued profile has either its Data, or those packed.
type queued struct {
	watch.Profile
	packed []byte
}

func (q queued) size() int64 { return int64(len(q.Data) + len(q.packed)) }

func startOutput(s *Settings, m *metrics.Metrics, log *slog.Logger) (o *output, err error) {
	o = &output{metrics: m, log: log, queue: make(chan queued, 4096), done: make(chan struct{}), complained: map[string]time.Time{}}
	var refused *folder.Folder
	o.pusher, err = pyroscope.Start(filepath.Join(s.StateDir, "spool"), m, log, func(part pyroscope.Part) {
		var err error
		if refused == nil {
			refused, err = folder.Open(filepath.Join(s.StateDir, "refused"), s.Host, refusedSize, refusedAge)
		}
		if err == nil {
			err = refused.Write(part.Labels[discover.ServiceLabel], part.PID, part.Start, part.Profile)
			_ = refused.Prune() // it is tried again with the next
		}
		if err != nil {
			log.Warn("cannot keep the refused profile", "error", err)
			m.Dropped.WithLabelValues("disk").Inc()
		}
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the spool: %w: give another folder with --state-dir", err)
	}
	if err := o.configure(s); err != nil {
		o.pusher.Stop(0)
		return nil, err
	}
	go o.run()
	return o, nil
}

func (o *output) configure(s *Settings) (err error) {
	var files *folder.Folder
	if s.OutputDir != "" {
		if files, err = folder.Open(s.OutputDir, s.Host, s.OutputSize, s.OutputAge); err != nil {
			return fmt.Errorf("%w: give another folder with --output-dir", err)
		}
	}
	o.folder.Store(files)
	o.pusher.SendTo(s.receiver)
	return nil
}

// add never blocks.
func (o *output) add(profile watch.Profile) {
	p := queued{Profile: profile}
	if o.backlog.Load()+p.size() > packFrom {
		p.Data, p.packed = nil, p.Data.Pack()
	}
	size := p.size()
	if waiting := o.backlog.Add(size); waiting <= maxBacklog || waiting == size {
		select {
		case o.queue <- p:
			return
		default:
		}
	}
	o.backlog.Add(-size)
	o.metrics.Dropped.WithLabelValues("backlog").Inc()
	o.log.Warn("a profile is dropped, as the disk does not keep up: lengthen --window", "pid", p.PID)
}

func (o *output) run() {
	defer close(o.done)
	idle := time.NewTicker(time.Minute)
	defer idle.Stop()
	for {
		if files := o.folder.Load(); files != nil {
			o.complain("cannot delete old profiles", files.Prune())
		}
		select {
		case <-idle.C:
		case p, open := <-o.queue:
			if !open {
				return
			}
			o.store(p)
			o.backlog.Add(-p.size())
		}
	}
}

func (o *output) store(p queued) {
	if p.packed != nil {
		var err error
		if p.Data, err = rewrite.Unpack(p.packed); err != nil {
			o.complain("a profile is damaged", err)
			o.metrics.Dropped.WithLabelValues("damaged").Inc()
			return
		}
	}
	o.complain("cannot spool a profile safely", o.pusher.Add(p.PID, p.Start, p.Labels, p.Data))
	files := o.folder.Load()
	if files == nil {
		return
	}
	if err := files.Write(p.Labels[discover.ServiceLabel], p.PID, p.Start, p.Data.WithLabels(p.Labels).Pack()); err != nil {
		o.complain("profiles are dropped, as they cannot be written", err)
		o.metrics.WriteFailures.Inc()
		o.metrics.Dropped.WithLabelValues("disk").Inc()
		return
	}
	o.metrics.FilesWritten.Inc()
}

// complain logs an error, unless it is nil, at most once a minute. The metrics count each.
func (o *output) complain(what string, err error) {
	if err != nil && time.Since(o.complained[what]) > time.Minute {
		o.complained[what] = time.Now()
		o.log.Warn(what, "error", err)
	}
}

// stop is called once nothing more will be added.
func (o *output) stop() {
	close(o.queue)
	<-o.done
	o.pusher.Stop(pushPatience)
}

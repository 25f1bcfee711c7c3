package daemon

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/branchd/branchd/internal/daemon/metrics"
	"github.com/branchd/branchd/internal/export"
	"github.com/branchd/branchd/internal/export/folder"
	"github.com/branchd/branchd/internal/export/spool"
)

const (
	// pushPatience is how long a daemon that is stopping goes on pushing.
	pushPatience = 5 * time.Second
	// These bound the profiles that the receiver refused.
	refusedSize, refusedAge = 64 << 20, 7 * 24 * time.Hour
)

// An output takes finished windows to the sinks that the settings name.
type output struct {
	*export.Queue
	metrics *export.Metrics
	// Each receiver has a spool of its own, so that neither holds up the other.
	pyroscope, otlp *spool.Spool
	sinks           atomic.Pointer[[]export.Sink]
}

func startOutput(s *Settings, m *metrics.Metrics, log *slog.Logger) (o *output, err error) {
	o = &output{metrics: &m.Metrics}
	if o.pyroscope, err = openSpool(s.StateDir, s.Host, o.metrics, log); err != nil {
		return nil, err
	}
	if o.otlp, err = openSpool(filepath.Join(s.StateDir, "otlp"), s.Host, &m.OTLP, log.With("protocol", "OTLP")); err != nil {
		o.pyroscope.Close(0)
		return nil, err
	}
	if err := o.configure(s); err != nil {
		o.closeSpools(0)
		return nil, err
	}
	o.Queue = export.NewQueue(func() []export.Sink { return *o.sinks.Load() }, o.metrics, log)
	return o, nil
}

func openSpool(dir, host string, m *export.Metrics, log *slog.Logger) (*spool.Spool, error) {
	refused := folder.New(filepath.Join(dir, "refused"), host, refusedSize, refusedAge, m)
	s, err := spool.Open(filepath.Join(dir, "spool"), m, log, func(part spool.Part) error {
		err := refused.Write(part.Labels[export.ServiceLabel], part.PID, part.Start, part.Profile)
		_ = refused.Tidy() // it is tried again with the next
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the spool: %w: give another folder with --state-dir", err)
	}
	return s, nil
}

func (o *output) configure(s *Settings) error {
	sinks := []export.Sink{o.pyroscope, o.otlp}
	if s.OutputDir != "" {
		files := folder.New(s.OutputDir, s.Host, s.OutputSize, s.OutputAge, o.metrics)
		if err := files.Check(); err != nil {
			return fmt.Errorf("%w: give another folder with --output-dir", err)
		}
		sinks = append(sinks, files)
	}
	o.sinks.Store(&sinks)
	o.pyroscope.SendTo(s.pyroscope, s.Push.SpoolSize)
	o.otlp.SendTo(s.otlp, s.Push.SpoolSize)
	return nil
}

// stop is called once nothing more will be added.
func (o *output) stop() {
	o.Close()
	o.closeSpools(pushPatience)
}

func (o *output) closeSpools(patience time.Duration) {
	var both sync.WaitGroup
	both.Go(func() { o.pyroscope.Close(patience) })
	o.otlp.Close(patience)
	both.Wait()
}

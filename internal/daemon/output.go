package daemon

import (
	"crypto/x509"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/branchd/branchd/internal/daemon/config"
	"github.com/branchd/branchd/internal/daemon/metrics"
	"github.com/branchd/branchd/internal/export"
	"github.com/branchd/branchd/internal/export/folder"
	"github.com/branchd/branchd/internal/export/pyroscope"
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
	spool   *spool.Spool
	sinks   atomic.Pointer[[]export.Sink]
}

func newReceiver(c config.Push) (spool.Receiver, error) {
	o := pyroscope.Options{URL: *c.URL, Tenant: c.Tenant, User: c.User, Token: c.Token, Timeout: c.Timeout}
	if c.CAFile != "" {
		pem, err := config.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--push-ca: %w", err)
		}
		if o.Roots = x509.NewCertPool(); !o.Roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--push-ca: %s holds no certificate in PEM form", c.CAFile)
		}
	}
	return pyroscope.New(o), nil
}

func startOutput(s *Settings, m *metrics.Metrics, log *slog.Logger) (o *output, err error) {
	o = &output{metrics: &m.Metrics}
	refused := folder.New(filepath.Join(s.StateDir, "refused"), s.Host, refusedSize, refusedAge, o.metrics)
	o.spool, err = spool.Open(filepath.Join(s.StateDir, "spool"), o.metrics, log, func(part spool.Part) error {
		err := refused.Write(part.Labels[export.ServiceLabel], part.PID, part.Start, part.Profile)
		_ = refused.Tidy() // it is tried again with the next
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the spool: %w: give another folder with --state-dir", err)
	}
	if err := o.configure(s); err != nil {
		o.spool.Close(0)
		return nil, err
	}
	o.Queue = export.NewQueue(func() []export.Sink { return *o.sinks.Load() }, o.metrics, log)
	return o, nil
}

func (o *output) configure(s *Settings) error {
	sinks := []export.Sink{o.spool}
	if s.OutputDir != "" {
		files := folder.New(s.OutputDir, s.Host, s.OutputSize, s.OutputAge, o.metrics)
		if err := files.Check(); err != nil {
			return fmt.Errorf("%w: give another folder with --output-dir", err)
		}
		sinks = append(sinks, files)
	}
	o.sinks.Store(&sinks)
	o.spool.SendTo(s.receiver, s.Push.SpoolSize)
	return nil
}

// stop is called once nothing more will be added.
func (o *output) stop() {
	o.Close()
	o.spool.Close(pushPatience)
}

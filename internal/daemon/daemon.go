// Package daemon is `branchd serve`. It only joins the packages below it:
//
//	config ──► discover ──► watch ──┬──► folder, push
//	                                └──► api
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/daemon/api"
	"github.com/branchd/branchd/internal/daemon/config"
	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/daemon/metrics"
	"github.com/branchd/branchd/internal/daemon/watch"
	"github.com/branchd/branchd/internal/export/otlp"
	"github.com/branchd/branchd/internal/export/post"
	"github.com/branchd/branchd/internal/export/spool"
	"github.com/branchd/branchd/internal/record"
)

// Settings are a configuration, and what the files that it names hold.
type Settings struct {
	*config.Config
	api *api.Settings
	// Each of these is nil if there is none.
	pyroscope, otlp spool.Receiver
}

// Load reads and checks the settings, and changes nothing.
func Load(flags config.Flags) (*Settings, error) {
	c, err := config.Load(flags, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	s := &Settings{Config: c}
	if s.api, err = api.NewSettings(c); err == nil && c.Push.URL != nil {
		s.pyroscope, err = newPyroscope(c.Push)
	}
	if err == nil && c.OTLP.URL != nil {
		s.otlp, err = newOTLP(c.OTLP)
	}
	return s, err
}

type daemon struct {
	settings *Settings
	log      *slog.Logger
	metrics  *metrics.Metrics
	scanner  discover.Scanner
	fleet    *watch.Fleet
	output   *output
	server   *api.Server
	// warned has the selectors that were logged as selecting nothing, since the settings were read.
	warned map[string]bool
}

// Run serves until ctx is done, and then restores every target and flushes every window.
// At each signal on hangups it calls load for new settings.
func Run(ctx context.Context, settings *Settings, hangups <-chan os.Signal, load func() (*Settings, error), log *slog.Logger) error {
	go tuneCollector(ctx)
	d := &daemon{settings: settings, log: log, metrics: metrics.New()}
	lock, err := lockState(settings.StateDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	// First, so that targets are restored even if the rest cannot start.
	journal, err := d.recover()
	if err != nil {
		return fmt.Errorf("%w: give another folder with --state-dir", err)
	}
	if d.server, err = api.Listen(settings.api, log); err != nil {
		return err
	}
	if d.output, err = startOutput(settings, d.metrics, log); err != nil {
		d.server.Close()
		return err
	}
	d.fleet = watch.NewFleet(settings.Config, record.Options{}, journal, d.metrics, log, d.output.Add)
	d.aim()
	d.scan()
	d.server.Serve(d.fleet, d.metrics)

	for ctx.Err() == nil {
		var next <-chan time.Time
		if len(d.settings.Rules) > 0 {
			next = time.After(d.settings.ScanInterval)
		}
		select {
		case <-ctx.Done():
			continue
		case <-next:
		case <-hangups:
			if err := d.reload(load); err != nil {
				log.Error("the settings stay as they were", "error", err)
				d.metrics.ReloadFailures.Inc()
			}
		}
		d.scan()
	}
	log.Info("stopping")
	d.fleet.Stop()
	d.server.Close()
	d.output.stop()
	return nil
}

// lockState keeps a second daemon from the spool and the journal, for as long as the file is open.
func lockState(dir string) (*os.File, error) {
	// Others may pass through, as the socket may be there.
	err := os.MkdirAll(dir, 0o711)
	var lock *os.File
	if err == nil {
		lock, err = os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep the daemon's state: %w: give another folder with --state-dir", err)
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		lock.Close()
		return nil, fmt.Errorf("another `branchd serve` uses %s: stop it, or give this one its own --state-dir and --socket", dir)
	}
	return lock, nil
}

func (d *daemon) recover() (*watch.Journal, error) {
	journal, err := watch.OpenJournal(filepath.Join(d.settings.StateDir, "switched"))
	if err != nil {
		return nil, err
	}
	return journal, journal.Recover(func(pid int, err error) {
		if err != nil {
			d.log.Warn("cannot switch off the counters that a killed daemon left on: run `branchd counters off PID`", "pid", pid, "error", err)
			return
		}
		d.log.Info("switched off the counters that a killed daemon left on", "pid", pid)
		d.metrics.Recovered.Inc()
	})
}

// aim gives the scanner its rules, and says what will happen.
func (d *daemon) aim() {
	s := d.settings
	d.warned = map[string]bool{}
	for _, warning := range s.Warnings {
		d.log.Warn(warning)
	}
	for _, warning := range d.scanner.Configure(s.Config) {
		d.log.Warn("a pid selects nothing", "error", warning)
	}
	if len(s.Rules) == 0 {
		d.log.Info("nothing is selected, so nothing is profiled until asked: see --pid, --exe, --cgroup and --prepared")
		return
	}
	if s.OutputDir != "" {
		d.log.Info("writing profiles", "folder", s.OutputDir, "window", s.Window)
	}
	if s.pyroscope != nil {
		d.log.Info("pushing profiles", "url", post.Shown(*s.Push.URL), "window", s.Window)
	}
	if s.otlp != nil {
		d.log.Info("pushing profiles", "protocol", "OTLP "+otlp.Version, "url", post.Shown(*s.OTLP.URL), "window", s.Window)
	}
}

func (d *daemon) scan() {
	selected, err := d.scanner.Scan()
	if err != nil {
		d.log.Warn("the targets stay as they were", "error", err)
		return
	}
	d.warnOfUnmatched()
	for _, pid := range d.fleet.Select(selected) {
		d.scanner.Forget(pid)
	}
}

// warnOfUnmatched logs a selector only once, as the process that it waits for may come and go.
func (d *daemon) warnOfUnmatched() {
	unmatched := d.scanner.Unmatched()
	d.metrics.UnmatchedSelectors.Set(float64(len(unmatched)))
	for _, selector := range unmatched {
		if d.warned[selector] {
			continue
		}
		d.warned[selector] = true
		remedy := "check it, unless its process is yet to start"
		if strings.HasPrefix(selector, "cgroup ") && discover.CgroupsAreCutShort() {
			remedy = "the host's cgroup paths cannot be seen from this cgroup namespace: use the host's pid namespace with CAP_SYS_PTRACE, or its cgroup namespace"
		}
		d.log.Warn("a selector selects nothing", "selector", selector, "remedy", remedy)
	}
}

// reload applies all of the new settings, or none.
func (d *daemon) reload(load func() (*Settings, error)) error {
	s, err := load()
	if err != nil {
		return err
	}
	old := d.settings
	fixed := func(name string, changed bool) error {
		if changed {
			return fmt.Errorf("a change of %s needs a restart", name)
		}
		return nil
	}
	if err := cmp.Or(
		fixed("state-dir", s.StateDir != old.StateDir), fixed("socket", s.Socket != old.Socket),
		fixed("listen", s.Listen != old.Listen), fixed("whether TLS is used", (s.TLSCert == "") != (old.TLSCert == "")),
	); err != nil {
		return err
	}
	if err := d.output.configure(s); err != nil {
		return err
	}
	d.settings = s
	d.server.Configure(s.api)
	d.fleet.Configure(s.Config)
	d.aim()
	d.log.Info("reloaded the settings")
	return nil
}

package record

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/golang"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/merge"
)

// RunOptions shape the recording of a command.
type RunOptions struct {
	Frequency int
	Chosen    pattern.Set
	Go        golang.Options
	// All adds zeros for chosen code that was never built or loaded.
	All bool
	// NoHardware opens no hardware event.
	NoHardware bool
}

// Run records a command and its children, from first instruction to exit. It passes
// signals on to the command, and leaves its end in cmd.ProcessState.
func Run(cmd *exec.Cmd, o RunOptions) (*branch.Profile, error) {
	var total merge.Total
	runs, err := engines(o.Go).Watch(cmd, engine.Options{Chosen: o.Chosen}, total.Add)
	if err != nil {
		return nil, err
	}

	signals := catchSignals()
	defer signal.Stop(signals)
	start := time.Now()
	recorder, err := stacks.Launch(cmd, stacks.Options{Started: runs.Started, Generates: runs.Generates, Frequency: o.Frequency, NoHardware: o.NoHardware, Hooks: Hooks()})
	if err != nil {
		runs.Finish(false)
		return nil, CannotStart(cmd.Args[0], err)
	}
	waitErr := waitPassingSignals(cmd, signals)
	duration := time.Since(start)
	samples := recorder.Finish()
	runs.Finish(o.All)
	if cmd.ProcessState == nil {
		return nil, waitErr
	}
	counts := total.Counts()
	runs.Complete(&counts)
	profile := merge.Join(samples, []branch.Counts{counts})
	profile.Start, profile.Duration, profile.Whole = start, duration, true
	profile.Target = cmd.Args[0] // its arguments may be secret
	return profile, nil
}

// CannotStart explains why a command did not start.
func CannotStart(name string, err error) error {
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%q is not on PATH: check the name, or give a path such as ./%[1]s", name)
	}
	var errno syscall.Errno
	if errors.As(err, &errno) {
		err = errno
	}
	return fmt.Errorf("cannot start %s: %w: check that it exists and is executable", name, err)
}

func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2} {
		// One that is ignored, as under nohup, must stay so for the command to inherit that.
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	return signals
}

func waitPassingSignals(cmd *exec.Cmd, signals <-chan os.Signal) error {
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			return err
		case s := <-signals:
			// A terminal sends these to the command too, and a second Ctrl-C often means "do not clean up".
			if typed := s == syscall.SIGINT || s == syscall.SIGQUIT; !typed || !inForeground() {
				_ = cmd.Process.Signal(s) // it may just have ended
			}
		}
	}
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

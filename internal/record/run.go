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
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/merge"
)

// RunOptions shape the one window of [Run].
type RunOptions struct {
	Options
	Frequency int
	// NoHardware opens no hardware event.
	NoHardware bool
	// GoLabels is as in [Settings].
	GoLabels bool
	// Exact counts the machine code of the command's own program.
	Exact bool
	// All adds zeros for chosen code that was never built or loaded.
	All bool
}

// Run records a command and its children, from first instruction to exit. It passes
// signals on to the command, and leaves its end in cmd.ProcessState.
func Run(cmd *exec.Cmd, o RunOptions) (*branch.Profile, error) {
	signals := catchSignals()
	defer signal.Stop(signals)
	r, err := launch(cmd, o)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	err = waitPassingSignals(cmd, signals)
	w := r.Cut(Off)(cmd.ProcessState != nil)
	if cmd.ProcessState == nil {
		return nil, err
	}
	r.command.exact.finish(w.Profile)
	return w.Profile, nil
}

// A command needs no leases: its processes count from their start, and hand their counts over as they end.
type command struct {
	runs  *engine.Runs
	total merge.Total
	all   bool
	// exact is nil unless its machine code is counted.
	exact *exactRun
}

// launch is New and Start for a command. Its recorder takes one cut.
func launch(cmd *exec.Cmd, o RunOptions) (_ *Recorder, err error) {
	c := &command{all: o.All}
	r := &Recorder{options: o.withDefaults(), command: c, target: cmd.Args[0]} // its arguments may be secret
	if c.runs, err = r.options.Engines.Watch(cmd, engine.Options{Chosen: o.Chosen}, c.total.Add); err != nil {
		return nil, err
	}
	sampled := r.stackOptions(Settings{Frequency: o.Frequency, NoHardware: o.NoHardware, GoLabels: o.GoLabels})
	sampled.Started, sampled.Generates = c.runs.Started, c.runs.Generates
	sampled.Hooks.TakeCodeLog = c.runs.TakeCodeLog
	if o.Exact {
		c.exact = newExactRun(cmd, &sampled)
	}
	r.began = time.Now()
	if r.sampling.builder, err = stacks.Launch(cmd, sampled); err != nil {
		c.runs.Finish(false)
		return nil, CannotStart(cmd.Args[0], err)
	}
	if o.Exact {
		c.exact.count(r)
	}
	return r, nil
}

func (c *command) counts(wanted bool) (counts branch.Counts) {
	if c.runs.Finish(wanted && c.all); wanted {
		counts = c.total.Counts()
		c.runs.Complete(&counts)
	}
	return counts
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

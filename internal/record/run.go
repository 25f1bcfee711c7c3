package record

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/golang"
	"github.com/branchd/branchd/engine/js"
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
	var (
		mutex sync.Mutex
		total merge.Total
		lost  bool
		runs  []engine.Run
	)
	collect := func(counts branch.Counts) {
		mutex.Lock()
		defer mutex.Unlock()
		lost = lost || counts.Lost
		total.Add(counts)
	}
	finish := func(all bool) {
		for _, run := range runs {
			run.Finish(all)
		}
	}
	for _, e := range engines(o.Go) {
		run, err := e.Watch(cmd, o.Chosen, collect)
		if err != nil {
			finish(false)
			return nil, err
		}
		runs = append(runs, run)
	}

	signals := catchSignals()
	defer signal.Stop(signals)
	start := time.Now()
	started := func(pid int, path string, program *os.File) {
		for _, run := range runs {
			run.Started(pid, path, program)
		}
	}
	generates := func(pid int) {
		for _, run := range runs {
			run.Generates(pid)
		}
	}
	recorder, err := stacks.Launch(cmd, stacks.Options{Started: started, Generates: generates, Frequency: o.Frequency, NoHardware: o.NoHardware})
	if err != nil {
		finish(false)
		return nil, CannotStart(cmd.Args[0], err)
	}
	waitErr := waitPassingSignals(cmd, signals)
	duration := time.Since(start)
	samples := recorder.Finish()
	finish(o.All)
	if cmd.ProcessState == nil {
		return nil, waitErr
	}
	counts := total.Counts()
	doubt(&counts, lost, runs)
	counts.Files = append(counts.Files, js.AllGaps(counts)...)
	for _, complaint := range unmatched(o.Chosen, cmd, counts) {
		counts.Notes.Add(branch.NothingMatched.Notef("%s", complaint))
	}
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

// doubt makes lower bounds of the counts that a process may be missing from: all of them, if one was lost.
func doubt(counts *branch.Counts, lost bool, runs []engine.Run) {
	for _, run := range runs {
		short, notes := run.Uncounted(counts.Files)
		counts.Notes = append(counts.Notes, notes...)
		for _, file := range short {
			file.MarkPartial()
		}
	}
	for i := 0; lost && i < len(counts.Files); i++ {
		counts.Files[i].MarkPartial()
	}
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

// Package golang is the engine for Go. It compiles counters in through the go
// command's -toolexec, and switches them by patching the live process's code.
package golang

import (
	"fmt"
	"os/exec"
	"sync/atomic"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/golang/internal/build"
	"github.com/branchd/branchd/engine/golang/internal/live"
	"github.com/branchd/branchd/engine/internal/handover"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/process"
)

// Engine returns the engine for Go.
func Engine() engine.Engine { return goEngine{} }

// Command returns the command line that does `go ARGS...` with counters compiled in
// and off. ARGS begins with the verb. The go command will run this same executable
// as `toolexec ...`, which must then call Toolexec.
func Command(chosen pattern.Set, args []string) ([]string, error) {
	return build.GoCommand(chosen, args)
}

// Toolexec runs one of the go command's tools, given the arguments after `toolexec`.
// If the tool fails it has said why, and the error is an *exec.ExitError.
func Toolexec(args []string) error { return build.Toolexec(args, selfCheck) }

type goEngine struct{}

func (goEngine) Open(p *process.Process) (*engine.Counters, error) {
	driver, err := live.Open(p)
	if err != nil {
		return nil, err
	}
	return engine.NewCounters(driver), nil
}

func (goEngine) Watch(cmd *exec.Cmd, chosen pattern.Set, collect func(branch.Counts)) (engine.Run, error) {
	flags, err := build.GoFlags(chosen)
	if err != nil {
		return nil, err
	}
	r := &run{cmd: cmd, chosen: chosen, collect: collect}
	r.collector, err = handover.NewCollector(live.Handover, func(counts branch.Counts) {
		r.heard.Store(true)
		collect(counts)
	})
	if err != nil {
		return nil, err
	}
	cmd.Env = append(cmd.Environ(), flags, r.collector.Environment())
	return r, nil
}

type run struct {
	collector *handover.Collector
	cmd       *exec.Cmd
	chosen    pattern.Set
	collect   func(branch.Counts)
	heard     atomic.Bool // some prepared program ran
}

func (r *run) Finish(all bool) {
	r.collector.Finish()
	if !all {
		return
	}
	zeros, err := build.Zeros(r.chosen, r.cmd, r.heard.Load())
	if err != nil {
		zeros.Notes = append(zeros.Notes, fmt.Sprintf("--all lists no Go code that was never built: %v", err))
	}
	r.collect(zeros)
}

// Package engine is the interface to a process's counters, and holds the rules by
// which attachments share them. Each language has an Engine in a folder below.
//
// It knows nothing of samples, and no language.
package engine

import (
	"errors"
	"os"
	"os/exec"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/process"
)

// ErrNotPrepared reports that a process has none of an engine's counters.
var ErrNotPrepared = errors.New("the process has no counters")

// An Engine counts the decisions of one language. Only branchd's own packages can implement it.
type Engine interface {
	// Open finds the counters of a live process, or gives ErrNotPrepared.
	Open(p *process.Process) (*Counters, error)
	// Watch changes the environment of a command that has not started, so that it
	// and its children count from their first instruction. collect is given each
	// process's counts, from any goroutine.
	Watch(cmd *exec.Cmd, chosen pattern.Set, collect func(branch.Counts)) (Run, error)
}

// A Run is an engine's watch over one command.
type Run interface {
	// Started tells it of a program that a process of the command runs. The file may be nil.
	Started(pid int, path string, program *os.File)
	// Generates tells it that the program last started in a process has made room for generated code.
	Generates(pid int)
	// Finish collects what is left, and releases everything. With all, it adds zeros
	// for chosen code that was never built or loaded.
	Finish(all bool)
	// Uncounted comes last. It returns those of the command's files that also ran in
	// a process which was not counted, and notes that name such processes.
	Uncounted(files []branch.File) (short []*branch.File, notes branch.Notes)
}

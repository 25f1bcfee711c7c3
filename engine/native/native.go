// Package native is the engine for machine code: it counts every conditional jump and every
// function's entries in a process that was built without counters, and then leaves it as it was.
//
//	code      decodes a file, and finds every way into its functions
//	choose    says which files and functions of a process are counted, or refuses it
//	plan      lays out a copy of them that counts
//	check     proves that copy
//	hooks     is what else runs in the process, for signals and new threads
//	image     gives all that its addresses, with a record for undoing it
//	live      puts it in, switches it, reads it, and takes it out
//	describe  turns jumps into files, functions and decisions
package native

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/native/internal/live"
	"github.com/branchd/branchd/internal/process"
)

// Engine returns one that remembers its plans for a while, so that a process's next window is cheap.
func Engine() engine.Engine { return new(nativeEngine) }

type nativeEngine struct {
	// planning lets one process be planned at a time, as that takes much memory.
	planning sync.Mutex

	mutex    sync.Mutex
	prepared []*preparation
	// borrowed is the bytes of other branchds' maps that it holds.
	borrowed atomic.Int64
}

var _ interface {
	engine.CodeCopier
	engine.Preparer
	engine.TextReader
} = (*nativeEngine)(nil)

func (*nativeEngine) Name() string { return "machine code" }

func (*nativeEngine) HowToPrepare() string {
	if runtime.GOARCH != "amd64" {
		return ""
	}
	return "count any native program as it is with --exact"
}

func (e *nativeEngine) Open(p *process.Process, o engine.Options) (engine.Driver, error) {
	var from live.Source
	if o.Exact && runtime.GOARCH != "amd64" { // before anything pauses the process
		return nil, fmt.Errorf("machine code can be counted only on amd64, not %s", runtime.GOARCH)
	} else if o.Exact {
		from = &source{engine: e, process: p, options: o}
	}
	d, err := live.Open(p, from, o.Starting)
	if err != nil {
		return nil, err
	}
	return d, nil
}

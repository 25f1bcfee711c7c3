// Package record records one window: it runs the sampler and the engines side by
// side, and joins what they found. Whatever is missing, it goes on with the rest
// and says so in the profile's notes.
package record

import (
	"errors"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/golang"
	"github.com/branchd/branchd/engine/js"
	"github.com/branchd/branchd/internal/process"
)

// engines has a line for each language.
func engines(forGo golang.Options) []engine.Engine {
	return []engine.Engine{
		forGo.Engine(),
		js.Engine(),
	}
}

// OpenCounters finds a process's counters, or gives engine.ErrNotPrepared.
func OpenCounters(p *process.Process) (*engine.Counters, error) {
	for _, e := range engines(golang.Options{}) {
		if counters, err := e.Open(p); !errors.Is(err, engine.ErrNotPrepared) {
			return counters, err
		}
	}
	return nil, engine.ErrNotPrepared
}

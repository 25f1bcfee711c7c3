// Package record records one window: it runs the sampler and the engines side by
// side, and joins what they found. Whatever is missing, it goes on with the rest
// and says so in the profile's notes.
package record

import (
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/golang"
	"github.com/branchd/branchd/engine/js"
	"github.com/branchd/branchd/internal/process"
)

// engines has a line for each language.
func engines(forGo golang.Options) engine.Set {
	return engine.Set{
		forGo.Engine(),
		js.Engine(),
	}
}

// OpenCounters finds a process's counters, or gives engine.ErrNotPrepared.
func OpenCounters(p *process.Process) (*engine.Counters, error) {
	all, err := engines(golang.Options{}).Open(p, engine.Options{})
	if len(all) == 0 {
		return nil, err
	}
	for _, other := range all[1:] {
		other.Close()
	}
	return all[0], nil
}

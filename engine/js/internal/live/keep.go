package live

import (
	"slices"

	"github.com/branchd/branchd/engine"
)

// Keep returns a copy that outlasts the counts, which use up the reading itself.
// It serves only as a window's first reading, which needs no tables.
func (r *reading) Keep() engine.Reading {
	kept := *r
	kept.units, kept.values = nil, make(map[unitID][]uint64, len(r.values))
	for id, values := range r.values {
		kept.values[id] = slices.Clone(values)
	}
	return &kept
}

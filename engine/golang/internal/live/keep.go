package live

import (
	"slices"

	"github.com/branchd/branchd/engine/internal/driver"
)

// Keep returns a copy that outlasts the counts, which use up the reading itself.
func (r *reading) Keep() driver.Reading {
	kept := *r
	kept.values = slices.Clone(r.values)
	return &kept
}

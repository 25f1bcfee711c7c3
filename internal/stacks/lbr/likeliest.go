package lbr

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
)

// Likeliest follows a function's likeliest jumps, for observations that came from
// elsewhere than records. It starts at the entry, or at the first of the jumps if the
// way from the entry was never seen.
func Likeliest(code symbol.Code, observed []branch.Jump) []branch.JumpStep {
	byAddress := make(map[uint64]*jump, len(observed))
	for _, j := range observed {
		counts := j.Observed.Counts
		byAddress[j.At.Address] = &jump{taken: counts[0], all: counts[0] + counts[1]}
	}
	var f File
	steps := f.follow(code, code.Address, byAddress)
	if len(steps) == 0 && len(observed) > 0 {
		steps = f.follow(code, object.Address(observed[0].At.Address), byAddress)
	}
	return steps
}

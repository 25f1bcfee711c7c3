package golang

import (
	"os"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/leads"
)

// JoinJumps sets the Leads and Implies of jumps that all lie in one program, if that is
// prepared. A jump whose meaning is not certain is left as it is.
func JoinJumps(program *os.File, jumps []branch.Jump) { leads.Join(program, jumps) }

package attach

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
)

func findLeads(*branch.Samples, *process.Process, *engine.Counters) {}

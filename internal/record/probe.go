package record

import (
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/internal/stacks/uprobe"
)

// startProbes returns nil unless probes are asked for.
func startProbes(p *process.Process, o Options) (stacks.Prober, error) {
	if o.Probe == 0 {
		return nil, nil
	}
	session, err := uprobe.Start(p, o.Probe)
	if err != nil {
		return nil, err
	}
	return session, nil
}

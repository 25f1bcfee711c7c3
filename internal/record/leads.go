package record

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/golang"
	"github.com/branchd/branchd/internal/process"
)

// findLeads joins the jumps that probes watched to their decisions. Those of branch
// records are joined already, while their files were open for their symbols.
func findLeads(samples *branch.Samples, p *process.Process, _ *engine.Counters) {
	path, err := p.Readlink("exe")
	if err != nil {
		return // it has exited, and its jumps stay jumps
	}
	var indexes []int
	var probed []branch.Jump
	for i, j := range samples.Branches.Jumps {
		if m := j.At.Location.Mapping; j.Observed.Evidence == branch.Probe && m != nil && slices.Contains([]string{m.File, m.File + " (deleted)"}, path) {
			indexes, probed = append(indexes, i), append(probed, j)
		}
	}
	program, err := p.OpenFile("exe", unix.O_RDONLY)
	if err != nil {
		return
	}
	defer program.Close()
	golang.JoinJumps(program, probed)
	for n, i := range indexes {
		samples.Branches.Jumps[i] = probed[n]
	}
}

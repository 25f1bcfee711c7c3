package attach

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/cpuprofile"
	"github.com/branchd/branchd/internal/process"
)

type probes struct{}

// startProbes is given a nil recorder if nothing can be sampled.
func startProbes(*process.Process, *cpuprofile.Recorder, Options) *probes { return nil }

func (*probes) halt() {}

func (*probes) addTo(*branch.Samples) {}

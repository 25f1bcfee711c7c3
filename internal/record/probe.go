package record

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/internal/stacks/uprobe"
)

// probes is a window's probing, or the reason why there is none. It is nil unless asked for.
type probes struct {
	session *uprobe.Session
	whyNot  string
}

// startProbes is given a nil recorder if nothing can be sampled.
func startProbes(p *process.Process, recorder *stacks.Recorder, o Options) *probes {
	if o.Probe == 0 {
		return nil
	}
	if recorder == nil {
		return &probes{whyNot: "they need CPU samples to find the hot jumps"}
	}
	session, err := uprobe.Start(p, o.Probe)
	if err != nil {
		return &probes{whyNot: err.Error()}
	}
	if err := recorder.Watch(stacks.Options{Frequency: o.Frequency, NoHardware: o.NoHardware}, session.See); err != nil {
		session.Finish(&branch.Samples{})
		return &probes{whyNot: "sampling ended early: " + err.Error()}
	}
	return &probes{session: session}
}

func (p *probes) halt() {
	if p != nil && p.session != nil {
		p.session.Halt()
	}
}

func (p *probes) addTo(samples *branch.Samples) {
	switch {
	case p == nil:
	case p.session == nil:
		samples.Notes = append(samples.Notes, branch.NoProbes.Notef("no probes: %v", p.whyNot))
	default:
		p.session.Finish(samples)
	}
}

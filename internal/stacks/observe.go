package stacks

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/sampler"
)

// A Sample is the sampler's, with the mapping that it fell in.
type Sample struct {
	sampler.Sample
	// Leaf is nil if the interrupted address is in no mapping, or is not known.
	Leaf *Mapping
}

// A Prober observes jumps by other means than branch records, guided by the samples.
type Prober interface {
	// See is as Options.Observe.
	See(*Sample) (keep bool)
	// Halt is quick, and may be called again.
	Halt()
	// Finish halts, and adds jumps and notes to a window whose places have no frames yet.
	// It is called once. Until it returns, the files of the samples' mappings stay open.
	Finish(to *branch.Samples)
}

// observe shows a sample to those who asked, and reports whether it is to be counted.
func (t *tracker) observe(s *space, sample sampler.Sample) (_ sampler.Sample, keep bool) {
	if t.observer == nil && t.prober == nil {
		return sample, true
	}
	seen := &Sample{Sample: sample}
	if len(sample.Stack) > 0 {
		seen.Leaf = s.find(sample.Stack[0])
	}
	keep = (t.observer == nil || t.observer(seen)) && (t.prober == nil || t.prober.See(seen))
	return seen.Sample, keep
}

func (t *tracker) finishProbes(to *branch.Samples) {
	if t.prober != nil {
		t.prober.Finish(to)
		t.prober = nil
	}
}

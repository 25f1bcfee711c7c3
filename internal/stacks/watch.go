package stacks

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// A Leaf is where one sample fell.
type Leaf struct {
	// Time is CLOCK_MONOTONIC, in nanoseconds.
	Time    uint64
	Address process.Address
	// Mapping is zero for an address in none.
	Mapping process.Mapping
	// Recorded says that the sample holds hardware branch records, and so nothing else is set.
	Recorded bool
}

// Watch shows see each sample of an attached recording, about 100 ms after it was taken,
// and leaves out those for which it returns false. see must be quick.
//
// A sampler keeps its handler for life, so this starts a new one. Call it once, straight
// after Attach, and before any other goroutine has the Recorder.
func (r *Recorder) Watch(o Options, see func(Leaf) (keep bool)) error {
	r.sampler.Finish()
	s, err := sampler.Attach(r.tracker.attached, o.frequency(), watcher{r.tracker, see}, o.events()...)
	if err == nil {
		r.sampler = s
	}
	return err
}

type watcher struct {
	*tracker
	see func(Leaf) bool
}

func (w watcher) Sample(sample sampler.Sample) {
	if len(sample.Branches) > 0 {
		w.see(Leaf{Recorded: true})
	}
	if sample.Trigger == sampler.ByTime && len(sample.Stack) > 0 {
		leaf := Leaf{Time: sample.Time, Address: sample.Stack[0]}
		if m := w.space(sample.PID).find(leaf.Address); m != nil {
			leaf.Mapping = m.Mapping
		}
		if !w.see(leaf) {
			return
		}
	}
	w.tracker.Sample(sample)
}

// Shown gives the frames of an instruction as a profile has them.
func Shown(frames []symbol.Frame) []branch.Frame { return (&place{frames: frames}).bare().Frames }

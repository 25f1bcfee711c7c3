package live

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/native/internal/image"
	"github.com/branchd/branchd/internal/process"
)

// forks are the processes that have inherited an image. They count into a slab that nobody reads.
type forks struct {
	looked time.Time
	notes  branch.Notes
}

// restore takes the image out of them all. They may have lost their parent, so it looks at
// every process that is younger than the image. Between bursts it does so only now and then.
func (f *forks) restore(in *installed, last bool) {
	const rest, mostRounds = 2 * time.Second, 16
	if in == nil || !last && time.Since(f.looked) < rest {
		return
	}
	done := map[int]bool{}
	// One may fork again before it is restored.
	for round, found := 0, true; found && round < mostRounds; round++ {
		found = false
		for _, pid := range process.StartedSince(in.header.Since) {
			if done[pid] {
				continue
			}
			had, err := restoreFork(pid, in)
			if done[pid], found = true, found || had; had && err != nil && !errors.Is(err, process.ErrExited) {
				f.notes.Add(branch.CountersLeftOn.Notef("counters may still be on in the forked process %d (%v)", pid, err).Fix(fmt.Sprintf("run `branchd counters off %d`", pid)))
			}
		}
	}
	f.looked = time.Now()
}

func restoreFork(pid int, in *installed) (had bool, err error) {
	p, err := process.Open(pid)
	if err != nil {
		return false, err
	}
	defer p.Close()
	regions, err := p.Regions()
	// One with the anchor is the target, or shares its memory until it execs.
	if slices.ContainsFunc(regions, isAnchor) || !slices.ContainsFunc(regions, func(r process.Region) bool { return r.Start == in.Control.Start && r.Executable() }) {
		return false, err
	}
	t := &target{process: p}
	defer t.close()
	if err := t.open(regions); err != nil {
		return true, err
	}
	if h, _ := image.ReadHeader(t.memory, in.Control.Start); h != nil && h.Nonce == in.header.Nonce { // or it is read anew
		t.control = in.Control.Start
		t.adopt(in.Record, h, nil)
	}
	return true, t.undo()
}

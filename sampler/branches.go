package sampler

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/branch"
)

// A branchStream carries the samples of a branchEvent, by the same kind of transport as those
// of CPU time but in rings of its own. Whatever fails here costs only branches.
type branchStream struct {
	event *branchEvent // nil if there is none
	// collector carries the samples if eBPF is in use, and else the rings do.
	collector *bpf.Collector
	transport

	opened, missed int // threads
	whyMissed      error
}

// prepareBranches opens the transport.
func (s *Sampler) prepareBranches() {
	b := &s.branches
	if b.event == nil {
		return
	}
	b.trigger = b.event.trigger
	var err error
	if s.inbox != nil && s.threads != nil {
		backlog := len(s.cpus.list) * int(time.Second/s.clock.interval+1)
		// A tight loop is sampled ten times as often. Where sampling lasts, losing some of
		// that on a machine that is full of such loops is better than paying for it.
		if !s.Continuous {
			backlog *= 10
		}
		b.collector, err = bpf.LoadCollector(backlog)
	} else {
		b.rings, err = s.newRings(ringKind{pages: branchPages, samples: true})
	}
	if err != nil {
		s.notes.Add(branch.RecordsMissing.Notef("%s was not used: %v", b.event.name, err))
		b.event = nil
	}
}

// openBranchesOn opens the event for branches on threads, and on those that they start.
func (s *Sampler) openBranchesOn(threads []int) {
	b := &s.branches
	if b.event == nil {
		return
	}
	for _, thread := range threads {
		first := len(s.events)
		switch err := s.openBranches(thread); {
		case err == nil:
			b.opened++
			for i := range s.events[first:] {
				s.events[first+i].purpose = forBranches
			}
		case errors.Is(err, unix.ESRCH): // it has exited
			s.closeEvents(first)
		default:
			s.closeEvents(first)
			b.missed, b.whyMissed = b.missed+1, explainOpen(err)
		}
	}
}

func (s *Sampler) openBranches(thread int) error {
	if s.threads == nil {
		return s.openBranchesForRings(thread, unix.PerfBitEnableOnExec)
	}
	first := len(s.events)
	if first > s.threads.maxEvents*3/4 { // the rest is for the clock, on threads yet to be found
		return unix.EMFILE
	}
	open := s.openBranchesForRings
	if s.branches.collector != nil {
		open = s.openBranchesForBPF
	}
	if err := open(thread, s.inheritBits()); err != nil {
		return err
	}
	return s.enableFrom(first)
}

// openBranchesForBPF opens an event for each kind of core. It counts while the thread is on one.
func (s *Sampler) openBranchesForBPF(thread int, bits uint64) error {
	b := &s.branches
	for _, code := range b.event.codes {
		attr := b.event.attr(code)
		attr.Bits |= bits
		fd, err := s.open(attr, thread, anyCPU)
		if err == nil {
			err = b.collector.Attach(fd, s.threads.rounds)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// openBranchesForRings opens on each CPU the event of its kind of core. The kernel answers
// ENOENT for the other kinds' events, and for all of them where it has none.
func (s *Sampler) openBranchesForRings(thread int, bits uint64) (err error) {
	b, first := &s.branches, len(s.events)
	for _, r := range b.rings {
		for _, code := range b.event.codes {
			attr := b.event.attr(code)
			attr.Bits |= bits
			if err = s.openForRound(r, attr, thread); err == nil {
				break
			} else if !errors.Is(err, unix.ENOENT) {
				return err
			}
		}
	}
	if len(s.events) > first {
		return nil
	}
	return err
}

// summarize names the event if it was used, and says what it missed in a window.
func (b *branchStream) summarize(window totals) (source string, notes branch.Notes) {
	if b.event == nil {
		return "", nil
	}
	if window.lostBranches > 0 {
		notes = append(notes, branch.RecordsMissing.Notef("%d samples of %s were lost, and no CPU time with them", window.lostBranches, b.event.name).Fix("use a lower frequency"))
	}
	switch unsampled := window.reported.Total - window.branchTime; {
	case b.missed > 0:
		notes = append(notes, branch.RecordsMissing.Notef("%s was not used on %d threads: %v", b.event.name, b.missed, b.whyMissed))
	case b.opened > 0 && unsampled > max(noticeable, window.reported.Total/5):
		notes = append(notes, branch.RecordsMissing.Notef("%s missed %s: other programs held the hardware counters, or some cores lack the event",
			b.event.name, describeShare(unsampled, window.reported.Total)))
	}
	if b.opened == 0 {
		return "", notes
	}
	return b.event.name, notes
}

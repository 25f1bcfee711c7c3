package sampler

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/internal/process"
)

// A branchStream carries the samples of a rung, by the same kind of transport as those
// of CPU time but in rings of its own. Whatever fails here costs only branches.
type branchStream struct {
	rung      *rung // nil if there is none
	collector *bpf.Collector
	rings     []*ring

	covered, missed int // threads
	whyMissed       error
	// lost counts samples, of which noted have been in an earlier window's note.
	lost, noted uint64
}

func (b *branchStream) close() {
	for _, r := range b.rings {
		r.close()
	}
	if b.collector != nil {
		b.collector.Close()
	}
}

// prepareBranches opens the transport, with room for about backlog samples of the clock.
func (s *Sampler) prepareBranches(backlog int) {
	b := &s.branches
	var err error
	switch {
	case b.rung == nil:
	case s.collector != nil:
		const burst = 10 // how much more often a tight loop is sampled
		b.collector, err = loadCollector(bpf.LoadBranches, s.threads.target, burst*backlog)
	default:
		b.rings, err = s.newRings(ringKind{pages: branchPages})
	}
	if err != nil {
		s.notes = append(s.notes, fmt.Sprintf("%s was not used: %v", b.rung.name, err))
		b.rung = nil
	}
}

// coverBranches opens the rung's events on threads, and on those that they start.
func (s *Sampler) coverBranches(threads []int) {
	b := &s.branches
	if b.rung == nil {
		return
	}
	for _, thread := range threads {
		first := len(s.events)
		switch err := s.openBranches(thread); {
		case err == nil:
			b.covered++
			for i := range s.events[first:] {
				s.events[first+i].samples = false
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
	b, first := &s.branches, len(s.events)
	attr := b.rung.attr()
	if s.threads == nil {
		attr.Bits |= unix.PerfBitEnableOnExec
		for _, r := range b.rings {
			if _, err := s.openInto(r, attr, thread); err != nil {
				return err
			}
		}
		return nil
	}
	if first > s.threads.budget*3/4 { // the rest is for the clock, on threads yet to be found
		return unix.EMFILE
	}
	attr.Bits |= s.clock.threadBits()
	err := s.openIntoEach(b.rings, attr, thread)
	if b.collector != nil {
		var fd int
		if fd, err = s.open(attr, thread, anyCPU); err == nil {
			err = b.collector.Attach(fd, s.threads.rounds)
		}
	}
	if err != nil {
		return err
	}
	return s.enableFrom(first)
}

func (s *Sampler) readBranches() {
	b := &s.branches
	for _, r := range b.rings {
		r.drain(func(kind uint32, _ uint16, body []byte) { s.decodeBranches(r, kind, body) })
	}
	if b.collector == nil {
		return
	}
	s.noteFailure(b.collector.Drain(func(r bpf.Record) {
		if s.threads.admit(seat{thread: r.Thread, cpu: anyCPU, branches: true}, r.Tag) {
			s.enqueueSample(r.Time, Sample{
				PID: s.threads.target.PID(), Trigger: b.rung.trigger, Stack: addresses(r.Stack), Branches: recordsOf(r.Branches),
			})
		}
	}))
}

func (s *Sampler) decodeBranches(r *ring, kind uint32, body fields) {
	switch kind {
	case unix.PERF_RECORD_LOST:
		body.u64() // id
		s.branches.lost += body.u64()
	case unix.PERF_RECORD_SAMPLE:
		sample, thread, id := s.branches.rung.decode(body)
		if s.threads == nil || s.wants(sample.PID) && s.threads.admit(seat{thread: thread, cpu: r.cpu, branches: true}, s.threads.roundOf[id]) {
			s.enqueueSample(sample.Time, sample)
		}
	}
}

// decode reads the body of a PERF_RECORD_SAMPLE.
func (r rung) decode(body fields) (sample Sample, thread int, id uint64) {
	sample = Sample{Trigger: r.trigger, Stack: body.addresses(1), PID: int(body.u32())}
	thread, sample.Time, id = int(body.u32()), body.u64(), body.u64()
	if r.branchTypes != 0 {
		body.u64() // the number of entries, which are all that is left
		sample.Branches = recordsOf(bpf.ParseBranches(body))
	}
	return sample, thread, id
}

func recordsOf(branches []bpf.Branch) []BranchRecord {
	records := make([]BranchRecord, len(branches))
	for i, b := range branches {
		records[i] = BranchRecord{process.Address(b.From), process.Address(b.To), b.Predicted, b.Mispredicted}
	}
	return records
}

// summarizeBranches adds its notes, and names the rung if it was used.
func (s *Sampler) summarizeBranches() string {
	b := &s.branches
	if b.rung == nil {
		return ""
	}
	if b.collector != nil {
		var err error
		b.lost, err = b.collector.Lost()
		s.noteFailure(err)
	}
	if b.lost > b.noted {
		s.notes = append(s.notes, fmt.Sprintf("%d samples of %s were lost, and no CPU time with them: use a lower frequency", b.lost-b.noted, b.rung.name))
		b.noted = b.lost
	}
	if b.missed > 0 {
		s.notes = append(s.notes, fmt.Sprintf("%s was not used on %d threads: %v", b.rung.name, b.missed, b.whyMissed))
	}
	if b.covered == 0 {
		return ""
	}
	return b.rung.name
}

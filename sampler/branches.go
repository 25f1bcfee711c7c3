package sampler

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/branch"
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
	lost            uint64 // samples, as the present rings tell
}

func (b *branchStream) close() {
	for _, r := range b.rings {
		r.close()
	}
	if b.collector != nil {
		b.collector.Close()
	}
	*b = branchStream{rung: b.rung}
}

// prepareBranches opens the transport, with room for about backlog samples of the clock.
func (s *Sampler) prepareBranches(backlog int) {
	b := &s.branches
	var err error
	switch {
	case b.rung == nil:
	case s.collector != nil:
		// A tight loop is sampled ten times as often. Where sampling lasts, losing some of
		// that on a machine that is full of such loops is better than paying for it.
		if !s.lasting {
			backlog *= 10
		}
		b.collector, err = loadCollector(bpf.LoadBranches, s.threads.target, backlog)
	default:
		b.rings, err = s.newRings(ringKind{pages: branchPages})
	}
	if err != nil {
		s.notes.Add(branch.RecordsMissing.Notef("%s was not used: %v", b.rung.name, err))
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
	if first > s.threads.budget*3/4 { // the rest is for the clock, on threads yet to be found
		return unix.EMFILE
	}
	open := s.openBranchesForRings
	if s.branches.collector != nil {
		open = s.openBranchesForBPF
	}
	if err := open(thread, s.clock.threadBits()); err != nil {
		return err
	}
	return s.enableFrom(first)
}

// openBranchesForBPF opens an event for each kind of core. It counts while the thread is on one.
func (s *Sampler) openBranchesForBPF(thread int, bits uint64) error {
	b := &s.branches
	for _, code := range b.rung.codes {
		attr := b.rung.attr(code)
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
		for _, code := range b.rung.codes {
			attr := b.rung.attr(code)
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

func (s *Sampler) readBranches() {
	b := &s.branches
	for _, r := range b.rings {
		r.drain(func(kind uint32, _ uint16, body []byte) { s.decodeBranches(r, kind, body) })
	}
	if b.collector == nil {
		return
	}
	s.noteFailure(b.collector.Drain(func(r bpf.Record) {
		s.taken.ofBranches++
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
		s.taken.ofBranches++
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

// summarize names the rung if it was used, and says what it missed in a window.
func (b *branchStream) summarize(window totals) (source string, notes branch.Notes) {
	if b.rung == nil {
		return "", nil
	}
	if window.lostBranches > 0 {
		notes = append(notes, branch.RecordsMissing.Notef("%d samples of %s were lost, and no CPU time with them", window.lostBranches, b.rung.name).Fix("use a lower frequency"))
	}
	switch dark := window.running - window.branchTime; {
	case b.missed > 0:
		notes = append(notes, branch.RecordsMissing.Notef("%s was not used on %d threads: %v", b.rung.name, b.missed, b.whyMissed))
	case b.covered > 0 && dark > max(noticeable, window.running/10):
		notes = append(notes, branch.RecordsMissing.Notef("%s missed %s: other programs held the hardware counters, or some cores lack the event",
			b.rung.name, describeShare(dark, window.running)))
	}
	if b.covered == 0 {
		return "", notes
	}
	return b.rung.name, notes
}

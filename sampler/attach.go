package sampler

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// An event passes to the threads that its thread starts, so one on each present
// thread covers all future ones. But threads are born while the events are opened,
// and nothing tells whether such a thread has inherited one. So events are opened
// in rounds: each lists the threads, and opens events on those it has not seen.
// A round's threads all predate its events, so no thread gets two from one round.
// Samples carry their round, and only one round is believed for each thread.

const (
	maxRounds = 8
	// maxChangeEvents bounds the events that only report mappings, of which each
	// thread needs one for each CPU. Beyond it the handler reads /proc instead.
	maxChangeEvents = 4096
	// spareDescriptors are left for the rest of branchd.
	spareDescriptors = 128
)

// A threadSet tracks which threads have events.
type threadSet struct {
	seen    map[int]bool
	rounds  int            // that have opened events
	roundOf map[uint64]int // by event id
	owners  map[eventScope]owner
	// maxEvents is the number of events that the descriptor limit allows.
	maxEvents int
	// recheck is when to look for threads once more; zero once that is done.
	recheck   time.Time
	missed    []int
	whyMissed error
}

// An eventScope is what one event of a round covers.
type eventScope struct {
	thread, cpu int
	trigger     Trigger
}

func newThreadSet() *threadSet {
	return &threadSet{seen: map[int]bool{}, roundOf: map[uint64]int{}, owners: map[eventScope]owner{}}
}

type owner struct {
	round  int
	silent int // samples of other rounds since its own last one
}

// Attach samples every present and future thread of p. The handler's first call,
// made before Attach returns, is Gap.
func Attach(p *process.Process, o Options, handler Handler) (*Sampler, error) {
	s, err := newProcessSampler(o, handler)
	if err != nil {
		return nil, err
	}
	if err := s.attachTo(p); err != nil {
		return nil, err
	}
	s.startPolling()
	return s, nil
}

// newProcessSampler is newSampler with cycles for a clock, where they can be turned into
// time. That takes the target's own cycles over its own time, and the time includes the
// kernel's, so the cycles must too.
func newProcessSampler(o Options, handler Handler) (*Sampler, error) {
	s, err := newSampler(o, handler)
	if err != nil || s.clock.userOnly || o.NoHardware {
		return s, err
	}
	if cycles, err := s.clock.inCycles(); err == nil {
		s.clock = cycles
	}
	return s, nil
}

func (s *Sampler) attachTo(p *process.Process) error {
	s.target, s.threads = p, newThreadSet()
	_, err := s.cpus.update(pollInterval)
	if err == nil {
		err = s.openOnProcess()
	}
	if err != nil {
		s.Close()
		return err
	}
	s.summed.reported = s.cpuTime()
	s.counter.used = s.used
	s.handler.Gap()
	return nil
}

// openTransports makes ready whatever is to carry an attached process's records.
func (s *Sampler) openTransports() error {
	const slack = 10 * pollInterval // how late the reader may be, with every CPU busy
	backlog := len(s.cpus.list) * int(slack/s.clock.interval+1)
	if err := s.useBPF(backlog); err != nil {
		cause, remedy := explainBPF(err)
		s.notes.Add(branch.NoEBPF.Notef("eBPF is %s, so samples came through the perf ring", cause).Fix(remedy))
		if err := s.openRings(ringKind{pages: samplePages, samples: true, changes: true}); err != nil {
			return err
		}
	} else if s.openRings(ringKind{pages: s.changeRingPages(), changes: true}) != nil {
		s.missesChanges = true
	}
	s.prepareBranches(backlog)
	s.threads.maxEvents = freeDescriptors() - spareDescriptors
	return nil
}

func (s *Sampler) openOnProcess() error {
	c := s.threads
	if err := s.openTransports(); err != nil {
		return err
	}
	// The last round is kept for openLateRound.
	for range maxRounds - 1 {
		found, err := s.openRound()
		if err != nil && len(s.events) == 0 {
			return err
		}
		if !found {
			break
		}
	}
	if len(s.events) == 0 {
		if c.whyMissed != nil {
			return c.whyMissed
		}
		return process.ErrExited
	}
	c.recheck = time.Now().Add(pollInterval)
	return nil
}

// openLateRound looks for threads once more. A clone that was under way during
// the other rounds may have passed the point where it inherits, and not yet have shown in /proc.
func (s *Sampler) openLateRound() {
	s.eventsMu.Lock()
	defer s.eventsMu.Unlock()
	if c := s.threads; c != nil && !c.recheck.IsZero() && !time.Now().Before(c.recheck) && !s.halted.Load() {
		c.recheck = time.Time{}
		_, _ = s.openRound() // fails only if the process is gone
	}
}

// openRound opens events on the threads not seen before, and reports if there were any.
func (s *Sampler) openRound() (bool, error) {
	c := s.threads
	threads, err := s.target.Threads()
	if err != nil {
		return false, err
	}
	if s.collector != nil {
		if n := len(threads) * len(s.rings); n > maxChangeEvents || n+len(threads) > c.maxEvents {
			s.missesChanges = true
		}
	}
	found := false
	var opened []int
	for _, thread := range threads {
		if c.seen[thread] {
			continue
		}
		c.seen[thread], found = true, true
		before := len(s.events)
		if err := s.openOnThread(thread); err != nil {
			s.closeEvents(before)
			if !errors.Is(err, unix.ESRCH) { // else it has exited
				c.missed = append(c.missed, thread)
				c.whyMissed = explainOpenOn(s.target.PID(), err)
			}
			continue
		}
		opened = append(opened, thread)
	}
	s.openBranchesOn(opened) // last, as CPU time has the first claim on descriptors
	if found {
		c.rounds++
	}
	return found, nil
}

func (s *Sampler) openOnThread(thread int) error {
	first := len(s.events)
	open := s.openForRings
	if s.collector != nil {
		open = s.openForBPF
	}
	if err := open(thread); err != nil {
		return err
	}
	s.events[first].leads = true
	if len(s.events) > s.threads.maxEvents {
		return unix.EMFILE
	}
	return s.enableFrom(first)
}

// enableFrom enables the events from an index on.
func (s *Sampler) enableFrom(first int) error {
	for _, e := range s.events[first:] {
		if err := unix.IoctlSetInt(e.fd, unix.PERF_EVENT_IOC_ENABLE, 0); err != nil {
			return os.NewSyscallError("PERF_EVENT_IOC_ENABLE", err)
		}
	}
	return nil
}

func (s *Sampler) openForBPF(thread int) error {
	attr := s.clock.samplingAttr()
	attr.Bits |= s.clock.threadBits()
	attr.Sample_type, attr.Sample_regs_user, attr.Sample_stack_user = 0, 0, 0 // the program gathers its own
	fd, err := s.open(attr, thread, anyCPU)
	if err != nil {
		return err
	}
	if err := s.collector.Attach(fd, s.threads.rounds); err != nil || s.missesChanges {
		return err
	}
	attr = changeAttr()
	attr.Bits |= s.clock.threadBits()
	for _, r := range s.rings {
		if _, err := s.openInto(r, attr, thread); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sampler) openForRings(thread int) error {
	attr := s.clock.samplingAttr()
	attr.Bits |= changeBits | s.clock.threadBits()
	for _, r := range s.rings {
		if err := s.openForRound(r, attr, thread); err != nil {
			return err
		}
	}
	return nil
}

// openForRound is openInto that notes the event's round, where there are rounds.
func (s *Sampler) openForRound(r *ring, attr unix.PerfEventAttr, thread int) error {
	fd, err := s.openInto(r, attr, thread)
	if err != nil || s.threads == nil {
		return err
	}
	id, err := eventID(fd)
	if err == nil {
		s.threads.roundOf[id] = s.threads.rounds
	}
	return err
}

// admit reports whether a sample comes from the round that is believed for its scope:
// the first to be heard from.
func (c *threadSet) admit(at eventScope, round int) bool {
	const maxScopes = 1 << 17 // forgetting costs at most a sample for each live thread
	if len(c.owners) >= maxScopes {
		clear(c.owners)
	}
	o, taken := c.owners[at]
	// Rounds tick at one rate, so a long silence means that the id has a new thread.
	if taken && o.round != round && o.silent < 2*c.rounds {
		o.silent++
		c.owners[at] = o
		return false
	}
	c.owners[at] = owner{round: round}
	return true
}

// useBPF sets the collector, once it has shown on an idle event of branchd's own
// that it may be attached as well as loaded.
func (s *Sampler) useBPF(backlog int) error {
	collector, err := loadCollector(bpf.Load, s.target, backlog)
	if err != nil {
		return err
	}
	defer s.closeEvents(0)
	fd, err := s.open(s.clock.samplingAttr(), callingThread, anyCPU)
	if err == nil {
		err = collector.Attach(fd, 0)
	}
	if err != nil {
		collector.Close()
		return err
	}
	s.collector = collector
	return nil
}

func loadCollector(load func(bpf.Target, int) (*bpf.Collector, error), p *process.Process, backlog int) (*bpf.Collector, error) {
	status, err := p.Status()
	if err != nil {
		return nil, err
	}
	namespace, err := p.OpenFile("ns/pid", unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(namespace.Fd()), &stat); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	return load(bpf.Target{Device: stat.Dev, Inode: stat.Ino, PID: status.OwnPID}, backlog)
}

// freeDescriptors is how many more may be opened. The Go runtime has already
// raised the soft limit to the hard one.
func freeDescriptors() int {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // else the usual limit stands
	most := int(min(limit.Cur, 1<<30))
	if dir, err := os.Stat("/proc/self/fd"); err == nil && dir.Size() > 0 { // since Linux 6.2, their number
		return most - int(dir.Size())
	}
	open, _ := os.ReadDir("/proc/self/fd")
	return most - len(open)
}

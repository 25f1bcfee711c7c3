package sampler

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// An event passes to the threads and processes that its thread starts, so one on each present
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
	rounds  int          // that have opened events
	members map[int]bool // by pid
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
	return &threadSet{seen: map[int]bool{}, members: map[int]bool{}, owners: map[eventScope]owner{}}
}

type owner struct {
	round  int
	silent int // samples of other rounds since its own last one
}

// openLateRound looks for threads once more. A clone that was under way during
// the other rounds may have passed the point where it inherits, and not yet have shown in /proc.
func (s *Sampler) openLateRound() {
	s.eventsMu.Lock()
	defer s.eventsMu.Unlock()
	if c := s.threads; c != nil && !c.recheck.IsZero() && !time.Now().Before(c.recheck) && !s.halted.Load() {
		c.recheck = time.Time{}
		s.openRound(s.roots)
	}
}

// openRounds covers some processes, and has a late round follow.
func (s *Sampler) openRounds(roots []*process.Process) {
	for round := 1; round < maxRounds && s.openRound(roots); round++ {
	}
	s.threads.recheck = time.Now().Add(pollInterval)
}

// openRound opens events on the threads not seen before, and reports if there were any.
func (s *Sampler) openRound(roots []*process.Process) (found bool) {
	c := s.threads
	// All are listed before any is opened, so that none has inherited an event of this round.
	var threads, pids []int
	s.walk(roots, s.Children, func(p *process.Process, root bool) {
		if !c.members[p.PID()] {
			c.members[p.PID()] = true
			s.noteFailure(s.takeIn(p, root))
		}
		if !s.admits(p, root) {
			return
		}
		listed, _ := p.Threads() // one that is gone has none
		for _, thread := range listed {
			if !c.seen[thread] {
				c.seen[thread] = true
				threads, pids = append(threads, thread), append(pids, p.PID())
			}
		}
	})
	if n := len(c.seen) * len(s.rings); s.inbox != nil && (n > maxChangeEvents || n > c.maxEvents) {
		s.missesChanges = true
	}
	var covered []int
	for i, thread := range threads {
		before := len(s.events)
		switch err := s.openOnThread(thread); {
		case err == nil:
			covered = append(covered, thread)
			if s.inbox == nil {
				s.names.of(pids[i], thread) // no record tells a name that was set before the event
			}
			continue
		case errors.Is(err, unix.ESRCH): // it has exited
		case s.inbox != nil: // it is sampled all the same
			s.missesChanges = true
		default:
			c.missed, c.whyMissed = append(c.missed, thread), explainOpenOn(pids[i], err)
		}
		s.closeEvents(before)
	}
	s.openBranchesOn(covered) // last, as CPU time has the first claim on descriptors
	if len(threads) > 0 {
		c.rounds++
	}
	return len(threads) > 0
}

// openOnThread opens an event on each CPU. With eBPF they only report changes.
func (s *Sampler) openOnThread(thread int) error {
	first, attr := len(s.events), s.clock.samplingAttr()
	if s.inbox != nil {
		if attr = changeAttr(); s.missesChanges {
			return nil
		}
	}
	attr.Bits |= changeBits | s.inheritBits()
	for _, r := range s.rings {
		if err := s.openForRound(r, attr, thread); err != nil {
			return err
		}
	}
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

// openForRound is openInto that notes the event's round, where there are rounds.
func (s *Sampler) openForRound(r *ring, attr unix.PerfEventAttr, thread int) error {
	fd, err := s.openInto(r, attr, thread)
	if err != nil || s.threads == nil {
		return err
	}
	id, err := eventID(fd)
	if err == nil {
		s.roundOf[id] = s.threads.rounds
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

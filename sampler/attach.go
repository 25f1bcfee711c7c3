package sampler

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// Attach samples every present and future thread of some processes, which must stay open until
// Close. The handler's first call, made before Attach returns, is Gap.
func Attach(roots []*process.Process, o Options, handler Handler) (*Sampler, error) {
	s, err := newSampler(o, handler)
	if err != nil {
		return nil, err
	}
	if err := s.attachTo(roots...); err != nil {
		return nil, err
	}
	s.startPolling()
	return s, nil
}

func (s *Sampler) attachTo(roots ...*process.Process) error {
	s.roots, s.threads = slices.Clone(roots), newThreadSet()
	_, err := s.cpus.update(pollInterval)
	if err == nil {
		if s.chooseTransport(); s.Continuous {
			s.stake(roots[0])
		}
		err = s.openOnProcesses()
	}
	if err != nil {
		s.Close()
		return err
	}
	s.readUsage()
	s.summed.reported = s.usage.total
	s.handler.Gap()
	return nil
}

func (s *Sampler) chooseTransport() {
	if err := s.useBPF(); err != nil && s.threads != nil {
		cause, remedy := explainBPF(err)
		s.notes.Add(branch.NoEBPF.Notef("eBPF is %s, so samples came through the perf ring", cause).Fix(remedy))
	}
}

func (s *Sampler) openOnProcesses() error {
	if err := s.openTransports(); err != nil {
		return err
	}
	s.openRounds(s.roots)
	switch c := s.threads; {
	case len(c.seen) == 0:
		return process.ErrExited
	case s.inbox == nil && len(s.events) == 0:
		return cmp.Or(c.whyMissed, process.ErrExited)
	}
	return nil
}

// openTransports makes ready whatever is to carry the records of events on threads.
func (s *Sampler) openTransports() error {
	if s.inbox == nil {
		if err := s.openRings(ringKind{pages: samplePages, samples: true, changes: true}); err != nil {
			return err
		}
	} else if s.openRings(ringKind{pages: s.changeRingPages(), changes: true}) != nil {
		s.missesChanges = true
	}
	s.prepareBranches()
	s.threads.maxEvents = freeDescriptors() - spareDescriptors
	return nil
}

// Add has a sampler from Attach take in one more process, unless it has its threads already.
func (s *Sampler) Add(p *process.Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.eventsMu.Lock()
	defer s.eventsMu.Unlock()
	known := s.halted.Load()
	s.walk(s.roots, s.Children, func(other *process.Process, _ bool) { known = known || other.PID() == p.PID() })
	if known {
		return
	}
	s.roots = append(s.roots, p)
	s.usage.before = s.usage.before.Plus(s.sumUsage([]*process.Process{p}))
	s.openRounds([]*process.Process{p})
}

// Remains reports whether any process that a sampler from Attach follows is still there, orphans included.
func (s *Sampler) Remains() bool {
	s.eventsMu.Lock()
	defer s.eventsMu.Unlock()
	if s.inbox != nil {
		return s.inbox.unwinder.Has(s.inbox.tag)
	}
	// An event hangs up once its thread has ended, and all that inherited it.
	return slices.ContainsFunc(s.events, func(e event) bool {
		state := []unix.PollFd{{Fd: int32(e.fd)}}
		_, _ = unix.Poll(state, 0) // else it is asked again
		return state[0].Revents&unix.POLLHUP == 0
	})
}

// member says how this sampler's processes are sampled. Its Tag is 0 without eBPF.
func (s *Sampler) member() bpf.Member {
	m := bpf.Member{Period: s.clock.interval, Children: s.Children, Labels: s.Labels, Unprivileged: s.Admit != nil}
	if s.inbox != nil {
		m.Tag = s.inbox.tag
	}
	return m
}

func (s *Sampler) admits(p *process.Process, root bool) bool {
	return root || s.Admit == nil || s.Admit(p)
}

func (s *Sampler) isRoot(pid int) bool {
	return slices.ContainsFunc(s.roots, func(p *process.Process) bool { return p.PID() == pid })
}

// walk visits the roots that are still there, and perhaps their descendants.
func (s *Sampler) walk(roots []*process.Process, descend bool, visit func(p *process.Process, root bool)) {
	roots = slices.DeleteFunc(slices.Clone(roots), func(p *process.Process) bool { return !p.Alive() })
	if descend {
		process.Walk(roots, visit)
		return
	}
	for _, p := range roots {
		visit(p, true)
	}
}

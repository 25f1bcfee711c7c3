package sampler

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Launch calls start once, on a thread whose children are sampled from their exec
// on, with all their descendants. It calls start even when it returns an error.
//
// Events on threads cannot be replaced once they have been inherited, so CPUs that are
// offline get them too.
func Launch(start func(), o Options, handler Handler) (*Sampler, error) {
	o.Continuous = false // changes are urgent
	s, err := newSampler(o, handler)
	if err != nil {
		started := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			start()
			close(started)
			keepThread()
		}()
		<-started
		return nil, err
	}
	if err := s.launch(start); err != nil {
		return nil, err
	}
	return s, nil
}

// keepThread is for a locked thread whose child has no Sampler to say when it is done. A thread that is
// given back may be ended by the next goroutine that locks it, and that would fire the child's Pdeathsig.
func keepThread() { select {} }

func (s *Sampler) launch(start func()) error {
	s.Children = true
	started, closed := make(chan error), make(chan struct{})
	s.afterClose = func() { close(closed) }
	go func() {
		// Whatever this thread starts is sampled, so it runs nothing else while its
		// events are open. It must not end either: that would fire a Pdeathsig.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := s.openOnChildren()
		if err != nil {
			s.closeEvents(0)
		}
		start()
		if started <- err; err != nil {
			keepThread()
		}
		<-closed
	}()
	if err := <-started; err != nil {
		s.Close()
		return err
	}
	s.startPolling()
	return nil
}

func (s *Sampler) openOnChildren() error {
	if _, err := s.cpus.update(pollInterval); err != nil {
		return err
	}
	if s.chooseTransport(); s.inbox != nil {
		m := s.member()
		m.PID, m.Thread = os.Getpid(), unix.Gettid()
		if err := s.inbox.unwinder.Add(m); err != nil {
			return err
		}
	}
	s.cpus.add(presentCPUs())
	// Changes are urgent: a program's file must be opened before it is deleted.
	for _, kind := range []ringKind{{pages: changePages, changes: true, urgent: true}, {pages: samplePages, samples: true}} {
		if kind.samples && s.inbox != nil {
			continue
		}
		if err := s.openRings(kind); err != nil {
			return err
		}
	}
	for _, r := range s.rings {
		attr := changeAttr()
		if r.kind.samples {
			attr = s.clock.samplingAttr()
		}
		attr.Bits |= unix.PerfBitEnableOnExec
		if _, err := s.openInto(r, attr, callingThread); err != nil {
			return explainOpen(err)
		}
	}
	reference := changeAttr()
	reference.Bits, reference.Read_format = reference.Bits&^changeBits|unix.PerfBitEnableOnExec, readTimes
	if _, err := s.open(reference, callingThread, anyCPU); err != nil {
		return explainOpen(err)
	}
	s.events[len(s.events)-1].purpose = forReference
	s.prepareBranches()
	s.openBranchesOn([]int{callingThread})
	return nil
}

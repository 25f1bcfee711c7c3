package watch

import (
	"errors"
	"fmt"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
	"github.com/branchd/branchd/internal/record/guard"
)

// counting is a lease of the daemon's, with its entry in the journal.
type counting struct {
	fleet    *Fleet
	id       discover.ID
	counters *engine.Counters
	lease    *engine.Lease // nil once it has ended
	burst    float64
}

// count leases a process's counters. allowed is asked once they are open, and so
// speaks of the very program that they belong to.
func (f *Fleet) count(id discover.ID, p *process.Process, burst float64, allowed func() bool) (*counting, error) {
	counters, err := record.OpenCounters(p)
	if err != nil {
		return nil, err
	}
	if !allowed() {
		counters.Close()
		return nil, ErrForbidden
	}
	if err := f.journal.add(id); err != nil {
		f.log.Warn("if the daemon is killed, its next start will not know to switch this process off", "pid", id.PID, "error", err)
	}
	if err := guard.Watch(p, counters); err != nil {
		f.log.Warn("no guard", "pid", id.PID, "error", err)
	}
	c := &counting{fleet: f, id: id, counters: counters, burst: burst}
	if c.lease, err = record.Lease(counters, burst); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// cut ends a window and returns it. The lease goes on unless that is the last, there is
// trouble, or it counts in bursts, which are planned and scaled for one window.
func (c *counting) cut(last bool) *engine.Lease {
	if !last && c.burst == 0 {
		if ended, err := c.lease.Cut(); err == nil {
			return ended
		}
	}
	ended := c.lease
	ended.End()
	c.lease = nil
	return ended
}

func (c *counting) ended() bool { return c.lease == nil }

// close lets go of counters whose lease has ended. If they would not switch off, the journal keeps them.
func (c *counting) close() {
	status, err := c.counters.Status()
	stuck := err == nil && record.Abandoned(status)
	if stuck {
		c.fleet.log.Warn("counters are still on: the guard keeps trying for ten minutes, and after that run `branchd counters off PID`", "pid", c.id.PID)
	}
	c.fleet.journal.drop(c.id, stuck)
	c.counters.Close()
}

// A hold keeps counters on at a caller's wish. Unlike a pin, it ends with the daemon.
type hold struct{ release, done chan struct{} }

// SwitchOn keeps a process's counters on until SwitchOff, or until it or the daemon ends.
func (f *Fleet) SwitchOn(id discover.ID, caller discover.Caller) error {
	started := make(chan error, 1)
	if err := f.startHold(id, caller, started); err != nil {
		return err
	}
	return <-started
}

func (f *Fleet) startHold(id discover.ID, caller discover.Caller, started chan<- error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.holds[id] != nil:
		started <- nil
		return nil
	case f.stopping:
		return ErrStopping
	case f.config.NoCounters:
		return errors.New("the daemon runs with --no-counters: use `branchd counters on PID`")
	case len(f.holds) >= f.config.MaxTargets:
		return fmt.Errorf("%d processes are switched on already: switch some off, or raise --max-targets", len(f.holds))
	}
	h := &hold{make(chan struct{}), make(chan struct{})}
	f.holds[id] = h
	f.running.Go(func() {
		err := f.keep(id, caller, h, func() { started <- nil })
		f.mu.Lock()
		if f.holds[id] == h {
			delete(f.holds, id)
		}
		f.mu.Unlock()
		close(h.done)
		if err != nil {
			started <- err
		}
	})
	return nil
}

func (f *Fleet) keep(id discover.ID, caller discover.Caller, h *hold, started func()) error {
	p, err := id.Open()
	if err != nil {
		return err
	}
	defer p.Close()
	c, err := f.count(id, p, 0, func() bool { return caller.Reaches(p) })
	if err != nil {
		return err
	}
	started()
	select {
	case <-h.release:
	case <-p.Exited():
	case <-f.stop:
	}
	c.cut(true)
	c.close()
	return nil
}

// SwitchOff undoes SwitchOn. The counters stay on while a window or anyone else holds them.
func (f *Fleet) SwitchOff(id discover.ID) {
	f.mu.Lock()
	h := f.holds[id]
	delete(f.holds, id)
	f.mu.Unlock()
	if h != nil {
		close(h.release)
		<-h.done
	}
}

package watch

import (
	"errors"
	"fmt"

	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/record"
)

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
	r := f.recorder(id, p, caller, func() bool { return caller.Reaches(p) })
	defer r.Close()
	if err := r.Start(record.Settings{NoSamples: true}); err != nil {
		return err
	}
	if err := r.State().GuardErr; err != nil {
		f.log.Warn("no guard", "pid", id.PID, "error", err)
	}
	started()
	select {
	case <-h.release:
	case <-p.Exited():
	case <-f.stop:
	}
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

package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/branchd/branchd/engine/internal/ledger"
	"github.com/branchd/branchd/internal/process"
)

// Counters are those of one live process. They are on while anyone holds a lease,
// or has pinned them. One Counters holds at most one lease, and is for one goroutine.
type Counters struct {
	driver Driver
	ledger ledger.Ledger
	pause  time.Duration
	// atSwitch is the reading of the latest switch.
	atSwitch Reading
	// bursts is the window of a lease that counts in bursts, until it ends.
	bursts *burstLease
	// responsible says that sites may be on for this holder's sake.
	responsible bool
	onClose     func(leftOn bool)
}

// Empty is that of a [CodeLoader], and false for any other.
func (c *Counters) Empty() bool {
	d, ok := c.driver.(CodeLoader)
	return ok && d.Empty()
}

// Close lets go of the counters. A lease that was not ended lapses, and leaves them on.
func (c *Counters) Close() {
	if c.bursts != nil {
		c.bursts.halt()
	}
	_ = c.ledger.EndLeases() // closing the file does it too, once a guard has closed its copy
	if c.onClose != nil {
		c.onClose(c.responsible)
	}
	c.driver.Close()
}

// LastPause is how long the latest switch held the process up, or 0 if there was none.
func (c *Counters) LastPause() time.Duration { return c.pause }

// Status is the state of a process's counters.
type Status struct {
	// Description says in a few words what the process has.
	Description string
	// On is true if any site is on, and Mixed if some are off too.
	On, Mixed bool
	// Pinned and Leased say who wants them on. Leased is of other holders, and of
	// those that count in bursts too.
	Pinned, Leased bool
	// Patches says that switching them writes to the process's code.
	Patches bool
}

// Status looks at the counters, without pausing the process.
func (c *Counters) Status() (status Status, err error) {
	err = c.inTurn(func() error {
		state, err := c.driver.State()
		if err != nil {
			return err
		}
		status = Status{Description: c.driver.Describe(), On: state != Off, Mixed: state == Mixed}
		_, status.Patches = c.driver.(CodePatcher)
		pinned, leased, bursts, err := c.holders()
		status.Pinned, status.Leased = pinned, leased || bursts
		return err
	})
	return status, err
}

// Pin switches the counters on until Unpin.
func (c *Counters) Pin() error {
	return c.inTurn(func() error {
		err := c.switchTo(On)
		if err == nil {
			err = c.ledger.SetPinned(true)
		}
		if err != nil {
			_, _ = c.switchOffIfUnwanted() // a failed switch may have left some on
		}
		return err
	})
}

// Unpin switches the counters off, unless someone holds a lease. It is also the
// recovery after a holder and its guard were both killed.
func (c *Counters) Unpin() error {
	return c.inTurn(func() error {
		if err := c.ledger.SetPinned(false); err != nil {
			return err
		}
		return c.recover()
	})
}

func (c *Counters) inTurn(work func() error) error {
	// No guard could switch the counters off while a suspended branchd had the turn.
	defer process.ForbidSuspension()()
	release, err := c.ledger.TakeTurn()
	if err != nil {
		return fmt.Errorf("cannot reach the counters: %w", err)
	}
	defer release()
	return work()
}

// holders says who else wants counters on: all of them, by a pin or a lease, or some in bursts.
func (c *Counters) holders() (pinned, leased, bursts bool, err error) {
	pinned, pinErr := c.ledger.Pinned()
	leased, leaseErr := c.ledger.LeasedByOthers()
	bursts, burstsErr := c.ledger.OthersBurst()
	return pinned, leased, bursts, errors.Join(pinErr, leaseErr, burstsErr)
}

// switchOffIfUnwanted leaves on what others want, and reports whether that is nothing.
func (c *Counters) switchOffIfUnwanted() (off bool, err error) {
	defer func() { c.responsible = err != nil && !exited(err) }()
	pinned, leased, bursts, err := c.holders()
	if pinned || leased || err != nil {
		return false, err
	}
	if some, ok := c.driver.(BurstDriver); ok && bursts {
		_, _, err := c.switchToOthers(some)
		return false, err
	}
	err = c.switchTo(Off)
	return err == nil, err
}

func (c *Counters) switchTo(want State) error {
	state, err := c.driver.State()
	if err != nil || state == want {
		return err
	}
	if want == Off {
		if err := c.ledger.NextEpoch(); err != nil {
			return err
		}
	}
	c.pause, c.atSwitch, err = c.driver.Switch(want == On)
	return err
}

func exited(err error) bool { return errors.Is(err, process.ErrExited) }

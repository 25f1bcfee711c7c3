package engine

import (
	"os"

	"github.com/branchd/branchd/engine/internal/ledger"
)

// Locks returns the file that holds this holder's leases. They last while any copy of its
// descriptor is open, so another process that has one can stand in for the holder.
func (c *Counters) Locks() *os.File { return c.ledger.File }

// Revoke ends the leases that such a file holds. The counters stay as they are.
func Revoke(locks *os.File) error { return ledger.Ledger{File: locks}.EndLeases() }

// OnClose has Close tell whether this holder may have left on counters that nobody wants.
func (c *Counters) OnClose(tell func(leftOn bool)) { c.onClose = tell }

// SwitchOffUnheld switches the counters off, unless someone holds a lease or has pinned
// them. Their values stay, for a holder whose lease was revoked.
func (c *Counters) SwitchOffUnheld() error {
	return c.inTurn(func() error {
		_, err := c.switchOffIfUnwanted()
		return err
	})
}

// Recover is SwitchOffUnheld for when nobody needs the values.
func (c *Counters) Recover() error { return c.inTurn(c.recover) }

func (c *Counters) recover() error {
	off, err := c.switchOffIfUnwanted()
	if off {
		c.driver.Reset()
	}
	return err
}

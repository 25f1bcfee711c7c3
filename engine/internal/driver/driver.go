// Package driver is what an engine provides so that package engine can lease a
// process's counters. It is internal so that it can change.
package driver

import (
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/ledger"
)

// State is that of a process's sites.
type State int

// Mixed is what a branchd leaves that was killed while it switched them.
const (
	Off State = iota
	On
	Mixed
)

// A Driver reaches the counters of one process. Its caller has the ledger's turn.
// Once the process is gone, State and Switch give process.ErrExited, and Read still works.
type Driver interface {
	Ledger() ledger.Ledger
	// Describe says in a few words what the process has, such as "Go, 812 sites".
	Describe() string
	State() (State, error)
	// Switch returns how long it held the process up, and the counters' values at the
	// switch. Those are right only if all sites were off before it, or are off after it.
	Switch(on bool) (time.Duration, Reading, error)
	// Read returns the counters' values. If they are moving, it does what it can to
	// read them all at one instant.
	Read(moving bool) (Reading, error)
	// Counts returns what happened between two readings. If whole is false, sites were off for part of it.
	Counts(from, to Reading, whole bool) (branch.Counts, error)
	// Reset gives back the counters' memory. They are off, and nobody needs their values.
	Reset()
	Close()
}

// A Reading means something only to the Driver that made it.
type Reading any

package spool

import (
	"context"
	"time"

	"github.com/branchd/branchd/internal/export/encoded"
)

// A Receiver is a store of profiles, such as Pyroscope. It is safe for concurrent use.
type Receiver interface {
	// Split returns parts that add up to a profile, and that each fit into one push.
	Split(encoded.Profile) []encoded.Profile
	// Send tries once, and returns nil if the part was taken.
	Send(context.Context, Part) *Failure
	// Close drops idle connections. A Send that is under way goes on.
	Close()
}

// A Failure is a push that was not simply taken.
type Failure struct {
	Err    error
	Reason Reason
	// After is the wait that the receiver asked for, or 0.
	After time.Duration
	// Final forbids another try. A Denied part then stays in the spool until the settings are read
	// again, and any other is kept as a refused one. The next part waits as this one would have.
	Final bool
}

// A Reason says how a push is tried again. It is also the label of the metric.
type Reason string

// After the first three, the part stays first in line.
const (
	Network   Reason = "network"
	Throttled Reason = "throttled"
	// Denied is a fault in the settings, which a reload can mend.
	Denied Reason = "denied"
	// Server may be the part's doing, so those behind it get a turn.
	Server Reason = "server"
	// Refused is never tried again.
	Refused Reason = "refused"
	// Partial is as Refused, but some of the part was taken.
	Partial Reason = "partial"
	// Warned was taken whole, with a remark.
	Warned Reason = "warned"
	// Damaged could not be sent at all, and is dropped.
	Damaged Reason = "damaged"
)

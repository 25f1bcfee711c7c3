package record

import "github.com/branchd/branchd/engine"

// Lease starts a window of counts: in bursts within that share of the target's CPU time, unless it is 0.
func Lease(counters *engine.Counters, burst float64) (*engine.Lease, error) {
	return takeLease(counters, Options{Burst: burst})
}

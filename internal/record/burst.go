package record

import "github.com/branchd/branchd/engine"

func takeLease(counters *engine.Counters, o Options) (*engine.Lease, error) {
	if o.Burst > 0 {
		return counters.LeaseInBursts(o.Burst)
	}
	return counters.Lease()
}

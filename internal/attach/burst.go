package attach

import "github.com/branchd/branchd/engine"

func takeLease(counters *engine.Counters, _ Options) (*engine.Lease, error) { return counters.Lease() }

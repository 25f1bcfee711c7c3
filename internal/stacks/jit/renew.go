package jit

import "github.com/branchd/branchd/branch"

// Renew starts the budget's time afresh, for the next window of a recording that has no end.
func (b *Budget) Renew() { b.elapsed = 0 }

// Notes returns what Close would, and closes nothing.
func (p *Process) Notes() branch.Notes {
	double := *p
	double.files, double.account = nil, &account{Budget: &Budget{}, spent: p.account.spent}
	return double.Close()
}

// Exhausted reports whether names have run out in a way that a new recording cures,
// if the counters are switched off before it.
func (p *Process) Exhausted() bool { return p.log != nil && p.log.stale || p.account.spent }

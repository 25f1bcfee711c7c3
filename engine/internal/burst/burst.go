// Package burst decides when hot functions count, and estimates what they did in
// between, after Arnold and Ryder. It knows no language, no process and no other holder:
// all that is behind a Target.
//
// Every function starts on. Once those that are on cost too much, the dearest become hot:
// they go off, and from then on count only in bursts, all together.
//
// Time is the target's CPU time, so an idle program is left alone. The part of it in
// which hot functions are off is the off time. That is cut into cycles, each with one
// burst at a uniformly random point, which stands for that cycle and for nothing else.
// What was counted at any other time, such as before a function became hot, stands only
// for itself.
package burst

import (
	"math/rand/v2"
	"time"

	"github.com/branchd/branchd/branch"
)

// A Target is a process whose functions are all on when the window begins.
type Target interface {
	// Elapsed is the wall time since then. Sleep returns false once the window is to end.
	Elapsed() time.Duration
	Sleep(time.Duration) bool
	// Others reports whether someone else keeps all counters on, or counts in bursts.
	Others() (all, bursts bool, err error)
	// Keep makes a change, as far as others allow.
	Keep(Change) (Instant, error)

	// These are as in Driver.
	CPU() (time.Duration, error)
	Peek() (Instant, error)
	Resolve(values []uint64, caveats Caveats, only []int) (branch.Counts, []int, error)
}

// A Change switches hot functions.
type Change struct {
	// Hot lists them all, and only ever grows. Those before From are left alone.
	Hot  []int
	From int
	On   bool
	// References are counters that go on even if their functions do not.
	References []int
}

// Options shape a window.
type Options struct {
	// Share is how much of the target's CPU time increments and pauses may cost. 0.01 is 1%.
	Share float64
	// Whole is for a [WholeDriver].
	Whole bool
	// Cores is how many branchd and the target have between them, or 0 if they never compete.
	Cores  int
	Prices Prices
	Random *rand.Rand
}

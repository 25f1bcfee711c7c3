package burst

import (
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
)

// A Driver can switch some counters and leave the rest, which bursts need.
// Counters are numbered from 0 across the whole process.
type Driver interface {
	// Functions returns each function's counters, in the order in which Resolve gives
	// functions, and the number of counters. Some counters belong to no function.
	Functions() (functions [][]int, counters int, err error)
	// SwitchSome puts every site of each counter as wanted, all in one pause. The
	// values of the counters that it does not Leave are those of that instant.
	SwitchSome(wants []Want) (Instant, error)
	// Peek reads the counters without a pause. It needs no turn. Its Caveats hold only once the process is gone.
	Peek() (Instant, error)
	// CPU is the time that the process has used. It may lag by a scheduler tick, and needs no turn.
	CPU() (time.Duration, error)
	// Resolve turns values into counts. If only is not nil, it may leave out files
	// with none of those functions, and gives the index of each file's first function.
	Resolve(values []uint64, caveats Caveats, only []int) (counts branch.Counts, firsts []int, err error)
}

// A WholeDriver has one function, which stands for all that Resolve gives.
type WholeDriver interface{ SwitchesAtOnce() }

// A Want is what is to become of a counter's sites.
type Want uint8

// Leave, the zero Want, does not even look at them.
const (
	Leave Want = iota
	WantOff
	WantOn
)

// An Instant is the state of a process's counters at one moment.
type Instant struct {
	Values []uint64
	// Caveats hold for a count that begins or ends here.
	Caveats Caveats
	// EverShared is the number of threads that ever lacked counters of their own, and Sharing those that do now.
	EverShared, Sharing uint32

	// The rest is set only by a switch.

	// WasOff marks the counters that had a site that was not counting just before.
	WasOff []bool
	// CPU is the time that the process had used.
	CPU time.Duration
	// Held is how long the pause lasted, and Stopped adds up how long it held each of the Threads that it stopped.
	Held, Stopped time.Duration
	Threads       int
	// Aside is the CPU time that branchd took for the switch, beside the pause.
	Aside time.Duration
}

// Caveats are the reasons why counts may not be exact.
type Caveats struct {
	// InFlight bounds the calls that were under way at the readings, together.
	InFlight table.InFlight
	// UnplacedPanics counts the panics whose place is not known, since the process began or between two readings.
	UnplacedPanics uint64
	// Switched says that sites were off when they should have been on, and Shared that threads shared counters.
	Switched, Shared bool
}

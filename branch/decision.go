package branch

import "time"

// Kind names the construct that makes a decision, such as "if", "loop" or "and".
type Kind string

// Evidence says where a count came from.
type Evidence string

const (
	// Exact is a counter on the outcome itself, on for the whole window.
	Exact Evidence = "exact"
	// Derived is a decision with an outcome that no counter could observe, and that
	// is a sum and difference of counters instead. In a function with a Bound, it is off
	// by at most that. Elsewhere its true count is no lower: a JavaScript default's
	// "unused" misses the times when the rest of its pattern threw.
	Derived Evidence = "derived"
	// Partial is a counter that may have missed increments: it was switched
	// mid-window, or threads past the memory cap shared it. The true count is no
	// lower, so a zero shows no absence.
	Partial Evidence = "partial"
	// LBR is observations from hardware branch records.
	LBR Evidence = "lbr"
	// Probe is observations from short uprobe windows.
	Probe Evidence = "probe"
	// Burst is counters that were on for parts of the window, scaled to the whole of it.
	Burst Evidence = "burst"
)

// A Decision is a place where control goes one of several ways.
type Decision struct {
	// Line and Column place its token. Both count from 1, Column in bytes.
	Line, Column int
	Kind         Kind
	// Address is the ELF address of a jump that was counted. A jump has no Column.
	Address uint64
	// Text is the condition on one line and shortened. An engine leaves out comments and
	// what is in string literals.
	Text     string
	Evidence Evidence
	Outcomes []Outcome
	// Margin is, for Burst, half the 95% interval of the sum of the outcomes' counts.
	Margin uint64
	// Observed has at most one entry for each kind of evidence. That of Burst holds the
	// counts before they were scaled.
	Observed []Observations
}

// An Outcome is one way that a decision can go.
type Outcome struct {
	Name string
	// Text is, for a case clause, what it matches, as for a [Decision].
	Text  string
	Count uint64
	// Ignored is set by a comment in the source, such as `istanbul ignore next`. The
	// outcome is counted like any other, but coverage leaves it out.
	Ignored bool
	// Encloses lists the lines that run only after this outcome: its own block
	// and, where every other outcome leaves early, the rest of the block around
	// it. A line shared with code outside is left out, since frames have no
	// columns. Within a function, two outcomes' ranges are nested or disjoint.
	Encloses []LineRange
	// CPU is the time sampled under the outcome, callees included.
	CPU time.Duration
}

// A LineRange is the lines from First to Last, both included and counted from 1.
type LineRange struct {
	First, Last int
}

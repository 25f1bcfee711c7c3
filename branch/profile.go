package branch

import "time"

// A Profile is the samples and the counts of one window, joined.
type Profile struct {
	Start    time.Time
	Duration time.Duration
	// Whole marks a run that was watched from its first instruction to its exit.
	// Only there does an exact zero mean "never ran".
	Whole bool
	// Target says what was profiled, such as "server (pid 12)" or a command without its arguments.
	Target string
	// Notes are one-line remarks for the user, those of the samples and counts included.
	Notes Notes

	Samples Samples
	// Files are ordered by Name and then Hash, and no two share both.
	Files   []File
	Skipped []SkippedFile
	// Enclosing has an entry for each sampled frame in a function with counters:
	// the outcomes that enclose its position, outermost first.
	Enclosing map[Frame][]Step

	// Altered says what another tool did to a stored profile, such as "filtered by
	// pprof". Its counts no longer belong to its samples, so Files is empty.
	Altered string
}

// A Step names one outcome on a path.
type Step struct {
	// File is the Name of the decision's file.
	File string
	// Line, Column and Kind are the decision's, and Outcome is the outcome's Name.
	Line, Column int
	Kind         Kind
	Outcome      string
}

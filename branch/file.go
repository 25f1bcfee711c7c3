package branch

import "time"

// A File is a source file that has counters.
type File struct {
	// Name is qualified by import path, or by the path within the project.
	Name string
	// Identity, if set, tells it from the files of other projects that have the same Name.
	// That of a script is the name of its npm package, and its path in that.
	Identity string
	// Path is what the file is called in a sampled Frame. It is absolute unless
	// the build trimmed it.
	Path string
	// Source is where the build read its content, if not at Path, as under Go's -overlay.
	// A build that trims paths leaves only the last part.
	Source string
	// Hash is the SHA-256 of the content, in hex. Counts add up only where Name
	// and Hash both match.
	Hash string
	// Build is set if the counts are of machine code, and they then add up only within one
	// build. Hash is then empty if the source was not at hand.
	Build Build
	// Binary is set if this is no source, but that build itself.
	Binary *Binary
	// Watched is how long its counters were on.
	Watched time.Duration
	// Bound is the highest Bound of its functions.
	Bound uint64
	// Seams are the ends of its windows that another window may adjoin.
	Seams []Seam
	// Functions are in text order, so a nested one follows the one around it.
	Functions []Function
	// Lines holds each line on which a statement begins, in ascending order.
	Lines []LineCount
	// Gaps is set if some of it, or all, is without counters.
	Gaps *Gaps
	// Aliases place its code as frames do, if it has line directives. They serve to
	// join it with samples, and are not stored.
	Aliases []Alias
}

// Gaps keeps in a file's coverage what could not be counted. It holds nothing that is Ignored.
type Gaps struct {
	// Functions and Outcomes are how many the source has, counted or not.
	Functions, Outcomes int
	// Lines, in ascending order, are those whose count is not known, unless the file's Lines have it.
	Lines []int
}

// MarkPartial makes lower bounds of all its counts, as when it also ran without counters.
func (f *File) MarkPartial() {
	for i := range f.Functions {
		function := &f.Functions[i]
		function.Evidence = Partial
		for j := range function.Decisions {
			function.Decisions[j].Evidence = Partial
		}
	}
}

// An Alias says that frames know some Lines of a file as those of Path, from line First on.
type Alias struct {
	Lines LineRange
	// Path may be relative, and is then how a frame's File ends.
	Path  string
	First int
}

// A Seam is a reading of the counters that ends one window and begins the next. Its errors
// enter the two with opposite signs, so in their sum its part of both bounds falls away.
type Seam struct {
	// ID is the same in both windows.
	ID uint64
	// Ends is true in the earlier window.
	Ends bool
	// Bounds lists the functions that have a part of their Bound from this reading.
	Bounds []SeamBound
}

// A SeamBound is that part, for the function whose first token is at Line and Column.
type SeamBound struct {
	Line, Column int
	Bound        uint64
}

// A Function holds the decisions in its own body, not those of functions nested in it.
type Function struct {
	Name string
	// Lines runs from its first token to its last, and Column places the first.
	Lines  LineRange
	Column int
	// TopLevel marks the stand-in for a file's code outside any function. It
	// spans the file, and its Calls mean nothing.
	TopLevel bool
	// Ignored is as for an [Outcome], and speaks only of the function's entry.
	Ignored bool
	Calls   uint64
	// CallsUnknown says that it may have been entered more often than Calls, as where it was inlined.
	CallsUnknown bool
	// InSource marks a function of a [Binary] that reports show by its source files instead.
	InSource bool
	// Unlisted, if not 0, is the number of its outcomes. None ran, and Decisions is empty to save room.
	Unlisted int
	// Evidence is that of Calls, and Margin as for a [Decision].
	Evidence Evidence
	Margin   uint64
	// Bound is how far, either way, each of its Derived counts may be off: the calls of it
	// that were in flight at the window's two ends. A line's count is a sum of such counts.
	// A count that is not above it shows neither that code ran nor that it did not.
	Bound uint64
	// Decisions are in the order of their tokens.
	Decisions []Decision
	// Values are in the order of their tokens. Only a program built with --values has any.
	Values []ValueSite
	// CPU is the time sampled in the function, callees included.
	CPU time.Duration
	// HotPath is the chain of nested outcomes that holds most of CPU, outermost first.
	HotPath []Step
}

// A LineCount is the count of the entry or outcomes that begin a line's block.
type LineCount struct {
	Line  int
	Count uint64
	// AtMost marks a count that is an upper bound: the line follows a call that may
	// not have returned, and no site lies between them.
	AtMost bool
	// Ignored is as for an [Outcome].
	Ignored bool
}

// A SkippedFile was included but runs without counters.
type SkippedFile struct {
	Name, Reason string
}

// Counts is what an engine read from the counters of one process.
type Counts struct {
	Files   []File
	Skipped []SkippedFile
	// Lost says that a process's counts could not be had, so no sum that lacks them is exact.
	Lost bool
	// Notes are one-line remarks for the user, such as why counts are not exact.
	Notes Notes
}

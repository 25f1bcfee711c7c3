package report

import "github.com/branchd/branchd/branch"

// Options are what the user may add to a report.
type Options struct {
	// Source is a folder in which to look for moved source, or empty.
	Source string
	// Base, unless nil, is an earlier profile to compare with.
	Base *branch.Profile
}

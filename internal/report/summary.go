// Package report turns a profile into text, JSON and lcov.
package report

import (
	"fmt"
	"io"

	"github.com/branchd/branchd/branch"
)

// SummaryOptions shape a summary.
type SummaryOptions struct {
	// Path is where the profile was saved. Without it, no next command is suggested.
	Path string
	// Width is the terminal's, in columns. Zero means 80.
	Width int
	Color bool
	// CountersExplained leaves out the advice to build with counters, for when a
	// note says why there are none, or the user asked for none.
	CountersExplained bool
}

// Summary writes the one screen that ends a recording.
func Summary(w io.Writer, p *branch.Profile, o SummaryOptions) error {
	_, err := fmt.Fprintf(w, "%q: %d files. Saved %s\n", p.Target, len(p.Files), o.Path)
	return err
}

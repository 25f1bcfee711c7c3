package rewrite

import (
	"errors"

	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// Survey lists what a source holds, and changes nothing.
func Survey(source []byte, d syntax.Dialect) (*Outline, error) { return nil, errors.ErrUnsupported }

// Instrument rewrites a source. Its error is the reason to run that source unchanged.
func Instrument(source []byte, o Options) (*Result, error) { return nil, errors.ErrUnsupported }

// Project returns the table of an original source whose counters are those of a
// compiled one. partner gives the compiled Site for a Point of the original, or nil.
// A Point with no partner, or with one of another kind or other outcomes, is left
// out, as are the lines that depend on it. top is the compiled Result's Top, or nil
// if the original's top-level code may not run just when the compiled file's does.
func Project(original []byte, d syntax.Dialect, top *table.Flow, partner func(Point) *Site) (*Projection, error) {
	return nil, errors.ErrUnsupported
}

package instrument

import (
	"slices"

	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/match"
	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// pairedLines returns the Options.ExactLines of compiled code.
func (j *job) pairedLines(pairs []match.Pairs) func(statement int) bool {
	if !j.ExactLines {
		return nil
	}
	paired := map[int]bool{}
	for _, p := range pairs {
		for _, compiled := range p.Statements {
			paired[compiled] = true
		}
	}
	return func(statement int) bool { return paired[statement] }
}

// reached gives each statement of an original the control that arrives at its compiled one.
func reached(pairs match.Pairs, counted *rewrite.Result) map[int]*table.Flow {
	flows := map[int]*table.Flow{}
	for statement, compiled := range pairs.Statements {
		flows[statement] = counted.Reached[compiled]
	}
	return flows
}

// spareOriginals returns the Options.Spare of compiled code. It drops the originals' points
// in what is spared, which are then not missed.
func spareOriginals(originals []*original, pairs []match.Pairs) func(syntax.Span) bool {
	partners := map[int]bool{}
	for i, o := range originals {
		isSpared, end := spared(o.Code, o.dialect), 0
		o.Points = slices.DeleteFunc(o.Points, func(p rewrite.Point) bool {
			if p.Kind == rewrite.Function && isSpared(p.Extent) {
				if partner, paired := pairs[i].Partners[p.Offset]; paired {
					partners[partner] = true
				}
				end = max(end, p.Extent.End)
			}
			return p.Offset < end
		})
	}
	return func(extent syntax.Span) bool { return partners[extent.Start] }
}

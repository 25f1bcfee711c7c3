package rewrite

import (
	"go/ast"
	"go/token"

	"github.com/branchd/branchd/engine/internal/table"
)

// A line's count is that of the flow which reaches its first statement. Past a statement that
// may panic, exit or block, that flow leaks. With ExactLines a site then counts it anew, and
// otherwise the line's count is marked as an upper bound.

type reachedLine struct {
	line int
	flow *table.Flow
}

// reach records that a statement begins at pos.
func (f *fileState) reach(pos token.Pos, flow *table.Flow) {
	f.lines = append(f.lines, reachedLine{f.text.line(pos), flow})
}

// markLines comes last, since a jump back can bring a leak to an earlier line.
func (f *fileState) markLines() {
	for _, l := range f.lines {
		f.file.MarkLine(l.line, l.flow)
	}
}

// past returns the flow that is left once the nodes, which may be nil, have been evaluated.
func (fn *function) past(flow *table.Flow, nodes ...ast.Node) *table.Flow {
	if fn.facts.MayNotGoOn(nodes...) {
		return flow.Leak()
	}
	return flow
}

// recount adds a site between statements, and returns its flow.
func (fn *function) recount(pos token.Pos) *table.Flow {
	counter := fn.sites.unit.NewCounter()
	fn.text.insert(pos, ";"+fn.site(counter))
	return counter.Flow()
}

// settle recounts a flow that leaks, if lines are to be exact.
func (fn *function) settle(flow *table.Flow, pos token.Pos) *table.Flow {
	if fn.exactLines && flow.Leaks() {
		return fn.recount(pos)
	}
	return flow
}

// repeat returns the flow that goes from pos to a junction. A loop that holds no decision
// gets a site, or its lines would count how often it was entered and not how often they ran.
func (fn *function) repeat(flow, junction *table.Flow, pos token.Pos) *table.Flow {
	if flow.Includes(junction) {
		return fn.recount(pos)
	}
	return flow
}

package rewrite

import (
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// A line's count is that of the flow which reaches its first statement. Nearly any code can
// throw, exit or wait for good, and the flow past it then leaks. Options.ExactLines has a site
// count it anew. Otherwise the line's count is marked as an upper bound.

// EveryLine is the Options.ExactLines of a file that is counted as it was written.
func EveryLine(int) bool { return true }

// past returns the flow that is left after a simple statement or an expression.
func (w *walker) past(n *syntax.Node, flow *table.Flow) *table.Flow {
	if n.Has(syntax.Inert) && w.withs == 0 {
		return flow
	}
	return flow.Leak()
}

// reach records that a statement begins at an offset, and returns the best flow there is for it.
func (w *walker) reach(offset int32, flow *table.Flow) *table.Flow {
	switch at := int(offset); {
	case w.partner != nil:
		// Where a decision on the way has no partner, a minifier may have folded two statements into one.
		if counted := w.reached[at]; counted != nil && flow.Leaks() && !flow.Includes(table.Unknown) {
			flow = counted
		}
	case w.reached != nil && w.exact != nil && w.exact(at) && isExact(flow):
		w.reached[at] = flow
	}
	w.file.MarkLine(w.lines.of(offset), flow)
	return flow
}

func isExact(flow *table.Flow) bool { return !flow.Leaks() && !flow.Includes(table.Unknown) }

// linked takes an import or an export of names, which has run if the module began to.
func (w *walker) linked(n *syntax.Node, flow *table.Flow) *table.Flow {
	if w.file.MarkLine(w.lines.of(n.Start), w.top); w.partner != nil {
		return flow.Leak() // a compiler may have made a call of it
	}
	return flow
}

// needsSite reports whether a statement is to have a site of its own.
func (w *walker) needsSite(flow *table.Flow, n *syntax.Node) bool {
	switch n.Kind {
	case syntax.Inactive, syntax.Block, syntax.Namespace:
		return false // these mark no line
	}
	return w.exact != nil && !n.Has(syntax.Linked) && w.exact(int(n.Start)) && !isExact(flow)
}

// recount puts the site of a statement in a list at the end of what precedes it. That is
// most often on an earlier line, so stack traces keep their columns.
func (w *walker) recount(flow *table.Flow, gap int32, n *syntax.Node) *table.Flow {
	if !w.needsSite(flow, n) {
		return flow
	}
	w.separate(gap)
	return w.newSite()
}

// body rewrites a statement that is in no list.
func (w *walker) body(n *syntax.Node, flow *table.Flow) *table.Flow {
	if !w.needsSite(flow, n) {
		return w.statement(n, flow)
	}
	w.insert(n.Start, "{")
	flow = w.statement(n, w.newSite())
	w.insert(n.End, "}")
	return flow
}

func (w *walker) newSite() *table.Flow {
	c := w.unit.NewCounter()
	w.siteStatement(c)
	return c.Flow()
}

package rewrite

import (
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

func (w *walker) tryStatement(n *syntax.Node, flow *table.Flow) *table.Flow {
	block, catch := n.First, n.First.Next
	finally := catch.Next
	var onward *table.Flow
	flagged, guards := false, w.jumps.guards
	if finally.Kind != syntax.Absent {
		w.jumps.guards++
	}
	if catch.Kind == syntax.Absent {
		onward = w.statement(block, flow)
	} else {
		onward, flagged = w.tryCatch(n, flow)
	}
	onward, w.jumps.guards = w.jumps.past(guards, onward), guards
	// The process may end in the block, or its generator be dropped there.
	if finally.Kind != syntax.Absent && w.statement(finally, flow.Leak()) == nil {
		onward = nil
	}
	if flagged {
		w.closeFlag(n.End)
	}
	return onward
}

// tryCatch counts not caught at the end of the block, if that is its only other way
// out. If not, it takes a finally, inside any that the program has:
//
//	try {{…}N} catch {C;…}
//	{let F=1; try {{…}P} catch {F=0;C;…} finally {F&&N}}
//
// Lines after the statement count from N or P, since the block's own flow includes
// its throws. It also reports whether it has opened a flag, which must close after the whole statement.
func (w *walker) tryCatch(n *syntax.Node, flow *table.Flow) (onward *table.Flow, flagged bool) {
	block, catch := n.First, n.First.Next
	handler := catch.First.Next
	d := w.decide("try", n.Start, "", caughtOrNot, func() Point {
		return w.point(n.Span(), arms(handler, nil), block, catch, handler)
	})
	site := len(w.sites) - 1
	leaves, nested := d.kept && n.Has(syntax.Leaves), catch.Next.Kind != syntax.Absent
	var flag string
	if leaves {
		if flag = w.openFlag(n.Start, "1"); nested {
			w.write("try{")
		}
	}
	if d.kept {
		w.insert(block.Start, "{") // the site must follow the block's disposals, which may throw
	}

	if onward = w.statement(block, flow); !d.kept && onward != nil {
		onward = table.Unknown
	}
	if d.kept {
		passed := d.counter(1)
		if leaves {
			passed = w.unit.NewCounter()
		}
		if w.sites[site].passed = passed.Flow(); d.partner != nil {
			w.sites[site].passed = d.partner.passed
		}
		if w.insert(block.End); onward != nil {
			onward = w.sites[site].passed
			w.siteStatement(passed)
		}
		w.write("}")
	}

	onward = table.Join(onward, w.catch(catch, d, flag))
	if leaves {
		w.insert(catch.End, "finally{", flag)
		if w.around("&&", d.counter(1), "}"); nested {
			w.write("}")
		}
	}
	return onward, leaves
}

// catch counts before a pattern is bound, which may throw: catch (E) {C; let {a} = E; {…}}
func (w *walker) catch(n *syntax.Node, d decision, flag string) *table.Flow {
	pattern, handler := n.First, n.First.Next
	caught := func() {
		if flag != "" {
			w.effect(func() { w.write(flag, "=0") })
		}
		if d.kept {
			w.siteStatement(d.counter(0))
		}
	}
	w.lines.enclose(d.Outcomes[0], handler)
	if pattern.Kind == syntax.Absent || pattern.Kind == syntax.Binding {
		w.insert(handler.Start + 1)
		caught()
		return w.statement(handler, d.flow(0))
	}
	w.insert(pattern.Start, w.global, elementName, "){")
	caught()
	w.write("let ")
	var waiting defaults
	w.element(pattern, &waiting)
	w.insert(n.Token, "=", w.global, elementName)
	w.checkpoint(&waiting, n.Token, ",{}=(", ",0)")
	w.write(";")
	w.done = n.Token + 1
	flow := w.statement(handler, d.flow(0).Leak())
	w.insert(n.End, "}")
	return flow
}

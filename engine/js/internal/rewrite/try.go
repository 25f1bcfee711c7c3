package rewrite

import (
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

func (w *walker) tryStatement(n *syntax.Node, flow *table.Flow) *table.Flow {
	block, catch := n.First, n.First.Next
	finally := catch.Next
	var onward *table.Flow
	closing, guards := "", w.jumps.guards
	if finally.Kind != syntax.Absent {
		w.jumps.guards++
	}
	if catch.Kind == syntax.Absent {
		onward = w.statement(block, flow)
	} else {
		onward, closing = w.tryCatch(n, flow)
	}
	onward, w.jumps.guards = w.jumps.past(guards, onward), guards
	// The process may end in the block, or its generator be dropped there.
	if finally.Kind != syntax.Absent && w.statement(finally, flow.Leak()) == nil {
		onward = nil
	}
	if closing != "" {
		w.insert(n.End, closing)
	}
	return onward
}

// tryCatch counts not caught at the end of the block, if that is its only other way
// out. If not, it takes a finally, inside any that the program has:
//
//	try {…;N} catch {C;…}
//	{let F=1; try {…;P} catch {F=0;C;…} finally {F&&N}}
//
// Lines after the statement count from N or P, since the block's own flow includes
// its throws. It also returns the text that must follow the whole statement.
func (w *walker) tryCatch(n *syntax.Node, flow *table.Flow) (onward *table.Flow, closing string) {
	block, catch := n.First, n.First.Next
	handler := catch.First.Next
	d := w.decide("try", n.Start, "", caughtOrNot, func() Point {
		return w.point(n.Span(), arms(handler, nil), block, catch, handler)
	})
	site := len(w.sites) - 1
	disposes := holdsUsing(block) // which may throw after the block's last site
	leaves, nested := d.kept && (n.Has(syntax.Leaves) || disposes), catch.Next.Kind != syntax.Absent
	if leaves {
		closing = "}"
		if w.insert(n.Start, "{let ", w.global, flagName, "=1;"); nested {
			w.write("try{")
		}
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
		if onward != nil {
			if onward = w.sites[site].passed; disposes {
				onward = onward.Leak()
			}
			w.insert(block.End-1, ";")
			w.siteStatement(passed)
		}
	}

	onward = table.Join(onward, w.catch(catch, d, leaves))
	if leaves {
		w.insert(catch.End, "finally{", w.global, flagName)
		if w.around("&&", d.counter(1), "}"); nested {
			w.write("}")
		}
	}
	return onward, closing
}

func holdsUsing(block *syntax.Node) bool {
	n := block.First
	for n != nil && !n.Has(syntax.Disposes) {
		n = n.Next
	}
	return n != nil
}

// catch counts before a pattern is bound, which may throw: catch (E) {C; let {a} = E; {…}}
func (w *walker) catch(n *syntax.Node, d decision, flagged bool) *table.Flow {
	pattern, handler := n.First, n.First.Next
	caught := func() {
		if flagged {
			w.effect(func() { w.write(w.global, flagName, "=0") })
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

package rewrite

import (
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// Each method here takes the flow that reaches a statement, and returns the one
// that goes on to the next. A statement is always rewritten to one statement.

// statements rewrites a list that has room for a site at gap, and after which the next token stands on endLine.
func (w *walker) statements(first *syntax.Node, gap int32, flow *table.Flow, endLine int) *table.Flow {
	guards := w.jumps.guards
	for n := first; n != nil; gap, n = n.End, n.Next {
		if flow = w.recount(flow, gap, n); n.Has(syntax.Disposes) {
			w.jumps.guards++
		}
		switch n.Kind {
		case syntax.If:
			// An outcome by which alone control gets past its if encloses what follows.
			var sole []*table.Outcome
			if flow, sole = w.ifStatement(n, flow); n.Next != nil {
				for _, outcome := range sole {
					outcome.Enclose(w.lines.of(n.End-1)+1, endLine-1)
				}
			}
			continue
		case syntax.Evaluation:
			if w.lastEdit != n.Start && w.mayEndByLineBreak(gap) {
				w.statementStart = n.Start
			}
		}
		flow = w.statement(n, flow)
	}
	flow, w.jumps.guards = w.jumps.past(guards, flow), guards
	return flow
}

func (w *walker) noteStatement(n *syntax.Node) {
	if w.outline != nil {
		w.outline.Statements = append(w.outline.Statements, n.Span())
	}
}

func (w *walker) statement(n *syntax.Node, flow *table.Flow) *table.Flow {
	if n.Kind == syntax.If {
		flow, _ = w.ifStatement(n, flow)
		return flow
	}
	w.noteStatement(n)
	switch n.Kind {
	case syntax.Inactive:
		w.inner(n)
		return flow
	case syntax.Block:
		return w.statements(n.First, n.Start+1, flow, w.lines.of(n.End-1))
	case syntax.Namespace:
		return w.statement(n.First, flow)
	}
	if n.Has(syntax.Linked) {
		return w.linked(n, flow)
	}
	flow = w.reach(n.Start, flow)
	w.flow = flow
	switch n.Kind {
	case syntax.Labeled:
		return w.labeled(n, flow)
	case syntax.Loop, syntax.DoWhile, syntax.Range:
		return w.loop(n, n.Start, w.jumps.enter(true), flow)
	case syntax.Switch:
		return w.switchStatement(n, flow)
	case syntax.Try:
		return w.tryStatement(n, flow)
	case syntax.With:
		return w.with(n, flow)
	case syntax.Break, syntax.Continue:
		w.jump(n, flow)
		flow = nil
	case syntax.Exit:
		w.inner(n)
		flow = nil
	case syntax.Evaluation:
		w.operand(n.First, !w.completes)
		flow = w.past(n.First, flow)
	default:
		w.inner(n)
		flow = w.past(n, flow)
	}
	w.terminate(n)
	return flow
}

// terminate writes the semicolon that the next line might no longer imply.
func (w *walker) terminate(n *syntax.Node) {
	if n.Has(syntax.Unterminated) && w.lastEdit == n.End && w.mayEndByLineBreak(n.End) {
		w.write(";")
	}
}

// arm rewrites the statement that an outcome leads to.
func (w *walker) arm(d decision, outcome int, n *syntax.Node) *table.Flow {
	if !d.kept {
		return w.statement(n, table.Unknown)
	}
	w.lines.enclose(d.Outcomes[outcome], n)
	if n.Kind == syntax.Block {
		w.insert(n.Start + 1)
		w.siteStatement(d.counter(outcome))
		return w.statement(n, d.flow(outcome))
	}
	w.insert(n.Start, "{")
	w.siteStatement(d.counter(outcome))
	flow := w.statement(n, d.flow(outcome))
	w.insert(n.End, "}")
	return flow
}

// ifStatement keeps an else-if chain flat by counting false in the next condition.
// It also returns the outcomes that all of the onward flow has taken.
func (w *walker) ifStatement(n *syntax.Node, flow *table.Flow) (onward *table.Flow, sole []*table.Outcome) {
	var previous decision
	lastLine := w.lines.last(last(n.First))
	for condition := n.First; ; condition = condition.Next.Next {
		yes, no := condition.Next, condition.Next.Next
		chained := no != nil && no.Kind == syntax.Operand
		whole := syntax.Node{Start: condition.Token, End: n.End}
		w.noteStatement(&whole)
		w.flow = w.reach(condition.Token, flow)
		d := w.decide("if", condition.Token, w.excerpt(condition), trueFalse, func() Point {
			other := no
			if chained {
				other = between(no.Token, n.End)
			}
			return w.point(whole.Span(), arms(yes, other), condition, yes, other)
		})
		// Braces would make a function's declaration valid in strict code.
		bare := yes.Has(syntax.Hoisted) || no != nil && no.Has(syntax.Hoisted)
		arms := d
		if bare && d.kept {
			arms.kept = false
			w.insert(condition.Start, "(")
			w.after(previous, 1, condition, true)
			w.bothWays(d, condition.End)
		} else {
			w.after(previous, 1, condition, true)
		}

		if after := w.arm(arms, 0, yes); after != nil {
			if onward == nil {
				sole = append(sole, d.Outcomes[0])
			} else if len(sole) > 0 && sole[len(sole)-1].Name == "true" {
				sole = sole[:len(sole)-1]
			}
			onward = table.Join(onward, after)
		} else if onward == nil {
			sole = append(sole, d.Outcomes[1])
		}
		flow, previous = d.flow(1), arms
		if chained {
			d.Outcomes[1].Enclose(max(w.lines.of(no.Token), w.lastLineWithCode(yes)+1), lastLine)
			continue
		}

		if no != nil {
			flow = w.arm(arms, 1, no)
		} else if arms.kept {
			w.insert(n.End, "else{")
			w.siteStatement(d.counter(1))
			w.write("}")
		}
		if flow != nil && len(sole) > 0 && sole[len(sole)-1].Name == "true" {
			sole = sole[:len(sole)-1]
		}
		if onward = table.Join(onward, flow); onward == nil {
			return nil, nil
		}
		return onward, sole
	}
}

// bothWays ends a condition that was opened with "(", and counts both outcomes in it.
func (w *walker) bothWays(d decision, end int32) {
	w.insert(end)
	w.around(")?(", d.counter(0), ",1):")
	w.around("(", d.counter(1), ",0)")
}

// lastLineWithCode passes over a block's closing brace.
func (w *walker) lastLineWithCode(n *syntax.Node) int {
	switch {
	case n.Kind != syntax.Block:
		return w.lines.of(n.End - 1)
	case n.First == nil:
		return w.lines.of(n.Start)
	}
	return w.lines.of(last(n.First).End - 1)
}

// with keeps its object from seeing or supplying any name of ours, by declaring
// inside it the one name that sites then need. The code is sloppy, so a plain call's
// this is the global object.
func (w *walker) with(n *syntax.Node, flow *table.Flow) *table.Flow {
	body := n.First.Next
	w.node(n.First)
	w.insert(body.Start, "{let ", w.global, realmName, "=function(){return this}();")
	w.withs++
	w.withoutVariables(func() { flow = w.body(body, flow.Leak()) })
	w.withs--
	w.insert(body.End, "}")
	return flow
}

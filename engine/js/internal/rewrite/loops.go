package rewrite

import (
	"bytes"
	"strconv"

	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// loop rewrites one whose target has been entered, and whose labels begin at start.
func (w *walker) loop(n *syntax.Node, start int32, t *target, flow *table.Flow) *table.Flow {
	if n.Kind == syntax.Range || n.Kind == syntax.Loop && n.First.Has(syntax.Disposes) {
		w.jumps.guards++
	}
	var ended *table.Flow
	switch n.Kind {
	case syntax.Range:
		ended = w.rangeLoop(n, start, t)
	case syntax.DoWhile:
		ended = w.doWhile(n, flow)
	default:
		ended = w.jumps.past(t.guards, w.forLoop(n, t, flow))
	}
	w.jumps.guards = t.guards
	return table.Join(ended, w.jumps.leave())
}

func (w *walker) decideLoop(n *syntax.Node, token int32, condition, body *syntax.Node) decision {
	return w.decide("loop", token, w.excerpt(condition), trueFalse, func() Point {
		return w.point(n.Span(), arms(body, nil), condition, body, n)
	})
}

// forLoop counts false in the condition, where no break passes: while((a)||(F,0)){T;…}
func (w *walker) forLoop(n *syntax.Node, t *target, flow *table.Flow) *table.Flow {
	condition := n.First.Next
	step, body := condition.Next, condition.Next.Next
	w.operand(n.First, true)
	if condition.Kind == syntax.Absent {
		w.operand(step, true)
		t.continues.Add(flow)
		t.repeat(w.body(body, t.continues.Leak())) // in the head, or on the way round
		return nil
	}
	d := w.decideLoop(n, n.Start, condition, body)
	if d.kept {
		w.insert(condition.Start, "(")
	}
	if w.operand(condition, true); d.kept {
		w.insert(condition.End)
		w.around(")||(", d.counter(1), ",0)")
	}
	w.operand(step, true)
	w.arm(d, 0, body)
	return d.flow(1)
}

func (w *walker) doWhile(n *syntax.Node, flow *table.Flow) *table.Flow {
	body, condition := n.First, n.First.Next
	d := w.decideLoop(n, n.Token, condition, body)
	w.statement(body, table.Join(flow, d.flow(0)))
	if d.kept {
		w.insert(condition.Start, "(")
	}
	if w.operand(condition, true); d.kept {
		w.bothWays(d, condition.End)
	}
	return d.flow(1)
}

// rangeLoop counts the loop's end just after it, and has each break jump over that site:
//
//	L:{ for (const a of b) {B; … break L …} X; }
func (w *walker) rangeLoop(n *syntax.Node, start int32, t *target) *table.Flow {
	head, subject := n.First, n.First.Next
	pattern, body := head.First, subject.Next
	d := w.decide("range", n.Start, w.excerpt(subject), bodyOrExhausted, func() Point {
		return w.point(n.Span(), arms(body, nil), pattern, subject, body)
	})
	if d.kept {
		t.done = w.global + labelName + strconv.Itoa(int(d.counter(0)))
		w.insert(start, t.done, ":{")
	}
	moves := pattern.Kind != syntax.Binding && (d.kept || hasDefault(pattern))
	if moves {
		w.movedHead(n, d)
	} else {
		w.element(pattern, &defaults{})
		for value := pattern.Next; value != nil; value = value.Next {
			w.node(value)
		}
		w.node(subject)
		w.arm(d, 0, body)
	}
	if d.kept {
		w.insert(n.End)
		w.siteStatement(d.counter(1))
		if moves && head.Has(syntax.Lexical) {
			// The iterated expression must still find these names uninitialised.
			w.write("break ", t.done, ";")
			bindings(pattern, func(name *syntax.Node) { w.write("let ", string(w.text(name)), ";") })
		}
		w.write("}")
	}
	return d.flow(1)
}

// movedHead moves a target that may throw into the body, after the site:
//
//	for (const E of b) {B; const [a] = E; …}
func (w *walker) movedHead(n *syntax.Node, d decision) {
	head, subject := n.First, n.First.Next
	pattern, body := head.First, subject.Next
	w.insert(head.Start, " const ", w.global, elementName, " ")
	w.done = head.End
	// Leaving the line breaks behind keeps the subject on its line. They can be
	// taken out of a head in which none could end a comment, a string or a statement.
	breaks := bytes.Count(w.text(head), []byte{'\n'})
	flatten := breaks > 0 && !bytes.ContainsAny(w.text(head), "/`\\(><") && !bytes.Contains(w.text(head), []byte("class"))
	if flatten {
		for range breaks {
			w.write("\n")
		}
	}
	w.node(subject)

	if w.insert(n.Token+1, "{"); d.kept {
		w.siteStatement(d.counter(0))
		w.lines.enclose(d.Outcomes[0], body)
	}
	from := len(w.out)
	w.done = head.Start
	var waiting defaults
	bind := func() {
		w.element(pattern, &waiting)
		w.insert(head.End, "=", w.global, elementName)
	}
	if head.Has(syntax.Declared) {
		bind()
		w.checkpoint(&waiting, head.End, ",{}=(", ",0)")
		w.write(";")
	} else {
		w.effect(func() {
			w.write("(")
			bind()
			w.checkpoint(&waiting, head.End, ",", "")
			w.write(")")
		})
	}
	for i := from; flatten && i < len(w.out); i++ {
		if w.out[i] == '\n' || w.out[i] == '\r' {
			w.out[i] = ' '
		}
	}
	w.done = n.Token + 1
	w.body(body, d.flow(0).Leak())
	w.insert(n.End, "}")
}

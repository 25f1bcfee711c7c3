package rewrite

import (
	"slices"
	"strconv"

	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// switchStatement has a clause that falls through tell the next not to count:
//
//	{let F=0; switch (a) {default:N;break; case 1:C1;…;F=1; case 2:F||C2;…}}
func (w *walker) switchStatement(n *syntax.Node, flow *table.Flow) *table.Flow {
	subject := n.First
	if subject.Next == nil {
		w.node(subject)
		return flow.Leak()
	}
	var clauses []*syntax.Node
	var names []string
	cases, falls := 0, false
	for c := subject.Next; c != nil; c = c.Next {
		name := "default"
		if c.First.Kind != syntax.Absent {
			cases++
			name = "case " + strconv.Itoa(cases)
		}
		clauses, names = append(clauses, c), append(names, name)
		falls = falls || fallsThrough(c)
	}
	if cases == len(clauses) {
		names = append(names, "no match")
	}
	d := w.decide("switch", n.Start, w.excerpt(subject), names, func() Point {
		return w.point(n.Span(), arms(append(slices.Clip(clauses), nil)[:len(names)]...), append([]*syntax.Node{subject}, clauses...)...)
	})
	var flag string
	if falls && d.kept {
		flag = w.openFlag(n.Start, "0")
		defer w.closeFlag(n.End)
	}
	w.node(subject)

	var unmatched *table.Flow
	if cases == len(clauses) {
		// It goes first, where no clause can fall into it.
		if unmatched = d.flow(cases); d.kept {
			w.insert(n.Token+1, "default:")
			w.siteStatement(d.counter(cases))
			w.write("{break}")
		}
	}
	w.jumps.enter(false)
	var fallen *table.Flow
	for i, c := range clauses {
		end := n.End - 1
		if c.Next != nil {
			end = c.Next.Start
		}
		fallen = w.clause(c, d, i, flag, i > 0 && fallsThrough(clauses[i-1]), fallen, w.lines.of(end))
	}
	return table.Join(fallen, unmatched, w.jumps.leave())
}

func (w *walker) clause(n *syntax.Node, d decision, outcome int, flag string, flagged bool, fallen *table.Flow, endLine int) *table.Flow {
	w.noteStatement(n)
	flow := w.reach(n.Start, table.Join(d.flow(outcome), fallen))
	if n.First.Kind != syntax.Absent {
		d.Outcomes[outcome].Text = w.excerpt(n.First)
	}
	w.node(n.First)
	if d.kept {
		w.insert(n.Token + 1)
		w.effect(func() {
			if flagged {
				w.write(flag, "||")
			}
			w.site(d.counter(outcome))
		})
	}
	if fallen == nil { // otherwise two outcomes lead to these lines
		d.Outcomes[outcome].Enclose(w.lines.of(n.Token)+1, endLine-1)
	}
	if flow = w.statements(n.First.Next, n.Token+1, flow, endLine); n.Next != nil {
		flow = w.recount(flow, n.End, n.Next)
	}
	if d.kept && fallsThrough(n) {
		w.separate(n.End)
		w.effect(func() { w.write(flag, "=1") })
	}
	return flow
}

// fallsThrough reports whether control may pass from a clause into the next. It errs towards yes.
func fallsThrough(clause *syntax.Node) bool {
	end := last(clause.First)
	for end != nil && end.Kind == syntax.Block {
		end = last(end.First)
	}
	return clause.Next != nil && (end == nil || end.Kind != syntax.Break && end.Kind != syntax.Continue && end.Kind != syntax.Exit)
}

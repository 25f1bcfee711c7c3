package rewrite

import (
	"bytes"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// node rewrites anything but a statement or a pattern.
func (w *walker) node(n *syntax.Node) {
	switch n.Kind {
	case syntax.And, syntax.Or, syntax.Nullish:
		w.logical(n, n.Has(syntax.Tested))
	case syntax.Conditional:
		w.conditional(n, n.Has(syntax.Tested))
	case syntax.AndAssign, syntax.OrAssign, syntax.NullishAssign:
		w.logicalAssignment(n)
	case syntax.Chain:
		w.chain(n)
	case syntax.Function:
		w.function(n)
	case syntax.Field:
		w.field(n)
	case syntax.StaticBlock:
		w.staticBlock(n)
	case syntax.Declarator:
		w.declarator(n)
	case syntax.Destructuring:
		w.destructuring(n)
	default:
		w.inner(n)
	}
}

func (w *walker) inner(n *syntax.Node) {
	for child := n.First; child != nil; child = child.Next {
		w.node(child)
	}
}

// operand rewrites one, of which perhaps only the truth is tested.
func (w *walker) operand(n *syntax.Node, tested bool) {
	if tested && n.Has(syntax.Transparent) {
		last(n.First).Flags |= syntax.Tested
	}
	w.inner(n)
}

var kinds = [...]branch.Kind{
	syntax.And: "and", syntax.Or: "or", syntax.Nullish: "nullish",
	syntax.AndAssign: "and-assign", syntax.OrAssign: "or-assign", syntax.NullishAssign: "nullish-assign",
}

// logical rewrites a run of one operator, and keeps it flat however long it is.
// With E and K for the sites of evaluated and skipped:
//
//	a && b && c  tested    (a||(K1,0))&&(E1,b||(K2,0))&&(E2,c)
//	             as value  (V=a,V?E1:K1,V)&&(V=b,V?E2:K2,V)&&c
//
// K2 sees only the times that b ended the run, so that operator's skipped is K1+K2.
func (w *walker) logical(n *syntax.Node, tested bool) {
	var few [4]decision
	decisions, needed := few[:0], 0
	var skipped *table.Flow
	for left := n.First; left.Next != nil; left = left.Next {
		right := left.Next
		d := w.decide(kinds[n.Kind], right.Token, w.excerptAround(n, left, right.Token), evaluatedOrNot, func() Point {
			return w.point(syntax.Span{Start: int(n.Start), End: int(right.End)}, arms(right, nil), left, right)
		})
		w.lines.enclose(d.Outcomes[0], right)
		if n.First.Next.Next != nil {
			skipped = table.Join(skipped, d.counter(1).Flow())
			d.sum(1, skipped, nil)
		}
		if decisions = append(decisions, d); d.kept {
			needed = len(decisions)
		}
	}
	if tested && n.Kind != syntax.Nullish {
		w.testedRun(n, decisions[:needed])
		return
	}
	operand := n.First
	for _, d := range decisions[:needed] {
		look := func() {
			yes, no := d.counter(0), d.counter(1)
			switch w.write(w.global, valueName); n.Kind {
			case syntax.Or:
				yes, no = no, yes
			case syntax.Nullish:
				w.write("==null")
			}
			w.around("?", yes, ":")
			w.site(no)
		}
		w.openTap(operand.Start, look)
		w.unnamed(operand)
		w.shutTap(operand.End, look)
		operand = operand.Next
	}
	for ; operand != nil; operand = operand.Next {
		w.operand(operand, tested && operand.Next == nil)
	}
}

func (w *walker) testedRun(n *syntax.Node, decisions []decision) {
	otherwise, result := "||(", ",0)"
	if n.Kind == syntax.Or {
		otherwise, result = "&&(", ",1)"
	}
	for i, operand := 0, n.First; operand != nil; i, operand = i+1, operand.Next {
		if i > len(decisions) || len(decisions) == 0 {
			w.operand(operand, true)
			continue
		}
		if w.insert(operand.Start, "("); i > 0 {
			w.around("", decisions[i-1].counter(0), ",")
		}
		w.operand(operand, true)
		if w.insert(operand.End); i < len(decisions) {
			w.around(otherwise, decisions[i].counter(1), result)
		}
		w.write(")")
	}
}

// conditional keeps a chain flat by counting false in the next condition:
//
//	a ? (T1,b) : (F1,c) ? (T2,d) : (F2,e)
func (w *walker) conditional(n *syntax.Node, tested bool) {
	var previous decision
	condition := n.First
	for ; condition.Next != nil; condition = condition.Next.Next {
		yes := condition.Next
		no := syntax.Node{Start: yes.Next.Start, End: n.End}
		d := w.decide("conditional", condition.Token, w.excerpt(condition), trueFalse, func() Point {
			return w.point(syntax.Span{Start: int(condition.Start), End: int(n.End)}, arms(yes, &no), condition, yes, &no)
		})
		w.lines.enclose(d.Outcomes[0], yes)
		w.lines.enclose(d.Outcomes[1], &no)
		w.after(previous, 1, condition, true)
		w.after(d, 0, yes, tested)
		previous = d
	}
	w.after(previous, 1, condition, tested)
}

// after rewrites an operand that an outcome leads to.
func (w *walker) after(d decision, outcome int, n *syntax.Node, tested bool) {
	if !d.kept {
		w.operand(n, tested)
		return
	}
	w.insert(n.Start)
	w.around("(", d.counter(outcome), ",")
	w.operand(n, tested)
	w.insert(n.End, ")")
}

// logicalAssignment leaves the operator alone, so that the target is evaluated as before:
//
//	(S=0,tap(a||=(S=1,A,b), S||K))
func (w *walker) logicalAssignment(n *syntax.Node) {
	target, value := n.First, n.First.Next
	d := w.decide(kinds[n.Kind], n.Token, w.excerptAround(n, n, n.Token), assignedOrNot, func() Point {
		return w.point(n.Span(), arms(value, nil), target, value)
	})
	if !d.kept {
		w.inner(n)
		return
	}
	w.lines.enclose(d.Outcomes[0], value)
	w.withState(n, n.Start, n.End, func(state string) {
		look := func() { w.around(state+"||", d.counter(1), "") }
		w.openTap(n.Start, look)
		w.node(target)
		w.insert(value.Start, "(", state)
		w.around("=1,", d.counter(0), ",")
		w.named(target, value)
		w.insert(value.End, ")")
		w.shutTap(n.End, look)
	})
}

// named rewrites a value that a site has parted from its target. An anonymous
// function gets the target's name by being a property of that name: {f:()=>{}}.f
func (w *walker) named(target, value *syntax.Node) {
	if !value.Has(syntax.Anonymous) || target.Kind != syntax.Binding && !target.Has(syntax.Name) {
		w.node(value)
		return
	}
	name := w.text(target)
	if end := bytes.IndexAny(name, "!/ \t"); end >= 0 { // TypeScript's f! ??= ...
		name = name[:end]
	}
	key := string(name)
	if key == "__proto__" || bytes.IndexByte(name, '\\') >= 0 {
		key = `["` + key + `"]`
	}
	w.insert(value.Start, "{", key, ":")
	w.node(value)
	w.insert(value.End, "}.", string(name))
}

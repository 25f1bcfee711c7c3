package rewrite

import (
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// No code runs when a default is unused, so that is counted at a later checkpoint:
// the times it was passed, less the times the default's value was got. That is exact
// unless something in between can throw, which makes the decision Derived.
//
// A later default's value may throw too, but its own sites tell how often.

// defaults are those of one pattern or parameter list that wait for a checkpoint.
type defaults struct {
	waiting []waitingDefault
	// exact is the index from which they are still exact.
	exact int
}

type waitingDefault struct {
	decision
	// got counts the ends of its value. It is used's counter if the value is inert.
	got table.Counter
}

// hazard notes that what comes next may throw.
func (d *defaults) hazard() { d.exact = len(d.waiting) }

// settle takes the flow at a checkpoint.
func (d *defaults) settle(passed *table.Flow) {
	var thrownOrGot *table.Flow
	for i := len(d.waiting) - 1; i >= 0; i-- {
		waiting := d.waiting[i]
		got := table.Join(thrownOrGot, waiting.got.Flow())
		waiting.sum(1, passed, got)
		if waiting.partner == nil {
			waiting.Derived = i < d.exact
		}
		// For earlier defaults, add the times that this value began and did not end.
		if waiting.got != waiting.counter(0) {
			passed, thrownOrGot = table.Join(passed, waiting.counter(0).Flow()), got
		}
	}
	*d = defaults{}
}

// checkpoint writes a site between two texts, if any default waits for one.
func (w *walker) checkpoint(d *defaults, offset int32, before, after string) {
	if len(d.waiting) > 0 {
		c := w.unit.NewCounter()
		w.insert(offset)
		w.around(before, c, after)
		d.settle(c.Flow())
	}
}

// element rewrites any part of a pattern.
func (w *walker) element(n *syntax.Node, d *defaults) {
	switch n.Kind {
	case syntax.Binding:
		if w.withs > 0 {
			d.hazard()
		}
	case syntax.Default:
		w.defaulted(n, d)
	case syntax.Rest:
		w.element(n.First, d)
	case syntax.ArrayPattern:
		// The iterator is called before each element, and after the last.
		for element := n.First; element != nil; element = element.Next {
			d.hazard()
			w.element(element, d)
		}
		d.hazard()
	case syntax.ObjectPattern:
		d.hazard()
		for property := n.First; property != nil; property = property.Next {
			if property.Kind == syntax.Property {
				w.key(property.First, d)
			}
			d.hazard()
			w.element(last(property.First), d)
		}
	case syntax.Decorators:
		w.inner(n)
	default: // a reference, which may have a setter or be constant
		w.node(n)
		d.hazard()
	}
}

// key makes a checkpoint of a property's key, if that keeps a default exact.
func (w *walker) key(n *syntax.Node, d *defaults) {
	if d.exact == len(d.waiting) {
		w.node(n)
		return
	}
	switch {
	case n.Has(syntax.Computed):
		w.checkpoint(d, n.Start, "(", ",")
		w.node(n)
		w.insert(n.End, ")")
	case n.Has(syntax.Shorthand):
		w.checkpoint(d, n.Start, "[(", `,"`+string(w.text(n))+`")]:`)
	case n.Has(syntax.Name):
		w.checkpoint(d, n.Start, "[(", `,"`)
		w.insert(n.End, `")]`)
	default:
		w.checkpoint(d, n.Start, "[(", ",")
		w.insert(n.End, ")]")
	}
}

// defaulted writes a = (U,value), or a = [(U,value),G][0] if the value may throw.
func (w *walker) defaulted(n *syntax.Node, d *defaults) {
	target, value := n.First, n.First.Next
	decided := w.decide("default", n.Token, w.excerptAround(n, n, n.Token), usedOrNot, func() Point {
		return w.point(n.Span(), arms(value, nil), target, value)
	})
	waiting := waitingDefault{decided, decided.counter(0)}
	inert := value.Has(syntax.Inert) && w.withs == 0
	if !inert {
		waiting.got = w.unit.NewCounter()
	}
	// The target comes first in the text, but is given its value afterwards.
	if decided.kept {
		d.waiting = append(d.waiting, waiting)
	} else if !inert {
		d.hazard()
	}
	w.element(target, d)
	if !decided.kept {
		w.node(value)
		return
	}
	w.lines.enclose(decided.Outcomes[0], value)
	if w.insert(value.Start); !inert {
		w.write("[")
	}
	w.around("(", decided.counter(0), ",")
	w.named(target, value)
	if w.insert(value.End, ")"); !inert {
		w.around(",", waiting.got, "][0]")
	}
}

// declarator ends in a checkpoint that declares nothing: const {a = 1} = b, {} = (C,0)
func (w *walker) declarator(n *syntax.Node) {
	var d defaults
	w.element(n.First, &d)
	w.node(n.First.Next)
	w.checkpoint(&d, n.End, ",{}=(", ",0)")
}

func (w *walker) destructuring(n *syntax.Node) {
	var d defaults
	if !hasDefault(n.First) {
		w.element(n.First, &d)
		w.node(n.First.Next)
		return
	}
	w.insert(n.Start, "[")
	w.element(n.First, &d)
	w.node(n.First.Next)
	w.checkpoint(&d, n.End, ",", "")
	w.insert(n.End, "][0]")
}

func hasDefault(pattern *syntax.Node) bool {
	for n := pattern.First; n != nil; n = n.Next {
		if n.Kind == syntax.Default || n.Kind != syntax.Operand && hasDefault(n) {
			return true
		}
	}
	return false
}

// bindings calls found for each name that a pattern declares.
func bindings(n *syntax.Node, found func(*syntax.Node)) {
	switch n.Kind {
	case syntax.Binding:
		found(n)
	case syntax.Operand:
	default:
		for child := n.First; child != nil; child = child.Next {
			bindings(child, found)
		}
	}
}

package rewrite

import (
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// A decision is one being rewritten. It has counters even if it is not kept, since
// a neighbour's count may need them.
type decision struct {
	*table.Decision
	kept bool
	// partner is set for one that is kept in a projection. Its outcomes are final.
	partner *Site
}

func (d decision) counter(outcome int) table.Counter { return d.Outcomes[outcome].Counter }

// flow returns the control that takes an outcome.
func (d decision) flow(outcome int) *table.Flow {
	if !d.kept {
		return table.Unknown
	}
	return d.counter(outcome).Flow()
}

// sum makes an outcome a difference of flows.
func (d decision) sum(outcome int, sum, less *table.Flow) {
	if d.partner == nil {
		d.Outcomes[outcome].Sum, d.Outcomes[outcome].Less = sum, less
	}
}

var (
	trueFalse       = []string{"true", "false"}
	evaluatedOrNot  = []string{"evaluated", "skipped"}
	assignedOrNot   = []string{"assigned", "skipped"}
	usedOrNot       = []string{"used", "unused"}
	bodyOrExhausted = []string{"body", "exhausted"}
	caughtOrNot     = []string{"caught", "not caught"}
)

// decide records a decision. describe gives its Anchors, Extent and Arms, if anyone asks.
func (w *walker) decide(kind branch.Kind, offset int32, text string, names []string, describe func() Point) decision {
	d := decision{Decision: newDecision(len(names))}
	d.Kind, d.Text = kind, text
	d.Line, d.Column = w.lines.position(offset)
	d.kept, d.partner = w.choose(kind, offset, describe)
	if p := d.partner; p != nil && (p.Decision == nil || p.Decision.Kind != kind ||
		!slices.EqualFunc(p.Decision.Outcomes, names, func(o *table.Outcome, name string) bool { return o.Name == name })) {
		d.kept, d.partner = false, nil
	}
	for i, o := range d.Outcomes {
		if o.Name = names[i]; d.partner == nil {
			o.Counter = w.unit.NewCounter()
			continue
		}
		compiled := d.partner.Decision
		o.Counter, o.Sum, o.Less = compiled.Outcomes[i].Counter, compiled.Outcomes[i].Sum, compiled.Outcomes[i].Less
		d.Derived = compiled.Derived
	}
	if d.kept {
		w.owner.Decisions = append(w.owner.Decisions, d.Decision)
		w.sites = append(w.sites, Site{Offset: int(offset), Decision: d.Decision})
	}
	return d
}

func newDecision(outcomes int) *table.Decision {
	if outcomes == 2 { // nearly all are, and take one allocation
		all := &struct {
			table.Decision
			list     [2]*table.Outcome
			outcomes [2]table.Outcome
		}{}
		all.list = [2]*table.Outcome{&all.outcomes[0], &all.outcomes[1]}
		all.Outcomes = all.list[:]
		return &all.Decision
	}
	d := &table.Decision{Outcomes: make([]*table.Outcome, outcomes)}
	for i := range d.Outcomes {
		d.Outcomes[i] = &table.Outcome{}
	}
	return d
}

// choose asks the caller about a point.
func (w *walker) choose(kind branch.Kind, offset int32, describe func() Point) (kept bool, partner *Site) {
	if w.keep == nil && w.partner == nil {
		return true, nil
	}
	p := describe()
	p.Kind, p.Offset = kind, int(offset)
	if w.partner == nil {
		return w.keep(p), nil
	}
	partner = w.partner(p)
	return partner != nil, partner
}

// point describes a construct whose anchors are the starts of nodes, any of which may be nil.
func (w *walker) point(extent syntax.Span, arms []syntax.Span, anchors ...*syntax.Node) Point {
	p := Point{Extent: extent, Arms: arms, Anchors: make([]int, len(anchors))}
	for i, n := range anchors {
		switch {
		case n == nil || n.Start == n.End:
			p.Anchors[i] = -1
		case n.Kind == syntax.Operand || n.Kind == syntax.Evaluation:
			p.Anchors[i] = syntax.FirstToken(w.source, int(n.Start))
		default:
			p.Anchors[i] = int(n.Start)
		}
	}
	return p
}

// arms returns the spans of nodes, any of which may be nil.
func arms(nodes ...*syntax.Node) []syntax.Span {
	spans := make([]syntax.Span, len(nodes))
	for i, n := range nodes {
		if n != nil {
			spans[i] = n.Span()
		}
	}
	return spans
}

// between stands for text that has no node.
func between(start, end int32) *syntax.Node { return &syntax.Node{Start: start, End: end} }

func (w *walker) text(n *syntax.Node) []byte { return w.source[n.Start:n.End] }

func (w *walker) excerpt(n *syntax.Node) string { return table.Excerpt(w.text(n)) }

// excerptAround is for a token in what may be a long expression, and that follows operand.
func (w *walker) excerptAround(n, operand *syntax.Node, token int32) string {
	return table.ExcerptAround(w.text(n), int(operand.Start-n.Start), int(token-n.Start))
}

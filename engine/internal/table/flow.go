package table

// A Flow is the control that reaches a point in a function: one counter's, or
// the sum of other flows. The nil Flow is that of unreachable code.
//
// Control splits only at decisions, which start new flows, so no counter reaches
// a point twice.
type Flow struct {
	counter Counter
	sum     bool
	terms   []*Flow
	// derived marks a flow that is its terms minus those in less.
	derived bool
	less    []*Flow
	// leaks marks a flow that is at most its terms.
	leaks bool
}

// Unknown is control that no counter sees. A line that it reaches, alone or in a
// sum, has no count.
var Unknown = &Flow{sum: true}

// Flow returns the control that passes the counter.
func (c Counter) Flow() *Flow { return &Flow{counter: c} }

// Join returns the control of all the flows together.
func Join(flows ...*Flow) *Flow {
	joined := NewJunction()
	for _, flow := range flows {
		joined.Add(flow)
	}
	switch len(joined.terms) {
	case 0:
		return nil
	case 1:
		return joined.terms[0]
	}
	return joined
}

// Derive returns the control that is inferred from other flows, because what goes
// into a piece of code comes out of it. Calls in flight make that a little untrue.
func Derive(plus, minus []*Flow) *Flow {
	return &Flow{sum: true, derived: true, terms: plus, less: minus}
}

// NewJunction returns a flow whose terms are not all known yet: a label's, or
// the head of a loop that has no condition.
func NewJunction() *Flow { return &Flow{sum: true} }

// Add leads more control into a junction.
func (f *Flow) Add(term *Flow) {
	if term != nil {
		f.terms = append(f.terms, term)
	}
}

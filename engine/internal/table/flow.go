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

// Leak returns what is left of the flow after code that may not go on, such as a call.
// No counter sees that, so the flow's count is only an upper bound of it.
func (f *Flow) Leak() *Flow {
	if f == nil || f.leaks {
		return f
	}
	return &Flow{sum: true, terms: []*Flow{f}, leaks: true}
}

// Leaks reports whether any part of the flow has passed a Leak.
func (f *Flow) Leaks() bool {
	return f.has(func(part *Flow) bool { return part.leaks }, map[*Flow]bool{})
}

// Includes reports whether control comes here from a junction without passing a counter.
func (f *Flow) Includes(junction *Flow) bool {
	return f.has(func(part *Flow) bool { return part == junction }, map[*Flow]bool{})
}

func (f *Flow) has(wanted func(*Flow) bool, seen map[*Flow]bool) bool {
	if f == nil || !f.sum || f.derived || seen[f] {
		return false
	}
	if wanted(f) {
		return true
	}
	seen[f] = true
	for _, term := range f.terms {
		if term.has(wanted, seen) {
			return true
		}
	}
	return false
}

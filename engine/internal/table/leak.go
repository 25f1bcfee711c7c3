package table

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

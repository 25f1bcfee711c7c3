package report

import (
	"math"

	"github.com/branchd/branchd/branch"
)

// A reading is a count, with all that is known of how far it can be trusted.
type reading struct {
	count    uint64
	evidence branch.Evidence
	// bound is how far it may be off for certain, and margin how far by chance.
	bound, margin uint64
	// short marks a JavaScript default's "unused", which may be too low by any amount.
	short bool
}

func readingOf(f *branch.Function, count uint64, evidence branch.Evidence, margin uint64) reading {
	r := reading{count: count, evidence: evidence, margin: margin}
	// A sum of a derived count and a weaker one has the latter's evidence, and still the bound.
	if evidence != branch.Exact {
		r.bound = f.Bound
	}
	return r
}

func callsOf(f *branch.Function) reading {
	r := readingOf(f, f.Calls, f.Evidence, f.Margin)
	if f.CallsUnknown {
		r.evidence = branch.Partial
	}
	return r
}

// timesOf reads how often a decision went any way.
func timesOf(f *branch.Function, d *branch.Decision) reading {
	r := readingOf(f, decided(d), d.Evidence, d.Margin)
	r.short = derivedDefault(d)
	r.bound = times(r.bound, len(d.Outcomes))
	return r
}

func countOf(f *branch.Function, d *branch.Decision, o branch.Outcome) reading {
	r := readingOf(f, o.Count, d.Evidence, d.Margin)
	// Of a derived default only "unused" is a difference.
	if r.short = derivedDefault(d) && o.Name == "unused"; derivedDefault(d) && !r.short {
		return reading{count: o.Count, evidence: branch.Exact}
	}
	return r
}

func derivedDefault(d *branch.Decision) bool {
	return d.Evidence == branch.Derived && d.Kind == "default"
}

// ran reports whether the count shows that the code ran.
func (r reading) ran() bool { return r.count > r.bound }

// missed reports whether the count is a zero that stands against coverage. A short one
// does, since leaving it out would overstate what the tests reach.
func (r reading) missed() bool {
	return r.count == 0 && r.bound == 0 && watchedThroughout(r.evidence)
}

// absent reports whether the count shows that the code ran no more often than the bound.
func (r reading) absent() bool { return r.count == 0 && !r.short && watchedThroughout(r.evidence) }

func (r reading) exact() bool { return r.bound == 0 && !r.short && watchedThroughout(r.evidence) }

// watchedThroughout reports whether counts of that evidence miss no part of the window.
func watchedThroughout(e branch.Evidence) bool { return e == branch.Exact || e == branch.Derived }

// spell returns the count with its mark: "12±2", "~1.2M" or "≥12".
func (r reading) spell(digits func(uint64) string) string {
	switch {
	case r.exact():
		return digits(r.count)
	case r.evidence == branch.Derived && !r.short:
		return digits(r.count) + "±" + grouped(r.bound)
	case r.evidence == branch.Burst && (r.ran() || r.bound == 0):
		return "~" + digits(r.count)
	case r.evidence == branch.Burst:
		return "~" + digits(r.count) + "±" + grouped(r.bound)
	}
	least := digits(r.count - min(r.count, plus(r.bound, r.margin)))
	if r.margin > 0 {
		return "≥~" + least
	}
	return "≥" + least
}

// plus and times saturate.
func plus(a, b uint64) uint64 { return a + min(b, math.MaxUint64-a) }

func times(a uint64, n int) uint64 {
	if n > 0 && a > math.MaxUint64/uint64(n) {
		return math.MaxUint64
	}
	return a * uint64(n)
}

func totalOf(counts []uint64) (n uint64) {
	for _, count := range counts {
		n = plus(n, count)
	}
	return n
}

// decided returns how often a decision went any way.
func decided(d *branch.Decision) (n uint64) {
	for _, o := range d.Outcomes {
		n = plus(n, o.Count)
	}
	return n
}

// entryOf reads whether a function ran: its calls, or else what it decided or was sampled
// at, since a call that began before the window is not among Calls.
func entryOf(f *branch.Function, whole bool) reading {
	r := callsOf(f)
	if r.ran() {
		return r
	}
	if !whole && f.CPU > 0 {
		return reading{count: 1, evidence: branch.Partial}
	}
	never := whole && r.missed()
	for i := range f.Decisions {
		for _, o := range f.Decisions[i].Outcomes {
			switch count := countOf(f, &f.Decisions[i], o); {
			case count.ran():
				return reading{count: 1, evidence: branch.Partial}
			case !never:
				r.count, r.bound = max(r.count, count.count), max(r.bound, count.bound)
			}
		}
	}
	return r
}

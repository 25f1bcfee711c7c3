package table

import (
	"slices"

	"github.com/branchd/branchd/branch"
)

// Link is Add without values, which also says what each of the unit's counters is for.
func (r *Resolver) Link(encoded []byte) (*Links, error) {
	l := &Links{Owners: map[Counter]branch.Step{}, used: map[int]bool{}}
	err := r.add(encoded, nil, l)
	for _, counters := range l.Functions {
		slices.Sort(counters)
	}
	return l, err
}

// Links say what each counter is for. A decoder gathers them as it goes, unless they are nil.
type Links struct {
	// Functions has the counters from which each function's counts come, in the
	// order in which a Resolver yields functions. Some may have no site.
	Functions [][]Counter
	// Owners has the outcome of each counter that counts one outcome by itself.
	Owners map[Counter]branch.Step
	// Derives says that some count is derived from a difference of counters.
	Derives bool

	// These are of the present file. No two functions share a term that holds a counter.
	file string
	sums [][]int
	used map[int]bool
	// begun is how many of its functions begin before the latest line, and open lists those that may hold it.
	begun int
	open  []int
}

func (l *Links) beginFile(name string) {
	if l != nil {
		l.file, l.sums, l.begun, l.open = name, nil, 0, nil
		clear(l.used)
	}
}

func (l *Links) beginSum(derived bool) {
	if l != nil {
		l.sums, l.Derives = append(l.sums, nil), l.Derives || derived
	}
}

func (l *Links) addToSum(term int) {
	if l != nil {
		l.sums[len(l.sums)-1] = append(l.sums[len(l.sums)-1], term)
	}
}

func (l *Links) beginFunction() {
	if l != nil {
		l.Functions = append(l.Functions, nil)
	}
}

// use gives the present function all the counters under a term.
func (l *Links) use(term int) {
	if l != nil {
		l.give(len(l.Functions)-1, term)
	}
}

// line gives the counters that only lines need to the function around them. Lines come in order.
func (l *Links) line(functions []branch.Function, line, term int) {
	if l == nil || len(functions) > len(l.Functions) { // the latter if it is damaged
		return
	}
	for ; l.begun < len(functions) && functions[l.begun].Lines.First < line; l.begun++ {
		l.open = append(l.open, l.begun)
	}
	for ; len(l.open) > 0; l.open = l.open[:len(l.open)-1] {
		if i := l.open[len(l.open)-1]; line <= functions[i].Lines.Last {
			if !functions[i].TopLevel {
				l.give(len(l.Functions)-len(functions)+i, term)
			}
			return
		}
	}
}

func (l *Links) give(function, term int) {
	counters := &l.Functions[function]
	for todo := []int{term}; len(todo) > 0; {
		term, todo = todo[len(todo)-1], todo[:len(todo)-1]
		switch {
		case l.used[term]:
		case term >= 0:
			*counters = append(*counters, Counter(term))
		case ^term < len(l.sums):
			todo = append(todo, l.sums[^term]...)
		}
		l.used[term] = true
	}
}

func (l *Links) outcome(d *branch.Decision, name string, sum, less int, hasLess bool) {
	if l == nil {
		return
	}
	if l.use(sum); hasLess {
		l.use(less)
	}
	if sum >= 0 && (!hasLess || less < 0 && ^less < len(l.sums) && len(l.sums[^less]) == 0) {
		l.Owners[Counter(sum)] = branch.Step{File: l.file, Line: d.Line, Column: d.Column, Kind: d.Kind, Outcome: name}
	}
}

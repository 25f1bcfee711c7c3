package table

import (
	"slices"

	"github.com/branchd/branchd/branch"
)

// Functions returns the counters from which each function's counts come, in the
// order in which a Resolver yields functions. Some may have no site.
func Functions(encoded []byte) ([][]Counter, error) {
	l, err := readLinks(encoded)
	for _, counters := range l.functions {
		slices.Sort(counters)
	}
	return l.functions, err
}

// Owners returns the outcome of each counter that counts one outcome by itself.
func Owners(encoded []byte) (map[Counter]branch.Step, error) {
	l, err := readLinks(encoded)
	return l.owners, err
}

// Derives reports whether any count is derived from a difference of counters.
func Derives(encoded []byte) (bool, error) {
	l, err := readLinks(encoded)
	return l.derives, err
}

func readLinks(encoded []byte) (*links, error) {
	r := Resolver{links: &links{owners: map[Counter]branch.Step{}, used: map[int]bool{}}}
	if err := r.Add(encoded, nil); err != nil {
		return &links{}, err
	}
	return r.links, nil
}

// links gathers what each counter is for, as a decoder goes. A nil one does nothing.
type links struct {
	functions [][]Counter
	owners    map[Counter]branch.Step
	derives   bool

	// These are of the present file. No two functions share a term that holds a counter.
	file string
	sums [][]int
	used map[int]bool
	// begun is how many of its functions begin before the latest line, and open lists those that may hold it.
	begun int
	open  []int
}

func (l *links) beginFile(name string) {
	if l != nil {
		l.file, l.sums, l.begun, l.open = name, nil, 0, nil
		clear(l.used)
	}
}

func (l *links) beginSum(derived bool) {
	if l != nil {
		l.sums, l.derives = append(l.sums, nil), l.derives || derived
	}
}

func (l *links) addToSum(term int) {
	if l != nil {
		l.sums[len(l.sums)-1] = append(l.sums[len(l.sums)-1], term)
	}
}

func (l *links) beginFunction() {
	if l != nil {
		l.functions = append(l.functions, nil)
	}
}

// use gives the present function all the counters under a term.
func (l *links) use(term int) {
	if l != nil {
		l.give(len(l.functions)-1, term)
	}
}

// line gives the counters that only lines need to the function around them. Lines come in order.
func (l *links) line(functions []branch.Function, line, term int) {
	if l == nil || len(functions) > len(l.functions) { // the latter if it is damaged
		return
	}
	for ; l.begun < len(functions) && functions[l.begun].Lines.First < line; l.begun++ {
		l.open = append(l.open, l.begun)
	}
	for ; len(l.open) > 0; l.open = l.open[:len(l.open)-1] {
		if i := l.open[len(l.open)-1]; line <= functions[i].Lines.Last {
			if !functions[i].TopLevel {
				l.give(len(l.functions)-len(functions)+i, term)
			}
			return
		}
	}
}

func (l *links) give(function, term int) {
	counters := &l.functions[function]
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

func (l *links) outcome(d *branch.Decision, name string, sum, less int, hasLess bool) {
	if l == nil {
		return
	}
	if l.use(sum); hasLess {
		l.use(less)
	}
	if sum >= 0 && (!hasLess || less < 0 && ^less < len(l.sums) && len(l.sums[^less]) == 0) {
		l.owners[Counter(sum)] = branch.Step{File: l.file, Line: d.Line, Column: d.Column, Kind: d.Kind, Outcome: name}
	}
}

package flow

import (
	"maps"
	"slices"

	"github.com/branchd/branchd/internal/object/x86"
)

// A hiddenEntry is a way into the middle of a function that has no counter: a case of a switch, a
// handler of exceptions, or the way back of a loop without a conditional jump.
type hiddenEntry struct {
	unknown
	// at and end bound its path. A case at the start of a function's cold part has none, since that is counted as an entry.
	at, end int32
	target  int32
	// table is nil unless it is a case.
	table *table
}

// fitCases gives all hidden entries their counts, and adds those to the flow.
func (n *inference) fitCases() []*hiddenEntry {
	entries := n.findHiddenEntries()
	byEnd := map[int32][]*unknown{}
	for _, e := range entries {
		if e.end >= 0 {
			byEnd[e.end] = append(byEnd[e.end], &e.unknown)
		}
	}
	sums := slices.Concat(n.tableSums(entries, byEnd), n.calleeSums(entries))
	for _, end := range slices.Sorted(maps.Keys(byEnd)) {
		if short, known := n.shortfall(end); known {
			sums = append(sums, &sum{terms: byEnd[end], total: short})
		}
	}
	n.guess(entries, sums)
	// A conditional jump's count is surer than the rest, so it is the first to solve and the last to fit.
	surestFirst := slices.Clone(sums)
	slices.Reverse(surestFirst)
	solve(surestFirst)
	fit(sums)
	estimated := 0.0
	for _, e := range entries {
		if n.pour(e.at, e.count); e.at < 0 {
			n.byTable[n.instructions[e.target].function] += e.count
		}
		for i := e.at; i != e.end && !e.solved; i = n.next[i] {
			estimated += e.count
		}
	}
	n.Estimated = estimated / max(n.instructionsRun(), 1)
	return entries
}

func (n *inference) instructionsRun() (all float64) {
	for _, count := range n.ran {
		all += count
	}
	return all
}

func (n *inference) findHiddenEntries() (entries []*hiddenEntry) {
	add := func(i int32, t *table) {
		e := &hiddenEntry{at: i, end: n.endOf(i), target: i, table: t}
		if t != nil && (n.functionOf(i).first == i && !n.EntriesUnknown[n.instructions[i].at] || !n.isCounted(i)) {
			e.at, e.end = -1, -1
		}
		entries = append(entries, e)
	}
	for index, f := range n.functions {
		if !n.active[index] {
			continue
		}
		if n.EntriesUnknown[f.Start] {
			add(f.first, nil)
		}
		for _, t := range f.tables {
			for _, i := range t.targets {
				add(i, t)
			}
		}
		reached := true
		for i := f.first; i < f.limit; i++ {
			in := &n.instructions[i]
			if !reached && !in.leads && !in.padding {
				add(i, nil)
			}
			reached = (reached || in.leads || !in.padding) && (in.kind == x86.Other || in.kind == x86.Conditional || in.calls())
		}
	}
	for _, i := range n.loops {
		if n.isCounted(i) {
			add(i, nil)
		}
	}
	return entries
}

// tableSums say that all that goes through a table comes to one of its cases.
func (n *inference) tableSums(entries []*hiddenEntry, byEnd map[int32][]*unknown) (sums []*sum) {
	cases := casesByTable(entries)
	for _, e := range entries {
		t := e.table
		if t == nil || len(t.jumps) == 0 || cases[t][0] != e {
			continue
		}
		s, own := new(sum), map[*unknown]bool{}
		for _, c := range cases[t] {
			// One that goes straight through the table again would be on both sides.
			if own[&c.unknown] = true; !slices.Contains(t.jumps, c.end) {
				s.terms = append(s.terms, &c.unknown)
			}
		}
		for _, jump := range t.jumps {
			s.total += n.ran[jump]
			s.extra = append(s.extra, slices.DeleteFunc(slices.Clone(byEnd[jump]), func(u *unknown) bool { return own[u] })...)
		}
		sums = append(sums, s)
	}
	return sums
}

func casesByTable(entries []*hiddenEntry) map[*table][]*hiddenEntry {
	cases := map[*table][]*hiddenEntry{}
	for _, e := range entries {
		if e.table != nil {
			cases[e.table] = append(cases[e.table], e)
		}
	}
	return cases
}

// calleeSums say that the calls of a function add up to its entries.
func (n *inference) calleeSums(entries []*hiddenEntry) (sums []*sum) {
	unexplained, calledUnseen := n.unexplainedEntries(), map[int32]bool{}
	for i := range int32(len(n.instructions)) {
		if n.enters(i) && !n.isCounted(i) {
			calledUnseen[n.instructions[i].to] = true
		}
	}
	byCallee := map[int32]*sum{}
	add := func(e *hiddenEntry, to int32) {
		if !n.isCounted(to) || n.EntriesUnknown[n.instructions[to].at] {
			return
		}
		if byCallee[to] == nil {
			// A cold part's address is in its table, and of no use to anything else.
			byCallee[to] = &sum{total: unexplained[n.instructions[to].function], atMost: n.functionOf(to).pointedTo && e.at >= 0 || calledUnseen[to]}
			sums = append(sums, byCallee[to])
		}
		byCallee[to].terms = append(byCallee[to].terms, &e.unknown)
	}
	for _, e := range entries {
		if e.at < 0 {
			add(e, e.target)
		}
		for i := e.at; i >= 0; i = n.next[i] {
			if n.enters(i) && n.instructions[i].kind != x86.Conditional {
				add(e, n.instructions[i].to)
			}
		}
	}
	return sums
}

// guess goes by the samples in the code that only one entry leads to. Without any, it supposes a fraction of one.
func (n *inference) guess(entries []*hiddenEntry, sums []*sum) {
	needed, sharers, samples := map[*unknown]bool{}, map[int32]int{}, 0.0
	for _, s := range sums {
		for _, u := range s.terms {
			needed[u] = needed[u] || !s.atMost
		}
	}
	for _, e := range entries {
		for i := e.at; i >= 0; i = n.next[i] {
			sharers[i]++
		}
	}
	for at, count := range n.Samples {
		if n.isCounted(n.index(at)) {
			samples += float64(count)
		}
	}
	perSample := max(n.instructionsRun()/max(samples, 1), 1)
	for _, e := range entries {
		own, length := 0.0, 0.0
		for i := e.at; i >= 0 && (i == e.at || sharers[i] == 1 && n.ran[i] == 0); i = n.next[i] {
			own, length = own+float64(n.Samples[n.instructions[i].at]), length+1
		}
		if e.at >= 0 && n.ran[e.at] > 0 {
			own = 0
		}
		switch {
		case own > 0:
		case e.table != nil && needed[&e.unknown]:
			own = 0.1
		case e.table != nil && slices.ContainsFunc(e.table.jumps, func(jump int32) bool { return n.ran[jump] > 0 }):
			own = 0.01 // it is worse to call hot code cold than the reverse
		case needed[&e.unknown]:
			own = 0.001 // exceptions are rare
		}
		e.count = own / max(length, 1) * perSample
	}
}

// addTableEdges shares each case among the jumps through its table.
func (n *inference) addTableEdges(entries []*hiddenEntry) {
	for t, cases := range casesByTable(entries) {
		through := 0.0
		for _, jump := range t.jumps {
			through += n.ran[jump]
		}
		for _, jump := range t.jumps {
			for _, c := range cases {
				if through > 0 {
					n.take(n.instructions[jump].at, n.instructions[c.target].at, c.count*n.ran[jump]/through)
				}
			}
		}
	}
}

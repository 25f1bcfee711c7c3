package report

import (
	"cmp"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/literal"
)

const (
	// A decision is balanced if two outcomes each hold from 40% to 60% of it, for certain.
	leastBalanced, mostBalanced = 0.4, 0.6
	// It is hot if it was decided hotCount times, and once for each hotRatio times of the hottest.
	hotCount, hotRatio = 1000, 1000
)

// answers are what a profile says when it is asked the usual questions.
type answers struct {
	// Each list of decisions has the hottest first.
	balanced []located
	// unseenOutcomes were decided but have an outcome that was not seen. Of those, oneWay have only one other.
	unseenOutcomes, oneWay []located
	// unseenFunctions have the longest first.
	unseenFunctions []locatedFunction
	// ranElsewhere holds what is not known to be absent in some version of a file that has several.
	ranElsewhere map[codeName]bool
}

// A codeName names a function, or an outcome in it, in any version of its file.
type codeName struct {
	file, function, text, outcome string
	kind                          branch.Kind
}

func (d located) nameOf(o branch.Outcome) codeName {
	return codeName{d.file.Name, d.functionKey(), literal.Key(d.file.Name, d.Text), o.Name, d.Kind}
}

// answersOf takes what hottestDecisions and hottestJumps return.
func answersOf(p *branch.Profile, decisions, jumps []located) *answers {
	a := &answers{balanced: slices.Concat(balanced(decisions), balanced(jumps)), ranElsewhere: map[codeName]bool{}}
	for _, d := range decisions {
		for _, o := range d.Outcomes {
			if d.versioned && o.Count > 0 {
				a.ranElsewhere[d.nameOf(o)] = true
			}
		}
	}
	for _, d := range decisions {
		// Of a decision that was never decided, some other zero tells.
		if !d.count(d.likeliest()).ran() || len(a.unseen(d, storedName)) == 0 {
			continue
		}
		if a.unseenOutcomes = append(a.unseenOutcomes, d); a.goesOneWay(d) {
			a.oneWay = append(a.oneWay, d)
		}
	}
	a.findUnseenFunctions(p)
	return a
}

// balanced returns the hot decisions that go two ways about equally often.
func balanced(hottest []located) (found []located) {
	for _, d := range hottest {
		// Probes are placed on hot jumps alone.
		if d.Evidence != branch.Probe && (d.decided < hotCount && d.jump == nil || d.decided < hottest[0].decided/hotRatio) {
			continue
		}
		even := 0
		for _, o := range d.Outcomes {
			i := d.interval(o)
			if i == nil && d.times().exact() {
				i = &interval{d.share(o), d.share(o)}
			}
			if i != nil && i[0] >= leastBalanced && i[1] <= mostBalanced {
				even++
			}
		}
		if even == 2 {
			found = append(found, d)
		}
	}
	return found
}

func (a *answers) absent(d located, o branch.Outcome) bool {
	return d.count(o).absent() && (!d.versioned || !a.ranElsewhere[d.nameOf(o)])
}

// unseen returns the outcomes of a decision that were not seen, each as name calls it.
func (a *answers) unseen(d located, name func(branch.Outcome) string) (names []string) {
	for _, o := range d.Outcomes {
		if !o.Ignored && a.absent(d, o) {
			names = append(names, name(o))
		}
	}
	return names
}

func storedName(o branch.Outcome) string { return o.Name }

func (a *answers) goesOneWay(d located) bool {
	ways := 0
	for _, o := range d.Outcomes {
		if !a.absent(d, o) {
			ways++
		}
	}
	return ways == 1
}

func (a *answers) findUnseenFunctions(p *branch.Profile) {
	// Among the profiles of a sum, one that had no counters may still have sampled a function.
	type sampledName struct{ path, function string }
	inSamples := map[sampledName]bool{}
	if !p.Whole && len(p.Files) > 0 {
		for _, f := range sampledFunctions(p) {
			inSamples[sampledName{f.first.File, f.first.Function}] = true
		}
	}
	name := func(f locatedFunction) codeName {
		return codeName{file: f.file.Name, function: nameKey(f.file, f.Name)}
	}
	for f := range eachFunction(p) {
		switch absent := entryOf(f.Function, p.Whole).absent(); {
		case f.TopLevel:
		case !absent && f.versioned:
			a.ranElsewhere[name(f)] = true
		case absent && !f.Ignored && !inSamples[sampledName{f.file.Path, f.Name}]:
			a.unseenFunctions = append(a.unseenFunctions, f)
		}
	}
	a.unseenFunctions = slices.DeleteFunc(a.unseenFunctions, func(f locatedFunction) bool { return a.ranElsewhere[name(f)] })
	slices.SortStableFunc(a.unseenFunctions, func(a, b locatedFunction) int { return cmp.Compare(b.weight(), a.weight()) })
}

// weight is a function's lines, or about as many as its bytes of code stand for.
func (f locatedFunction) weight() int {
	const bytesALine = 16
	if byAddress(f.file) {
		return f.length() / bytesALine
	}
	return f.length()
}

func (f locatedFunction) length() int { return f.Lines.Last - f.Lines.First + 1 }

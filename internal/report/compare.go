package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/literal"
)

const (
	// leastMove is the least change of a share that is worth telling.
	leastMove = 0.05
	// falseAlarm is the chance that a comparison of two like profiles finds any move at all.
	falseAlarm = 0.05
)

// A comparison says how the decisions of a profile differ from those of its base.
// It speaks only of those that the profile decided.
type comparison struct {
	// moved has the largest change first.
	moved []move
	// unmatched have no certain counterpart in the base. unsure have one that was
	// never decided, or either of the two may be short.
	compared, unmatched, unsure int
	// changedFiles are those whose source differs.
	changedFiles []string
}

// A match is a decision, and the same one in the base.
type match struct {
	now, before   located
	sourceChanged bool
}

// A move is a match, with the index of the outcome whose share changed most.
type move struct {
	match
	outcome int
	// Both intervals allow for the number of comparisons.
	interval, baseInterval interval
}

func (m move) share() float64     { return m.now.share(m.now.Outcomes[m.outcome]) }
func (m move) baseShare() float64 { return m.before.share(m.before.Outcomes[m.outcome]) }
func (m move) size() float64      { return math.Abs(m.share() - m.baseShare()) }

// compare finds the decisions whose bias moved. Even exact counts are a draw from what the
// program might have been given, so every share gets an interval here. A move needs two
// intervals that do not meet, each wide enough for all the shares that were compared.
func compare(p, base *branch.Profile) *comparison {
	c := &comparison{}
	matches := slices.DeleteFunc(c.match(p, base), func(m match) bool { return !m.now.comparable() || !m.before.comparable() })
	c.compared, c.unsure = len(matches), c.unsure-len(matches)
	shares := 0
	for _, m := range matches {
		if n := len(m.now.Outcomes); n > 2 {
			shares += n
		} else {
			shares++ // the one follows from the other
		}
	}
	z := math.Sqrt2 * math.Erfcinv(falseAlarm/float64(max(shares, 1)))
	for _, m := range matches {
		var largest *move
		for i, o := range m.now.Outcomes {
			next := move{m, i, m.now.chance(o, z), m.before.chance(m.before.Outcomes[i], z)}
			apart := next.interval[0] > next.baseInterval[1] || next.interval[1] < next.baseInterval[0]
			// Of two outcomes, the first tells the story, whatever rounding does.
			const rounding = 1e-9
			if apart && next.size() >= leastMove-rounding && (largest == nil || next.size() > largest.size()+rounding) {
				largest = new(next)
			}
		}
		if largest != nil {
			c.moved = append(c.moved, *largest)
		}
	}
	slices.SortStableFunc(c.moved, func(a, b move) int { return cmp.Compare(b.size(), a.size()) })
	return c
}

func (d located) comparable() bool {
	return d.decided > 0 && (sampledEvidence(d.Evidence) || watchedThroughout(d.Evidence) && !derivedDefault(d.Decision))
}

// match pairs what the profile decided with the base, and counts each pair as unsure.
func (c *comparison) match(p, base *branch.Profile) (matches []match) {
	add := func(now, before located, sourceChanged bool) {
		switch {
		case now.decided == 0:
		case before.Decision == nil:
			c.unmatched++
		default:
			c.unsure++
			matches = append(matches, match{now, before, sourceChanged})
		}
	}
	for i := range p.Files {
		now := slices.Collect(eachDecision(p, i))
		counterparts, changed := make([]located, len(now)), false
		if j := counterpartFile(base, &p.Files[i]); j >= 0 {
			before := slices.Collect(eachDecision(base, j))
			if changed = base.Files[j].Hash != p.Files[i].Hash && p.Files[i].Binary == nil; changed {
				counterparts = matchByText(now, before)
				c.changedFiles = append(c.changedFiles, p.Files[i].Name)
			} else {
				counterparts = matchUnique(now, before, positionKey)
			}
		}
		for k, d := range now {
			add(d, counterparts[k], changed)
		}
	}
	c.changedFiles = slices.Compact(c.changedFiles)
	// Another build may invert or move any jump, so only the same one can be compared.
	before := jumpsByAddress(hottestJumps(base))
	for _, d := range hottestJumps(p) {
		counterpart := before[addressOf(d.jump.At)]
		if counterpart.Decision != nil && (counterpart.Text != d.Text || counterpart.function != d.function) {
			counterpart = located{}
		}
		add(d, counterpart, false)
	}
	return matches
}

// counterpartFile returns the index of the same file in base, else that of the version
// that was watched longest, else -1.
func counterpartFile(base *branch.Profile, file *branch.File) int {
	best := -1
	i, _ := slices.BinarySearchFunc(base.Files, file.Name, func(f branch.File, name string) int { return cmp.Compare(f.Name, name) })
	for ; i < len(base.Files) && base.Files[i].Name == file.Name; i++ {
		if best < 0 || cmp.Or(cmp.Compare(likeness(&base.Files[i], file), likeness(&base.Files[best], file)), cmp.Compare(base.Files[i].Watched, base.Files[best].Watched)) > 0 {
			best = i
		}
	}
	return best
}

func likeness(a, b *branch.File) (n int) {
	for _, same := range []bool{a.Build.Key == b.Build.Key && a.Build.Key != "", a.Hash == b.Hash, a.Build.Path == b.Build.Path} {
		if n *= 2; same {
			n++
		}
	}
	return n
}

func positionKey(d located) string {
	if d.Address != 0 {
		return jumpKey(d)
	}
	key := fmt.Appendf(nil, "%d %d %q", d.Line, d.Column, d.Kind)
	for _, o := range d.Outcomes {
		key = fmt.Appendf(key, " %q", o.Name)
	}
	return string(key)
}

// functionKey is the name of a decision's function, whether or not that was restored.
func (d located) functionKey() string { return nameKey(d.file, d.function) }

func nameKey(file *branch.File, function string) string {
	if file.Build.Key != "" {
		return function
	}
	return literal.HideName(file.Name, function)
}

// jumpKey is the same for a counted jump only in the same build, since another may invert or move it.
func jumpKey(d located) string { return fmt.Sprintf("%q %x", d.file.Build.Key, d.Address) }

// textKey names a decision by what survives an edit elsewhere in its file. Only one of two
// versions is likely to be at hand, so literals take no part.
func textKey(d located) string {
	if d.Address != 0 {
		return jumpKey(d)
	}
	key := fmt.Appendf(nil, "%q %q %q", d.functionKey(), d.Kind, literal.Key(d.file.Name, d.Text))
	for _, o := range d.Outcomes {
		key = fmt.Appendf(key, " %q", o.Name)
		// Clauses are named by their order, so their place is the only sign that they were not swapped.
		if isCase(o) && len(o.Encloses) > 0 {
			key = fmt.Appendf(key, " %d", o.Encloses[0].First-d.Line)
		}
	}
	return string(key)
}

// matchUnique returns for each of now the one of before with its key, if no other has that key.
func matchUnique(now, before []located, key func(located) string) []located {
	byKey, inNow := map[string][]located{}, map[string]int{}
	for _, d := range before {
		k := key(d)
		byKey[k] = append(byKey[k], d)
	}
	keys := make([]string, len(now))
	for i, d := range now {
		keys[i] = key(d)
		inNow[keys[i]]++
	}
	counterparts := make([]located, len(now))
	for i, k := range keys {
		if inNow[k] == 1 && len(byKey[k]) == 1 {
			counterparts[i] = byKey[k][0]
		}
	}
	return counterparts
}

// matchByText matches the decisions of two versions of a file. Those that read alike,
// such as many an `err != nil`, match only in a function whose decisions all stayed as they were.
func matchByText(now, before []located) []located {
	byFunction := func(decisions []located) map[string][]int {
		indexes := map[string][]int{}
		for i, d := range decisions {
			indexes[d.functionKey()] = append(indexes[d.functionKey()], i)
		}
		return indexes
	}
	counterparts, earlier := matchUnique(now, before, textKey), byFunction(before)
	for function, indexes := range byFunction(now) {
		if slices.EqualFunc(indexes, earlier[function], func(i, j int) bool { return textKey(now[i]) == textKey(before[j]) }) {
			for n, i := range indexes {
				counterparts[i] = before[earlier[function][n]]
			}
		}
	}
	return counterparts
}

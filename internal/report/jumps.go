package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
)

// jumpSource says where observations of jumps came from, and how many records were dropped.
func (v *view) jumpSource(inFull bool) {
	b := v.p.Samples.Branches
	if b.Source == "" {
		return
	}
	text := "Branches from " + b.Source
	if b.Records > 0 {
		text += ": " + plural(b.Records, "record")
	}
	var (
		causes  []string
		dropped uint64
	)
	for _, d := range []struct {
		count uint64
		cause string
	}{{b.Duplicates, "bogus duplicates"}, {b.Kernel, "in the kernel"}, {b.Unresolved, "unresolved"}, {b.Impossible, "impossible"}} {
		if d.count > 0 {
			causes, dropped = append(causes, grouped(d.count)+" "+d.cause), plus(dropped, d.count)
		}
	}
	if dropped > 0 {
		if text += ", " + grouped(dropped) + " dropped"; inFull {
			text += " (" + strings.Join(causes, ", ") + ")"
		}
	}
	v.gap = false
	v.paragraph(faint, text+".")
	v.gap = !inFull
}

// placeOf returns where an instruction is in the source, or else in its binary.
func (v *view) placeOf(at branch.Instruction) string {
	frame := innermost(at)
	if frame.File != "" {
		frame.StartLine = frame.Line
		return v.startOf(frame)
	}
	if at.Address == 0 {
		return ""
	}
	return fmt.Sprintf("%#x", at.Address)
}

// where returns a decision's place.
func (v *view) where(d located) string {
	if d.jump != nil {
		return v.placeOf(d.jump.At)
	}
	return v.at(d.file.Name, d.Line)
}

// isStandIn reports whether a function's name only says where it is.
func isStandIn(function string) bool { return strings.HasPrefix(function, "[") }

// title returns a decision as it reads in the source, or a jump's mnemonic and function.
func (d located) title() string {
	if d.Address != 0 && !isStandIn(d.function) {
		return condition(d.Decision) + " in " + shortName(d.function)
	}
	if d.jump == nil {
		return condition(d.Decision)
	}
	mnemonic, _, _ := strings.Cut(cmp.Or(d.Text, "jump"), " ")
	return mnemonic + " in " + shortName(d.function)
}

// bias returns the way that a decision goes most, with its share.
func (d located) bias() string {
	most := d.likeliest()
	return fmt.Sprintf("%4s %s", d.spellShare(most), shortLabel(most))
}

// spellTimes returns how often a decision was decided, or a jump observed.
func (d located) spellTimes() string {
	if d.jump != nil {
		return abridged(d.decided) + " seen"
	}
	return d.times().spell(abridged)
}

// jumpOutcomes shows the hottest jumps in full.
func (v *view) jumpOutcomes(n int) {
	var rows [][]string
	for _, d := range first(v.jumps, n) {
		most, address, where := d.likeliest(), fmt.Sprintf("%#x", d.jump.At.Address), v.where(d)
		if where == address {
			where = ""
		}
		rows = append(rows, []string{grouped(d.decided), string(d.Evidence), d.title(), address, most.Name, d.chance(most, z95).String(), where})
	}
	v.table([]column{
		{"seen", figure, plain}, {"by", word, faint}, {"Hottest jumps", prose, plain}, {"", word, faint},
		{"mostly", word, plain}, {"95% interval", figure, accent}, {"", place, faint},
	}, rows)
	v.more(len(v.jumps) - len(rows))
}

// mispredicted ranks decisions and jumps by their mispredictions.
func (v *view) mispredicted(n int) {
	type ranked struct {
		located
		marked uint64
	}
	var all []ranked
	for _, decisions := range [][]located{v.hottest, v.jumps} {
		for _, d := range decisions {
			if marked, _ := mispredictions(d.Decision); marked > 0 {
				all = append(all, ranked{d, marked})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(b.marked, a.marked) })
	var rows [][]string
	for _, d := range first(all, n) {
		rows = append(rows, []string{abridged(d.marked), d.title(), spellMispredictions(d.Decision), d.bias(), v.where(d.located)})
	}
	v.table([]column{{"seen", figure, plain}, {"Most mispredicted", prose, plain}, {"rate", figure, accent}, {"bias", biasLayout(rows, 3), plain}, {"", place, faint}}, rows)
}

// hottestMisses returns the samples of mispredictions, most first.
func hottestMisses(p *branch.Profile) []branch.Misses {
	return slices.SortedStableFunc(slices.Values(p.Samples.Branches.Misses), func(a, b branch.Misses) int { return cmp.Compare(b.Count, a.Count) })
}

// misses shows the lines that samples of mispredictions fell on.
func (v *view) misses(n int) {
	type line struct{ function, place string }
	var (
		lines []line
		total uint64
	)
	counts := map[line]uint64{}
	for _, m := range hottestMisses(v.p) {
		l := line{shortName(innermost(m.At).Function), v.placeOf(m.At)}
		if _, known := counts[l]; !known {
			lines = append(lines, l)
		}
		counts[l], total = plus(counts[l], m.Count), plus(total, m.Count)
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(counts[b], counts[a]) })
	var rows [][]string
	for _, l := range first(lines, n) {
		rows = append(rows, []string{percent(counts[l], total), abridged(counts[l]), l.function, l.place})
	}
	v.table([]column{{"share", figure, plain}, {"samples", figure, plain}, {"Mispredictions at or just before", prose, plain}, {"", place, faint}}, rows)
}

func callObservations(c branch.IndirectCall) (n uint64) {
	for _, t := range c.Targets {
		n = plus(n, t.Count)
	}
	return n
}

// hottestCalls returns the indirect calls that were observed, most often first.
func hottestCalls(p *branch.Profile) []branch.IndirectCall {
	calls := slices.DeleteFunc(slices.Clone(p.Samples.Branches.Calls), func(c branch.IndirectCall) bool { return callObservations(c) == 0 })
	slices.SortStableFunc(calls, func(a, b branch.IndirectCall) int { return cmp.Compare(callObservations(b), callObservations(a)) })
	return calls
}

func (v *view) indirectCalls(n int) {
	const mostTargets = 3
	var rows [][]string
	calls := hottestCalls(v.p)
	for _, c := range first(calls, n) {
		total := callObservations(c)
		rows = append(rows, []string{grouped(total), "", "in " + shortName(innermost(c.At).Function), "", v.placeOf(c.At)})
		for _, t := range first(c.Targets, mostTargets) {
			var missed string
			if t.Mispredicts > 0 {
				missed = percent(t.Mispredicts, t.Count)
			}
			share := roughly(float64(t.Count) / float64(total))
			rows = append(rows, []string{grouped(t.Count), share, "  to " + shortName(outermost(t.To).Function), missed, v.placeOf(t.To)})
		}
		if more := len(c.Targets) - mostTargets; more > 0 {
			rows = append(rows, []string{"", "", "  and " + grouped(more) + " rarer", "", ""})
		}
	}
	v.table(withoutEmpty([]column{
		{"seen", figure, plain}, {"share", figure, plain}, {"Indirect calls and jumps", prose, plain}, {"mispredicted", figure, plain}, {"", place, faint},
	}, rows), rows)
	v.more(len(calls) - min(n, len(calls)))
}

// A pathStep is a step of a path through machine code. Its jump is zero if that was given to a decision.
type pathStep struct {
	address uint64
	// side is the index of the outcome.
	side int
	jump located
}

func stepsOf(path branch.JumpPath, jumps map[codeAddress]located) []pathStep {
	steps := make([]pathStep, len(path.Steps))
	at := addressOf(path.Entry)
	for i, s := range path.Steps {
		at.address = s.Address
		if steps[i] = (pathStep{s.Address, 1, jumps[at]}); s.Taken {
			steps[i].side = 0
		}
	}
	return steps
}

// hottestPaths returns the paths of jumps, those of the functions with most time of their own first.
func hottestPaths(p *branch.Profile) []branch.JumpPath {
	paths := slices.Clone(p.Samples.Branches.Paths)
	self := machineTime(p)
	slices.SortStableFunc(paths, func(a, b branch.JumpPath) int {
		return cmp.Compare(self[outermost(b.Entry).Function], self[outermost(a.Entry).Function])
	})
	return paths
}

// jumpPaths shows the likeliest way through the hottest functions that have no counters.
func (v *view) jumpPaths(n int) {
	const mostSteps = 8
	var rows [][]string
	jumps := jumpsByAddress(v.jumps)
	for _, path := range first(hottestPaths(v.p), n) {
		function := outermost(path.Entry)
		rows = append(rows, []string{"", shortName(function.Function), v.startOf(function)})
		for _, s := range first(stepsOf(path, jumps), mostSteps) {
			share, text, where := "", "jump", fmt.Sprintf("%#x", s.address)
			if d := s.jump; d.Decision != nil {
				share, text, where = d.spellShare(d.Outcomes[s.side]), cmp.Or(d.Text, text), v.where(d)
				if d.function != function.Function {
					text += " in " + shortName(d.function)
				}
			}
			rows = append(rows, []string{share, "  [" + jumpOutcomes[s.side] + "] " + text, where})
		}
		if more := len(path.Steps) - mostSteps; more > 0 {
			rows = append(rows, []string{"", "  and " + plural(more, "more step"), ""})
		}
	}
	v.table([]column{{"share", figure, plain}, {"Likeliest way through each hot function", prose, plain}, {"", place, faint}}, rows)
}

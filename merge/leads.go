package merge

import (
	"cmp"
	"slices"

	"github.com/branchd/branchd/branch"
)

// joinBranches adds up equal jumps, and gives decisions the observations of theirs.
func joinBranches(p *branch.Profile, places *placer) {
	var set branchSet
	set.add(p.Samples.Branches)
	b := set.sum()
	b.Jumps = joinJumps(b.Jumps, p.Files)
	// A function with counters has a hot path of its own, in the terms of its source.
	b.Paths = slices.DeleteFunc(b.Paths, func(path branch.JumpPath) bool {
		frames := path.Entry.Location.Frames
		return len(frames) > 0 && len(places.of(frames[len(frames)-1]).accounts) > 0
	})
	p.Samples.Branches = b
}

// A link ties a jump to a decision.
type link struct {
	decision *branch.Decision
	// outcomes has the indexes of those that taken and not taken stand for.
	outcomes [2]int
}

// joinJumps returns the jumps that it could not give to a decision.
func joinJumps(jumps []branch.Jump, files []branch.File) (left []branch.Jump) {
	index := decisionIndex{files: files, byFile: map[string]map[branch.Step]*branch.Decision{}}
	links := make([]link, len(jumps))
	probed := map[*branch.Decision]int{}
	for i, j := range jumps {
		if links[i] = index.link(j); j.Observed.Evidence == branch.Probe {
			probed[links[i].decision]++
		}
	}
	for i, j := range jumps {
		d := links[i].decision
		// Branch records sample all copies of a jump alike. Probes watch each for a time
		// of its own, so the sum of several would weigh them wrongly.
		if d == nil || j.Observed.Evidence == branch.Probe && probed[d] > 1 {
			left = append(left, j)
			continue
		}
		spread := func(sides []uint64) (counts []uint64) {
			if len(sides) == 2 {
				counts = make([]uint64, len(d.Outcomes))
				counts[links[i].outcomes[0]], counts[links[i].outcomes[1]] = sides[0], sides[1]
			}
			return counts
		}
		o := j.Observed
		o.Counts, o.Mispredicts = spread(o.Counts), spread(o.Mispredicts)
		observe(d, o)
	}
	return left
}

// A decisionIndex finds the decisions that steps name. It indexes a file when first asked.
type decisionIndex struct {
	files []branch.File
	// byFile is keyed by name, and then by steps with no Outcome.
	byFile map[string]map[branch.Step]*branch.Decision
}

// find returns a step's decision and the index of its outcome, or nil.
func (x *decisionIndex) find(step branch.Step) (*branch.Decision, int) {
	decisions, known := x.byFile[step.File]
	if !known {
		decisions = x.decisionsOf(step.File)
		x.byFile[step.File] = decisions
	}
	name := step.Outcome
	step.Outcome = ""
	if d := decisions[step]; d != nil {
		if i := slices.IndexFunc(d.Outcomes, func(o branch.Outcome) bool { return o.Name == name }); i >= 0 {
			return d, i
		}
	}
	return nil, 0
}

// decisionsOf returns none for a file with several versions, since a step names no hash.
func (x *decisionIndex) decisionsOf(name string) map[branch.Step]*branch.Decision {
	i, found := slices.BinarySearchFunc(x.files, name, func(f branch.File, name string) int { return cmp.Compare(f.Name, name) })
	if !found || i+1 < len(x.files) && x.files[i+1].Name == name {
		return nil
	}
	decisions := map[branch.Step]*branch.Decision{}
	for _, f := range x.files[i].Functions {
		for j, d := range f.Decisions {
			decisions[branch.Step{File: name, Line: d.Line, Column: d.Column, Kind: d.Kind}] = &f.Decisions[j]
		}
	}
	return decisions
}

// link returns the zero link unless the jump alone settles a decision.
func (x *decisionIndex) link(j branch.Jump) link {
	var l link
	unknown := -1
	for side, step := range j.Leads {
		if step == (branch.Step{}) {
			unknown = side
			continue
		}
		d, outcome := x.find(step)
		if d == nil || l.decision != nil && l.decision != d {
			return link{}
		}
		l.decision, l.outcomes[side] = d, outcome
	}
	if l.decision == nil || len(j.Observed.Counts) != 2 {
		return link{}
	}
	outcomes := l.decision.Outcomes
	if unknown >= 0 {
		if len(outcomes) != 2 {
			return link{}
		}
		l.outcomes[unknown] = 1 - l.outcomes[1-unknown]
	}
	if l.outcomes[0] == l.outcomes[1] {
		return link{}
	}
	// A many-way decision is a chain of jumps or a table. One jump speaks for it only if
	// the counters show that it went no third way.
	for i, o := range outcomes {
		if i != l.outcomes[0] && i != l.outcomes[1] && (o.Count > 0 || l.decision.Evidence != branch.Exact) {
			return link{}
		}
	}
	return l
}

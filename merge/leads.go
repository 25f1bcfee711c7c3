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
		return len(frames) > 0 && len(places.of(frames[len(frames)-1], path.Entry.Location.Mapping).accounts) > 0
	})
	p.Samples.Branches = b
}

// A link says that an outcome follows each time that a jump goes one way.
type link struct {
	// side is 0 for taken, and 1 for not taken.
	jump, side, outcome int
	// implied is set if the jump is another decision's, which has its mispredictions.
	implied bool
}

// A joint is a decision, and the links of one kind of evidence that lead to it.
type joint struct {
	decision *branch.Decision
	links    []link
}

// joinJumps returns the jumps that decisions do not account for.
func joinJumps(jumps []branch.Jump, files []branch.File) (left []branch.Jump) {
	joints := slices.DeleteFunc(findJoints(jumps, files), func(j joint) bool { return !j.complete(jumps) })
	joined := make([][2]bool, len(jumps))
	for _, j := range joints {
		for _, l := range j.links {
			joined[l.jump][l.side] = joined[l.jump][l.side] || !l.implied
		}
	}
	// A jump stays, with its mispredictions, if some of them are of a way that settles nothing.
	stays := make([]bool, len(jumps))
	for i, j := range jumps {
		stays[i] = joined[i] == [2]bool{}
		for side, n := range j.Observed.Mispredicts[:min(len(j.Observed.Mispredicts), 2)] {
			stays[i] = stays[i] || n > 0 && !joined[i][side]
		}
		if j.Implies = [2][]branch.Step{}; stays[i] {
			left = append(left, j)
		}
	}
	for _, j := range joints {
		observe(j.decision, j.observations(jumps, stays))
	}
	return left
}

func findJoints(jumps []branch.Jump, files []branch.File) []joint {
	type key struct {
		decision *branch.Decision
		evidence branch.Evidence
	}
	var joints keyed[key, joint]
	index := decisionIndex{files: files, byFile: map[string]map[branch.Step]*branch.Decision{}}
	for i, j := range jumps {
		if len(j.Observed.Counts) != 2 {
			continue
		}
		for side := range j.Leads {
			for n, step := range append([]branch.Step{j.Leads[side]}, j.Implies[side]...) {
				d, outcome := index.find(step)
				if d == nil {
					continue
				}
				l := link{jump: i, side: side, outcome: outcome, implied: n > 0}
				if earlier := joints.put(key{d, j.Observed.Evidence}, joint{d, []link{l}}); earlier != nil {
					earlier.links = append(earlier.links, l)
				}
			}
		}
	}
	return joints.items
}

// complete reports whether the links stand for the whole decision. If they stood for a
// part, such as the cases that a switch tests before its jump table, they would skew its bias.
func (j *joint) complete(jumps []branch.Jump) bool {
	// Branch records sample all jumps alike. Probes watch each for a time of its own,
	// so the counts of two do not compare.
	if one := j.links[0].jump; jumps[one].Observed.Evidence != branch.LBR && slices.ContainsFunc(j.links, func(l link) bool { return l.jump != one }) {
		return false
	}
	linked := make([]bool, len(j.decision.Outcomes))
	for _, l := range j.links {
		linked[l.outcome] = true
	}
	var all, unlinked float64
	for i, o := range j.decision.Outcomes {
		if all += float64(o.Count); !linked[i] {
			unlinked += float64(o.Count)
		}
	}
	// The jump to a rare outcome may never have been recorded.
	const negligible = 0.001
	return !slices.Contains(linked, false) || all > 0 && unlinked <= negligible*all && j.decision.Evidence != branch.Partial
}

func (j *joint) observations(jumps []branch.Jump, stays []bool) branch.Observations {
	outcomes := len(j.decision.Outcomes)
	total := branch.Observations{Evidence: jumps[j.links[0].jump].Observed.Evidence, Counts: make([]uint64, outcomes)}
	var pooled weighed
	for _, l := range j.links {
		o := &jumps[l.jump].Observed
		n := o.Counts[l.side]
		total.Counts[l.outcome] = addCounts(total.Counts[l.outcome], n)
		if n > 0 {
			part := weighed{float64(n), o.Effective * float64(n) / weigh(o).weight}
			pooled = weighed{pooled.weight + part.weight, pooledTrials(pooled, part)}
		}
		if len(o.Mispredicts) == 2 && !l.implied && !stays[l.jump] {
			if total.Mispredicts == nil {
				total.Mispredicts = make([]uint64, outcomes)
			}
			total.Mispredicts[l.outcome] = addCounts(total.Mispredicts[l.outcome], o.Mispredicts[l.side])
		}
	}
	total.Effective = pooled.trials
	return total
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

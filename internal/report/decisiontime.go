package report

import (
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
)

// decisionTimes has, for each decision as a Step without an Outcome, the time that its
// outcomes' times hold more than once: a recursive stack can pass several of them.
type decisionTimes map[branch.Step]time.Duration

func decisionTimesOf(p *branch.Profile) decisionTimes {
	// A mark is the number, from 1, of the last stack that passed an outcome or a decision.
	type passage struct {
		step              branch.Step
		outcome, decision *int
	}
	marks := map[branch.Step]*int{}
	mark := func(s branch.Step) *int {
		if marks[s] == nil {
			marks[s] = new(int)
		}
		return marks[s]
	}
	passages := map[*branch.Location][]passage{}
	repeated := decisionTimes{}
	for i, stack := range p.Samples.Stacks {
		for _, location := range stack.Locations {
			here, known := passages[location]
			if !known {
				for _, frame := range location.Frames {
					for _, step := range p.Enclosing[frame] {
						outcome := mark(step)
						step.Outcome = ""
						here = append(here, passage{step, outcome, mark(step)})
					}
				}
				passages[location] = here
			}
			for _, at := range here {
				if *at.outcome != i+1 && *at.decision == i+1 {
					repeated[at.step] += stack.CPU
				}
				*at.outcome, *at.decision = i+1, i+1
			}
		}
	}
	return repeated
}

// of returns the time sampled under any of a decision's outcomes, or 0 if that is not known.
func (t decisionTimes) of(d located) time.Duration {
	var sum time.Duration
	for _, o := range d.Outcomes {
		sum += o.CPU
	}
	alone := slices.ContainsFunc(d.Outcomes, func(o branch.Outcome) bool { return o.CPU == sum })
	switch {
	case alone:
		return sum
	case d.versioned:
		return 0 // stacks do not say which version they were in
	}
	return max(sum-t[branch.Step{File: d.file.Name, Line: d.Line, Column: d.Column, Kind: d.Kind}], 0)
}

package report

import (
	"time"

	"github.com/branchd/branchd/branch"
)

// A usage adds stacks up.
type usage struct {
	samples uint64
	// system is the part of cpu that was spent in the kernel.
	cpu, system time.Duration
	// stackless is the part of system that the kernel reported, and that could not be sampled.
	stackless time.Duration
	// These count the samples whose outer frames are missing.
	truncated, broken uint64
}

func (u *usage) add(stack *branch.Stack) {
	u.samples, u.cpu = u.samples+stack.Count, u.cpu+stack.CPU
	if stack.InKernel() {
		u.system += stack.CPU
	}
	switch stack.Marker() {
	case branch.TruncatedStack:
		u.truncated += stack.Count
	case branch.BrokenStack:
		u.broken += stack.Count
	case branch.KernelFrame:
		if stack.Count == 0 && stack.Task == nil {
			u.stackless += stack.CPU
		}
	}
}

func usageOf(p *branch.Profile) (u usage) {
	for i := range p.Samples.Stacks {
		u.add(&p.Samples.Stacks[i])
	}
	return u
}

// spellUsage says what kind of time the samples show, and what they lack.
func (v *view) spellUsage() (facts []string) {
	switch {
	case v.p.Samples.SystemKnown && v.cpu > 0:
		facts = append(facts, percent(v.cpu-v.system, v.cpu)+" user time, "+percent(v.system, v.cpu)+" system time.")
	case v.system > 0:
		facts = append(facts, "Of that, "+percent(v.system, v.cpu)+" is known to be system time.")
	}
	if v.stackless > 0 && v.stackless == v.system {
		facts = append(facts, "Only user time has stacks.")
	}
	if missing := v.p.Samples.Unsampled; missing > 0 {
		facts = append(facts, "Another "+formatDuration(missing)+" ("+percent(missing, v.cpu+missing)+" of all) has no samples.")
	}
	if v.truncated+v.broken > 0 {
		facts = append(facts, v.spellIncomplete())
	}
	return facts
}

func (u usage) spellIncomplete() string {
	text := percent(u.broken, u.samples) + " of stacks are broken"
	if u.broken == 0 {
		text = percent(u.truncated, u.samples) + " of stacks are truncated"
	} else if u.truncated > 0 {
		text += " and " + percent(u.truncated, u.samples) + " truncated"
	}
	if u.truncated+u.broken >= u.samples/20 {
		text += ", so callers' totals are too low"
	}
	return text + "."
}

package report

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
)

// Random stacks of the shop's functions recurse through every outcome.
func TestADecisionsTimeHoldsEachStackOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(13, 0))
	file := shopFile(t)
	var samples branch.Samples
	for range 200 {
		var frames []branch.Frame
		for range 1 + random.IntN(6) {
			f := file.Functions[random.IntN(len(file.Functions))]
			frames = append(frames, branch.Frame{Function: f.Name, File: shopPath, StartLine: f.Lines.First, Line: f.Lines.First + random.IntN(f.Lines.Last-f.Lines.First)})
		}
		samples.Stacks = append(samples.Stacks, stackOf(1+random.Uint64N(9), frames...))
	}
	p := shop(samples, file)
	times, overlapping := decisionTimesOf(p), 0
	for d := range eachDecision(p, 0) {
		var want, sum time.Duration
		var enclosed []branch.LineRange
		for _, o := range d.Outcomes {
			sum, enclosed = sum+o.CPU, append(enclosed, o.Encloses...)
		}
		under := func(l *branch.Location) bool {
			return slices.ContainsFunc(enclosed, func(r branch.LineRange) bool { return r.First <= l.Frames[0].Line && l.Frames[0].Line <= r.Last })
		}
		for _, stack := range p.Samples.Stacks {
			if slices.ContainsFunc(stack.Locations, under) {
				want += stack.CPU
			}
		}
		if got := times.of(d); got != want || got > d.in.CPU {
			t.Errorf("line %d has %v in a function of %v, want %v", d.Line, got, d.in.CPU, want)
		}
		if sum > want {
			overlapping++
		}
	}
	if overlapping == 0 {
		t.Error("no stack passed two outcomes of a decision")
	}
}

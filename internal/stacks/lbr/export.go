package lbr

import (
	"cmp"
	"slices"

	"github.com/branchd/branchd/branch"
)

// Export adds what was counted to a result. Every file must have been closed.
func (t *Tally) Export(to *branch.Samples) {
	result := t.result
	result.Source = to.Branches.Source
	result.Calls, result.Ranges = t.calls(), t.ranges()
	for _, f := range t.files {
		result.Paths = append(result.Paths, f.paths...)
		result.Jumps = append(result.Jumps, f.observed...)
	}
	for i := 0; i < len(result.Jumps) && !t.predictions; i++ {
		result.Jumps[i].Observed.Mispredicts = nil
	}
	for _, p := range t.missed {
		result.Misses = append(result.Misses, branch.Misses{At: p.Instruction, Count: p.misses})
	}
	slices.SortStableFunc(result.Misses, func(a, b branch.Misses) int { return cmp.Compare(b.Count, a.Count) })
	to.Branches = result
	if t.overflow > 0 {
		to.Notes = append(to.Notes, branch.RecordsMissing.Notef("the last %d samples of branches were left out, as the others had covered too much distinct code", t.overflow).Fix("use a shorter window"))
	}
}

func (j *jump) export() branch.Jump {
	return branch.Jump{At: j.Instruction, Text: j.text, Observed: branch.Observations{
		Evidence: branch.LBR, Counts: []uint64{j.taken, j.all - j.taken}, Effective: j.effective(),
		Mispredicts: []uint64{j.mispredicts, 0}, // what is not taken leaves no record
	}}
}

func (t *Tally) calls() (calls []branch.IndirectCall) {
	index := map[*point]int{}
	for _, e := range t.edgeList {
		if !e.indirect || e.count == 0 {
			continue
		}
		i, known := index[e.from]
		if !known {
			i, index[e.from] = len(calls), len(calls)
			calls = append(calls, branch.IndirectCall{At: e.from.Instruction})
		}
		calls[i].Targets = append(calls[i].Targets, branch.CallTarget{To: e.to.Instruction, Count: e.count, Mispredicts: e.mispredicts})
	}
	for _, call := range calls {
		slices.SortStableFunc(call.Targets, func(a, b branch.CallTarget) int { return cmp.Compare(b.Count, a.Count) })
	}
	return calls
}

func (t *Tally) ranges() (ranges []branch.Range) {
	for _, r := range t.runList {
		if r.count > 0 {
			ranges = append(ranges, branch.Range{From: r.first.Instruction, To: r.last.Instruction, FallThrough: true, Count: r.count})
		}
	}
	for _, e := range t.edgeList {
		if e.count > 0 && e.resolved {
			ranges = append(ranges, branch.Range{From: e.from.Instruction, To: e.to.Instruction, Count: e.count})
		}
	}
	return ranges
}

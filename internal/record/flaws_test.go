package record

import (
	"slices"
	"testing"

	"github.com/branchd/branchd/branch"
)

func TestFlaws(t *testing.T) {
	with := func(evidence branch.Evidence) []branch.File {
		return []branch.File{{Functions: []branch.Function{{Decisions: []branch.Decision{{Evidence: evidence}}}}}}
	}
	for _, c := range []struct {
		lost   uint64
		counts branch.Counts
		want   []Flaw
	}{
		{0, branch.Counts{Files: with(branch.Exact), Notes: branch.Notes{{Cause: "a remark"}}}, nil},
		{0, branch.Counts{Files: with(branch.Burst)}, nil},
		{0, branch.Counts{}, nil},
		{3, branch.Counts{Files: with(branch.Partial)}, []Flaw{samplesLost, countsPartial}},
		{0, branch.Counts{Lost: true}, []Flaw{countsMissing}},
		{0, branch.Counts{Files: with(branch.Exact), Notes: branch.Notes{interruptedNote}}, []Flaw{countsPartial}},
		{0, branch.Counts{Notes: branch.Notes{{Cause: "no counts: the counters were not read"}}}, []Flaw{countsMissing}},
	} {
		if got := flawsOf(branch.Samples{Lost: c.lost}, []branch.Counts{c.counts}); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

package merge

import (
	"reflect"
	"testing"

	"github.com/branchd/branchd/branch"
)

// Each compiler may remove different parts of one source file.
func TestSubsetsOfAFileAddUp(t *testing.T) {
	function := func(column int, calls uint64, evidence branch.Evidence, decisions ...branch.Decision) branch.Function {
		return branch.Function{Name: "f", Lines: branch.LineRange{First: 1, Last: 1}, Column: column, Calls: calls, Evidence: evidence, Decisions: decisions}
	}
	decision := func(column int, count uint64, evidence branch.Evidence) branch.Decision {
		return branch.Decision{Line: 1, Column: column, Kind: "if", Evidence: evidence, Outcomes: []branch.Outcome{{Name: "true", Count: count}, {Name: "false", Ignored: true}}}
	}
	file := func(lines []branch.LineCount, functions ...branch.Function) branch.File {
		return branch.File{Name: "a.ts", Hash: "aa", Lines: lines, Functions: functions}
	}
	const exact, partial = branch.Exact, branch.Partial
	parts := func() []branch.File {
		return []branch.File{
			file([]branch.LineCount{{Line: 1, Count: 1}, {Line: 2}, {Line: 4, Ignored: true}},
				function(1, 1, exact, decision(5, 1, exact), decision(7, 1, exact)), function(20, 1, exact)),
			file([]branch.LineCount{{Line: 1, Count: 10}, {Line: 3, Count: 10}, {Line: 4, Ignored: true}},
				function(1, 10, exact, decision(7, 10, exact), decision(9, 10, exact)), function(10, 10, exact), function(20, 10, exact)),
			file([]branch.LineCount{{Line: 1, Count: 100}, {Line: 2}, {Line: 4, Ignored: true}},
				function(1, 100, exact, decision(5, 100, exact), decision(7, 100, exact)), function(20, 100, exact)),
		}
	}
	want := file([]branch.LineCount{{Line: 1, Count: 111}, {Line: 3, Count: 10}, {Line: 4, Ignored: true}},
		function(1, 111, exact, decision(5, 101, partial), decision(7, 111, exact), decision(9, 10, partial)),
		function(10, 10, partial), function(20, 111, exact))
	for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		f := parts()
		if got := Join(branch.Samples{}, countsOf(f[order[0]], f[order[1]], f[order[2]])).Files; !reflect.DeepEqual(got, []branch.File{want}) {
			t.Errorf("in the order %v:\ngot  %+v\nwant %+v", order, got, want)
		}
	}
}

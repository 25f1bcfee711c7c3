package report

import (
	"fmt"
	"testing"

	"github.com/branchd/branchd/branch"
)

// setBound gives a bound to each function of the file that has a count that is not exact.
func setBound(file *branch.File, bound uint64) {
	file.Bound = bound
	for i, f := range file.Functions {
		if holds(&branch.File{Functions: []branch.Function{f}}, func(e branch.Evidence) bool { return e != branch.Exact }) {
			file.Functions[i].Bound = bound
		}
	}
}

func spellLines(file *branch.File) (text string) {
	for _, l := range lineReadings(file) {
		text += fmt.Sprintf("%d:%s", l.line, l.spell(grouped))
		if l.atMost {
			text += "≤"
		}
		if !l.seen {
			text += "?"
		}
		text += " "
	}
	return text
}

func TestEachFunctionHasItsOwnBound(t *testing.T) {
	function := func(first, last int, calls, bound uint64, e branch.Evidence) branch.Function {
		return branch.Function{Lines: branch.LineRange{First: first, Last: last}, Calls: calls, Bound: bound, Evidence: e}
	}
	file := &branch.File{
		Bound:     100,
		Functions: []branch.Function{function(1, 9, 50, 100, branch.Derived), function(3, 5, 1, 0, branch.Exact), function(11, 13, 3, 2, branch.Derived)},
		Lines:     []branch.LineCount{{Line: 2, Count: 50}, {Line: 4, Count: 1}, {Line: 6, Count: 50}, {Line: 12, Count: 3}},
	}
	if got, want := spellLines(file), "1:50±100? 2:50±100? 3:1±100 4:1 6:50±100? 11:3±2 12:3±2 "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := fileCoverage(file, true).functions; got != (tally{seen: 2, unknown: 1}) {
		t.Errorf("functions: got %+v", got)
	}
}

func TestAnUpperBoundDoesNotShowThatALineRan(t *testing.T) {
	file := &branch.File{
		Functions: []branch.Function{{Lines: branch.LineRange{First: 1, Last: 9}, Calls: 5, Evidence: branch.Exact, Decisions: []branch.Decision{
			{Line: 4, Kind: "if", Evidence: branch.Exact, Outcomes: []branch.Outcome{{Name: "true"}, {Name: "false", Count: 4}}},
		}}},
		Lines: []branch.LineCount{{Line: 2, Count: 5}, {Line: 3, Count: 5, AtMost: true}, {Line: 4, Count: 5, AtMost: true}, {Line: 5, AtMost: true}},
	}
	if got, want := spellLines(file), "1:5 2:5 3:5≤? 4:5≤ 5:0? "; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := fileCoverage(file, false).lines; tallyOf(got) != (jsonTally{Total: 5, Seen: 3, Unseen: 1, AtMost: 1}) || got.percent() != "60–80%" {
		t.Errorf("got %+v, %s", got, got.percent())
	}
	if lines, _ := lcovLines(file, settled(file)); fmt.Sprint(lines) != "[{1 5 false false} {2 5 false false} {4 4 false false} {5 0 true false}]" {
		t.Errorf("in lcov: got %v", lines)
	}
}

package report

import (
	"bufio"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
)

func TestADerivedDefaultWeakensNothingElse(t *testing.T) {
	d := branch.Decision{Line: 1, Kind: "default", Evidence: branch.Derived, Outcomes: []branch.Outcome{{Name: "used", Count: 2}, {Name: "unused"}}}
	file := branch.File{
		Functions: []branch.Function{{TopLevel: true, Decisions: []branch.Decision{d}}},
		Lines:     []branch.LineCount{{Line: 1, Count: 2}, {Line: 2}},
	}
	if got := countOf(&file.Functions[0], &d, d.Outcomes[0]).spell(grouped) + " " + countOf(&file.Functions[0], &d, d.Outcomes[1]).spell(grouped); got != "2 ≥0" {
		t.Errorf("shown as %q", got)
	}
	var out strings.Builder
	w := lcovWriter{Writer: bufio.NewWriter(&out)}
	w.file("a.js", &file, file.Lines)
	w.Flush()
	if want := "BRDA:1,0,0,2\nBRDA:1,0,1,0\nBRF:2\nBRH:1\nDA:1,2\nDA:2,0\n"; !strings.Contains(out.String(), want) {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

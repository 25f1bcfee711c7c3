package report

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
)

func wantOnly(t *testing.T, out string, present, absent []string) {
	t.Helper()
	for _, part := range present {
		if !strings.Contains(out, part) {
			t.Errorf("%q is missing from:\n%s", part, out)
		}
	}
	for _, part := range absent {
		if strings.Contains(out, part) {
			t.Errorf("%q is in:\n%s", part, out)
		}
	}
}

func TestFilters(t *testing.T) {
	p := shop(shopSamples(), shopFile(t))
	wantOnly(t, text(t, p, TextOptions{Filter: Filter{Functions: []string{"cart.price"}}}),
		[]string{"25%    75%  cart.price", "switch item.Offer", "1 of 3 outcomes"}, []string{"Total", "c.Items", "mapaccess", "Refund"})
	wantOnly(t, text(t, p, TextOptions{Filter: Filter{Files: []string{"./cart/cart.go"}}}), []string{"cart.Total", "Refund"}, []string{"mapaccess"})
	wantOnly(t, text(t, p, TextOptions{Filter: Filter{Functions: []string{"(*conn).serve"}}}), []string{"96%"}, []string{"cart", "No counters"})
	if err := Text(io.Discard, p, TextOptions{Filter: Filter{Functions: []string{"price"}, Files: []string{"map.go"}}}); !errors.Is(err, errNoMatch) {
		t.Errorf("with no match: got %v", err)
	}
}

func TestLongListsEndAndCanBeSeenInFull(t *testing.T) {
	p := &branch.Profile{Whole: true}
	for i := range 100 {
		f := branch.Function{Name: fmt.Sprint("f", i), Lines: branch.LineRange{First: 1, Last: 2}, Evidence: branch.Exact}
		if i >= 70 {
			f.Calls = 1
		}
		p.Files = append(p.Files, branch.File{Name: fmt.Sprintf("file%02d.go", i), Functions: []branch.Function{f}})
	}
	for rows, want := range map[int]int{0: 20 + 20, 1: 1 + 1, 50: 30 + 50, 1000: 100 + 70} {
		if out := text(t, p, TextOptions{Rows: rows}); strings.Count(out, ".go") != want {
			t.Errorf("with %d rows, want %d files in:\n%s", rows, want, out)
		}
	}
	wantOnly(t, text(t, p, TextOptions{}), []string{"and 10 more; --top all", "Nothing was seen to run in 70 files"}, []string{"  0%  "})
}

func TestAClauseIsNamedByWhatItMatches(t *testing.T) {
	for text, want := range map[string]string{"opPublish": "case opPublish", `""`: `case ""`, `"…", '…'`: "case #3", `f("…")`: `case f("…")`, "": "case #3"} {
		if got := label(branch.Outcome{Name: "case 3", Text: text}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	file := shopFile(t)
	outcomes := file.Functions[1].Decisions[0].Outcomes
	outcomes[0].Text, outcomes[1].Text = "Half", "Free"
	wantOnly(t, text(t, shop(shopSamples(), file), TextOptions{}), []string{"[case Half] switch", "56% case Half", "[case Free] switch"}, []string{"case 1", "case #"})
}

func TestEachFigureSaysSomething(t *testing.T) {
	missed := func(marked uint64) string {
		return spellMispredictions(&branch.Decision{Observed: []branch.Observations{{Evidence: branch.LBR, Counts: []uint64{100000}, Mispredicts: []uint64{marked}}}})
	}
	got := fmt.Sprint([]string{
		missed(0), missed(27), missed(100), missed(2345), missed(20000),
		interval{0.975, 1}.around(1), interval{0, 0.0001}.around(0), interval{0.93, 0.999}.around(0.99), interval{0, 1}.around(0.5),
		tally{unknown: 5}.percent(), tally{seen: 1, unknown: 500}.percent(),
	})
	if want := "[none ≥0.02% ≥0.1% ≥2.3% ≥20% ≥97% ≤1% ~99% (93–100) ? ? >0%]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheBaseMatchesWithOrWithoutLiterals(t *testing.T) {
	version := func(hash, text string, yes, no uint64) *branch.Profile {
		return &branch.Profile{Files: []branch.File{{Name: "a.go", Hash: hash, Functions: []branch.Function{{Name: "f", Decisions: []branch.Decision{ifOf(text, yes, no)}}}}}}
	}
	for _, texts := range [][2]string{{`a == "x"`, `a == "…"`}, {`a == "…"`, `a == "x"`}, {`…x" && b`, `…a == "…" && b`}} {
		if c := compare(version("new", texts[1], 9000, 1000), version("old", texts[0], 1000, 9000)); len(c.moved) != 1 {
			t.Errorf("%q: got %+v", texts, c)
		}
	}
}

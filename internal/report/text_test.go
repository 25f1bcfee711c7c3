package report

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/branchd/branchd/branch"
)

func summary(t *testing.T, p *branch.Profile, o SummaryOptions) string {
	t.Helper()
	var b bytes.Buffer
	must(t, Summary(&b, p, o))
	return b.String()
}

func text(t *testing.T, p *branch.Profile, o TextOptions) string {
	t.Helper()
	var b bytes.Buffer
	must(t, Text(&b, p, o))
	return b.String()
}

func TestGoldenText(t *testing.T) {
	for name, p := range examples(t) {
		golden(t, name+".summary.txt", summary(t, p, SummaryOptions{Path: "branchd.pb.gz"}))
		golden(t, name+".report.txt", text(t, p, TextOptions{}))
	}
}

func TestPartialShowsNoAbsence(t *testing.T) {
	p := examples(t)["partial"]
	for _, p.Whole = range []bool{false, true} {
		out := summary(t, p, SummaryOptions{}) + text(t, p, TextOptions{})
		if claim := regexp.MustCompile(`Not seen|Never ran|Every function|[^≥]1,234,567`).FindString(out); claim != "" {
			t.Errorf("claims %q in:\n%s", claim, out)
		}
	}
}

func TestCountersExplained(t *testing.T) {
	if out := summary(t, shop(shopSamples()), SummaryOptions{CountersExplained: true}); strings.Contains(out, "branchd go build") {
		t.Errorf("advises in:\n%s", out)
	}
}

func TestCallInFlightIsSeen(t *testing.T) {
	file := shopFile(t)
	file.Functions[0].Calls = 0
	if out := summary(t, shop(branch.Samples{}, file), SummaryOptions{}); !strings.Contains(out, "1 of 3 functions") {
		t.Errorf("got:\n%s", out)
	}
}

// hostile returns a profile whose every string is long, wide and full of controls.
func hostile(t testing.TB) *branch.Profile {
	evil := "\x1b[2J\n\r\u009b\u202e\xff,SF:/etc/passwd" + strings.Repeat("長", 150)
	file, samples := shopFile(t), shopSamples()
	file.Name = evil + "/" + evil + "/cart/cart.go"
	for i := range file.Functions {
		f := &file.Functions[i]
		f.Name = evil
		for j := range f.Decisions {
			f.Decisions[j].Text = evil
			f.Decisions[j].Outcomes[0].Name = evil
		}
	}
	for _, stack := range samples.Stacks {
		for _, l := range stack.Locations {
			for i := range l.Frames {
				l.Frames[i].Function += evil
			}
		}
	}
	samples.Event = evil
	p := shop(samples, file)
	p.Target, p.Notes, p.Skipped = evil, branch.Notes{{Cause: evil}}, []branch.SkippedFile{{Name: evil, Reason: evil}}
	return p
}

func checkPrintable(t *testing.T, out string) {
	t.Helper()
	if !utf8.ValidString(out) || strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		t.Errorf("unescaped: %q", out)
	}
}

func TestHostileTextIsEscapedAndFits(t *testing.T) {
	p := hostile(t)
	for _, p.Whole = range []bool{false, true} {
		for _, width := range []int{60, 80, 120} {
			out := summary(t, p, SummaryOptions{Width: width}) + text(t, p, TextOptions{Width: width})
			checkPrintable(t, out)
			for line := range strings.SplitSeq(out, "\n") {
				if textWidth(line) > width {
					t.Errorf("wider than %d: %s", width, line)
				}
			}
		}
	}
}

func TestSummaryTakesOneScreen(t *testing.T) {
	p := examples(t)["window"]
	for i := range 1000 {
		p.Notes = append(p.Notes, branch.Unclassified.Notef("note %d", i))
	}
	if out := summary(t, p, SummaryOptions{Path: "branchd.pb.gz"}); strings.Count(out, "\n") > 30 || !strings.Contains(out, "more notes") {
		t.Errorf("got:\n%s", out)
	}
}

func TestColorChangesNothingElse(t *testing.T) {
	p := examples(t)["partial"]
	colored, plain := summary(t, p, SummaryOptions{Path: "x", Color: true}), summary(t, p, SummaryOptions{Path: "x"})
	stripped := regexp.MustCompile(`\x1b\[\d+m`).ReplaceAllString(colored, "")
	if colored == plain || stripped != plain {
		t.Errorf("got:\n%s\nwant:\n%s", colored, plain)
	}
}

func TestHotPathAddsUpRecursion(t *testing.T) {
	f := func(name string) branch.Frame { return branch.Frame{Function: name} }
	p := shop(branch.Samples{Stacks: []branch.Stack{
		stackOf(3, f("main"), f("list"), f("item"), f("scan")),
		stackOf(3, f("main"), f("list"), f("item"), f("list"), f("item"), f("scan")),
		stackOf(4, f("main"), f("print")),
	}})
	var got []string
	for _, s := range hotPath(p) {
		got = append(got, fmt.Sprint(s.function.Function, " ", s.cpu))
	}
	if want := []string{"main 100ms", "list 60ms", "item 60ms", "scan 60ms"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAbridgedPathDropsGuardsFirst(t *testing.T) {
	var got []string
	for _, s := range abridgePath(hotPath(examples(t)["window"]), 5) {
		got = append(got, cmp.Or(s.step.Outcome, shortName(s.function.Function)))
	}
	if want := []string{"cart.Total", "body", "cart.price", "case 1", "runtime.mapaccess1_faststr"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSpelling(t *testing.T) {
	for _, c := range [][2]string{
		{percent(0, 5), "0%"}, {percent(1, 1000), "<1%"}, {percent(999, 1000), ">99%"}, {percent(5, 5), "100%"}, {percent(2, 3), "67%"},
		{bar(1, 1000, 4), "█░░░"}, {bar(999, 1000, 4), "███░"}, {bar(0, 0, 4), "░░░░"}, {bar(1, 1, 4), "████"},
		{abridged(9999), "9,999"}, {abridged(10_000), "10.0k"}, {abridged(999_999), "999k"}, {abridged(1<<64 - 1), "18.4E"},
		{formatDuration(999_700 * time.Microsecond), "1s"}, {formatDuration(90 * time.Minute), "1h30m0s"}, {formatNanoseconds(1.234), "1.23ns"},
		{shortName("net/http.(*conn).serve"), "http.(*conn).serve"}, {shortName("a/b.F[c/d.T]"), "b.F[c/d.T]"}, {shortName("operator/(int)"), "operator/(int)"},
		{cutPath("one/two/three.go:1", 15), "…/three.go:1"}, {cutPath("one/two/three.go:1", 10), "three.go:1"}, {cutPath("three.go:1", 8), "…ee.go:1"},
		{shellWord("a.pb.gz"), "a.pb.gz"}, {shellWord("-it's here"), `'./-it'\''s here'`},
		{Escape("é\x1b\t\xff\u202e"), `é\x1b\t\xff\u202e`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

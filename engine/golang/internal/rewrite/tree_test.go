package rewrite

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/branchd/branchd/engine/golang/internal/facts"
)

const treeHead = `package p
type node struct{ n int; next *node }
func pure(n int) int { return n * 2 }
func risky(s []int) int { return s[0] }
func rescues(s []int) int { defer func() { recover() }(); return s[0] }
func recurses(n int) int { return recurses(n) }
func f(a, b bool, n int, s []int, p *node, g func(), c chan int, x any) {
`

var anySite = regexp.MustCompile(`;?` + freeSite.String() + `;`)

// underTree returns a function's body with • for each site, and its exit counters by line.
func underTree(body string, weights Weights) string {
	result := Instrument(Package{
		Symbol: "p", Files: []File{{Path: "/a.go", Name: "a.go", Source: []byte(treeHead + body + "\n}")}},
		Tree: true, Calm: func(string) map[string]facts.Risk { return nil }, Weights: func(string) Weights { return weights },
	})
	_, text, _ := strings.Cut(string(result.Sources[0]), "x any) {")
	text = strings.ReplaceAll(strings.ReplaceAll(anySite.ReplaceAllString(text, "•"), "_branchd", ""), "\n", " ")
	for _, exit := range result.Exits[""] {
		if line := exit.Line - strings.Count(treeHead, "\n"); line > 0 {
			text += fmt.Sprint(" exit ", line, map[facts.Hazard]string{facts.NilPointer: " nil"}[exit.Hazard])
		}
	}
	return strings.TrimSpace(text)
}

func TestWhatComesBeforeADecision(t *testing.T) {
	// Where control surely goes on from the first line, the entry follows from the decision's two sites.
	const decision, counted = "\nif a {return}", " if a {•return}else{•} }"
	for before, exits := range map[string]string{
		"n = pure(n)<<2 / 3": "", "_ = min(len(s), int(uint8(n)))": "", "_, _ = x.(int)": "", "_ = x == nil": "",
		"n = s[n]": " exit 1", "n /= n": " exit 1", "n <<= n": " exit 1", "_ = x.(int)": " exit 1", "_ = x == x": " exit 1",
		"n = risky(s)": " exit 1", "_ = [2]int(s)": " exit 1", "n = p.n": " exit 1 nil", "n = s[p.n]": " exit 1 nil exit 1",
	} {
		if got, want := underTree(before+decision, nil), before+counted+exits; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	for _, before := range []string{"g()", "<-c", "c <- 1", "go g()", "defer g()", "rescues(s)", "recurses(n)", "println()", "unknown.Call()"} {
		if got, want := underTree(before+decision, nil), "• "+before+counted; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestALineHasOneExitCounterForEachKindOfPanic(t *testing.T) {
	for condition, want := range map[string]int{"s[0] > 0 && s[1] > 0": 0, "p.n > 0 && s[p.n] > 0": 2, "p.n > 0 && p.next.n > 0": 0} {
		if got := underTree("if "+condition+" {return}", nil); strings.Count(got, "exit") != want {
			t.Errorf("got %s, want %d exits", got, want)
		}
	}
}

func TestWeightsKeepSitesOffTheHotPath(t *testing.T) {
	const body = "if a {n++} else {n--}\nif b {n++} else {n--}"
	weights := func(a, b []uint64) Weights {
		return Weights{{"p.f", "", ""}: {{100}}, {"p.f", "if", "a"}: {a}, {"p.f", "if", "b"}: {b}, {"p.f", "if", "gone"}: {{1, 2}}}
	}
	for want, weights := range map[string]Weights{
		"if a {•n++} else {•n--} if b {•n++} else {n--} }": weights([]uint64{60, 40}, []uint64{1, 99}),
		"if a {•n++} else {•n--} if b {n++} else {•n--} }": weights([]uint64{60, 40}, []uint64{99, 1}),
		// These no longer fit.
		"if a {n++} else {•n--} if b {•n++} else {•n--} }": weights([]uint64{99, 1}, []uint64{1, 2, 3}),
	} {
		if got := underTree(body, weights); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestValueSites(t *testing.T) {
	const head = "package p; type I interface{ M(int) I }; var v I; func g() int; func f(i I, n int) {"
	for body, want := range map[string]string{
		"i.M(g())":             "_type(0,i).M(g())",
		"v.M(n).M(g())":        "_type(0,_type(1,v).M(n)).M(g())",
		"v.M(g())":             "v.M(g())",
		"I.M(i, n)":            "I.M(i, n)",
		"_, _ = v.(I), g()":    "_, _ = v.(I), g()",
		"switch v.(type) {}":   "switch _type(0,v).(type) {}",
		"for range n {return}": "_t1:=_noTrips;for range n {_t1++;_t1=_trips(0,_t1);return};_t1=_trips(0,_t1);",
	} {
		result := Instrument(Package{Symbol: "p", Values: true, Files: []File{{Path: "/a.go", Name: "a.go", Source: []byte(head + body + "}")}}})
		_, got, _ := strings.Cut(string(result.Sources[0]), "n int) {")
		got = regexp.MustCompile(`;+`).ReplaceAllString(regexp.MustCompile(freeSite.String()+";").ReplaceAllString(got, ""), ";")
		if got = strings.ReplaceAll(got, "_branchd", ""); got != want+"}" {
			t.Errorf("got  %s\nwant %s}", got, want)
		}
	}
}

func TestWeightsFitWithOrWithoutLiterals(t *testing.T) {
	const body = "if a {n++} else {n--}\nif n == 'x' {n++} else {n--}"
	for _, text := range []string{"n == 'x'", "n == '…'"} {
		weighed := func(counts ...uint64) string {
			return underTree(body, Weights{{"p.f", "", ""}: {{100}}, KeyOf("p.f", "if", text): {counts}})
		}
		if a, b := weighed(99, 1), weighed(1, 99); a == b {
			t.Errorf("with %s, the weights change nothing: %s", text, a)
		}
	}
}

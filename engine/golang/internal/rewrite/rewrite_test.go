package rewrite

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
)

func instrument(source string) *Result {
	return Instrument(Package{Symbol: "x.io/p.v1", Files: []File{{Path: "/p/a.go", Name: "p/a.go", Source: []byte(source)}}})
}

func resolve(t *testing.T, result *Result) branch.Counts {
	t.Helper()
	var r table.Resolver
	if err := r.Add(result.Unit.Encode(), nil); err != nil {
		t.Fatal(err)
	}
	return r.Counts
}

var (
	freeSite    = regexp.MustCompile(`_branchd_counters\[(\d+)\]=_branchd_two\(\)\+_branchd_counters\[\d+\]`)
	barrierSite = regexp.MustCompile(`_branchd_runtime\.KeepAlive\(nil\);_branchd_counters\[(\d+)\]=_branchd_counters\[\d+\]\+2`)
)

// In the output, S7 is a site that is free for the inliner, B7 one with its own barrier, and _7() a helper.
func TestRewrite(t *testing.T) {
	const head = "package p; const no = false; type flag bool; func f(a, b bool, x flag, n int, seq func(func() bool)) {"
	for _, test := range [][2]string{
		{"if a {}", "if a {S1;}else{S2;}"},
		{"if a {} else if b {} else {}", "if a {S1;} else {S2;if b {S3;} else {S4;}}"},
		{"_ = a && b", "_ = (((a )&&_1()||_2()))&& b"},
		{"_ = a || b", "_ = (((a )&&_2()||_1()))|| b"},
		{"_ = x && x", "_ = (((x )&&_1()==(0==0)||_2()==(0==0)))&& x"},
		{"_ = no && a", "_ = (((no )&&_1()||_2())&&0!=0)&& a"},
		{"_ = no && !no", "_ = no && !no"},
		{"if a && b {}", "{ if(a){}else{S2;goto _t1}; S1; if(b){}else{goto _t1}; {S3;};goto _t3;_t1:{S4;};_t3:}"},
		{"if !(a || b) {return} else {}", "{ if(a){S2;goto _t1}; S1; if(b){goto _t1}; {S3;return};_t1:{S4;}}"},
		{"for ; a || b; n++ {}", "for ; ; n++ {if(a){S2;goto _t1}; S1; if(b){}else{break};_t1:;{S3;}};S4;"},
		{"if no && a {}", "if (((no )&&_1()||_2())&&0!=0)&& a {S3;}else{S4;}"},
		{"for { n++ }", "for { n++ ;S1;}"},
		{"l: n++; goto l", "l: n++; ;S1;goto l"},
		{"for { if a {} }", "for { if a {S1;}else{S2;} }"},
		{"for a {}", "for a {S1;};S2;"},
		{"l: for range n { break l }", "_: for range n {S1; goto _t1 };S2;_t1:;"},
		{"for range seq {}", "for range seq {B1;};B2;"},
		{"_ = func() {}", "_ = func() {B1;}"},
		{"switch {}", "switch {}"},
		{"switch n { case 1: }", "switch n {default:S2; case 1:S1; }"},
		{"switch { case a: fallthrough; default: }", "_t1:=0!=0;switch { case a:S1; _t1=0==0;fallthrough; default:if _t1{_t1=0!=0}else{S2;}; }"},
		{"select { default: }", "select { default:S1; }"},
	} {
		_, got, _ := strings.Cut(string(instrument(head + test[0] + "}").Sources[0]), "func() bool)) {")
		got = barrierSite.ReplaceAllString(freeSite.ReplaceAllString(got, "S$1"), "B$1")
		if got = strings.ReplaceAll(got, "_branchd", ""); got != "S0;"+test[1]+"}" {
			t.Errorf("%s\n got %s\nwant S0;%s}", test[0], got, test[1])
		}
	}
}

func TestEnclosedLines(t *testing.T) {
	const source = `package p
func f(a, b bool) {
	if a { return }      // 3
	for a &&
		b {              // 5
		if b {
			continue     // 7
		} else if a {
			panic(1)     // 9
		}
		println()        // 11
	}
again:                   // 13
	switch {
	case a:              // 15
		goto again
	}                    // 17
}`
	var got []string
	for _, d := range resolve(t, instrument(source)).Files[0].Functions[0].Decisions {
		for _, o := range d.Outcomes {
			if len(o.Encloses) > 0 {
				got = append(got, fmt.Sprintf("%d %s %v", d.Line, o.Name, o.Encloses))
			}
		}
	}
	want := "3 false [{4 12}]; 4 true [{6 11}]; 4 evaluated [{5 5}]; 6 true [{7 7}]; 6 false [{8 9} {11 11}]; 8 true [{9 9}]; 8 false [{11 11}]; 14 case 1 [{16 16}]"
	if got := strings.Join(got, "; "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestClausesSayWhatTheyMatch(t *testing.T) {
	const source = `package p
func f(n int, x any, c chan int) {
	switch n { case 1,
		2: fallthrough; case n + 1: ; default: }
	switch x.(type) { case nil, []int: }
	select { case n = <-c: ; case c <- 1: ; default: }
}`
	var got []string
	for _, d := range resolve(t, instrument(source)).Files[0].Functions[0].Decisions {
		for _, o := range d.Outcomes {
			got = append(got, o.Text)
		}
	}
	if got, want := strings.Join(got, "|"), "1, 2|n + 1||nil, []int||n = <-c|c <- 1|"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestFunctionNames(t *testing.T) {
	const source = `package p
type T[K any] struct{}
var a, v = len("") > 0, func() {}
var b = a || a
func init() {}
func init() { _ = func() { _ = func() {} }; _ = func() {} }
func (*T[K]) M() {}
func G[K any]() {}
func bodyless()`
	var got []string
	for _, f := range resolve(t, instrument(source)).Files[0].Functions {
		got = append(got, strings.TrimPrefix(f.Name, "x.io/p%2ev1."))
	}
	if got, want := strings.Join(got, " "), "init init.func1 init.0 init.1 init.1.func1 init.1.func1.1 init.1.func2 (*T[...]).M G[...]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestFilesPastALimitAreSkipped(t *testing.T) {
	for want, source := range map[string]string{
		"nested over 2000 deep": "package p; func f() " + strings.Repeat("{", 2001) + strings.Repeat("}", 2001),
		"over 64 MiB":           "package p" + strings.Repeat(" ", table.MaxFileSize),
		"cannot parse line 2":   "package p\nfunc f( {",
	} {
		result := instrument(source)
		if skipped := result.Unit.Skipped; len(skipped) != 1 || !strings.Contains(skipped[0].Reason, want) || result.Sources[0] != nil {
			t.Errorf("got %v, want %q", skipped, want)
		}
	}
}

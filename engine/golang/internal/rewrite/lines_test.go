package rewrite

import (
	"fmt"
	"strings"
	"testing"
)

// Each line that follows code which may not go on ends in "// ≤".
const leaking = `package p
func pure(n int) int { return n }
func f(a bool, n int, s []int, p *int, c chan int, seq func(func() bool)) {
	n = len(s) + int(uint8(n))
	g := func() {
		pure(n)
	}
	n = pure(n)
	if a { // ≤
		n = s[0]
		n++ // ≤
	} else {
		n++
	}
	if a { // ≤
		<-c
		return // ≤
	}
	for {
		n++ // ≤
		if a { // ≤
			break
		}
		n = *p
	}
	for range s {
		break
	}
	n++
	for range seq {
		break
	}
again:
	n++ // ≤
	if a { // ≤
		g()
		goto again // ≤
	}
	switch g(); {
	}
	n++ // ≤
}`

func TestLinesPastWhatMayNotGoOnAreUpperBounds(t *testing.T) {
	text := strings.Split(leaking, "\n")
	for _, exact := range []bool{false, true} {
		result := Instrument(Package{Symbol: "p", ExactLines: exact, Files: []File{{Path: "/a.go", Name: "a.go", Source: []byte(leaking)}}})
		lines := resolve(t, result).Files[0].Lines
		if len(lines) != 29 {
			t.Errorf("%d lines have counts", len(lines))
		}
		for _, l := range lines {
			if want := !exact && strings.HasSuffix(text[l.Line-1], "≤"); l.AtMost != want {
				t.Errorf("with exact lines %v, line %d is an upper bound: %v", exact, l.Line, l.AtMost)
			}
		}
		if want := map[bool]int{false: 15, true: 22}[exact]; result.Unit.Counters != want {
			t.Errorf("with exact lines %v there are %d counters, want %d", exact, result.Unit.Counters, want)
		}
	}
}

func TestAliases(t *testing.T) {
	const source = `package p
//line ../a.y:10
func f() {

	f()
//line /src/b.y:7:1
	f(); /*line :20:1*/ f()
}`
	trim := func(path string) string { return strings.Replace(path, "/src", "p", 1) }
	result := Instrument(Package{Symbol: "p", Files: []File{{Path: "/src/y.go", Name: "y.go", FramePath: "p/y.go", Trim: trim, Source: []byte(source)}}})
	got := resolve(t, result).Files[0].Aliases
	if want := "[{{1 1} p/y.go 1} {{3 5} a.y 10} {{7 7} p/b.y 7} {{7 8} p/b.y 20}]"; fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
	if got := resolve(t, instrument("package p; func f() string { return `\n//line a:1\n` }")).Files[0].Aliases; got != nil {
		t.Errorf("a string gave %v", got)
	}
}

package instrument

import (
	"bytes"
	"slices"
	"sort"

	"github.com/branchd/branchd/internal/sourcemap"
)

// A stop is a token of esbuild's output, and its position in the input.
type stop struct {
	offset int
	from   sourcemap.Position
}

// layOut breaks code that has no white space into lines, so that its tokens are on the
// lines that they came from. Stack traces then need no source map.
func layOut(code []byte, segments []sourcemap.Segment) []byte {
	index := sourcemap.NewIndex(code)
	var stops []stop
	for _, s := range segments {
		// A later line begins inside a template literal, where esbuild puts a segment of no token.
		if offset, ok := index.Offset(s.Generated); ok && s.Source != sourcemap.None && (s.Generated.Column > 0 || len(stops) == 0) {
			stops = append(stops, stop{offset, s.Original})
		}
	}
	inOrder := ascending(stops)

	out := make([]byte, 0, len(code)+len(code)/8)
	line, done := 0, 0
	for i, s := range stops {
		text := code[done:s.offset]
		if i > 0 && gainedLines(text, stops[i-1].from, s.from) {
			text = bytes.ReplaceAll(text, []byte("\n"), []byte(`\n`))
		}
		out, done = append(out, text...), s.offset
		line += bytes.Count(text, []byte("\n"))
		if missing := int(s.from.Line) - line; missing > 0 && inOrder[i] {
			if joint, ok := breakBetween(out, code[s.offset:]); ok {
				out, line = append(append(out, joint...), bytes.Repeat([]byte("\n"), missing)...), line+missing
			}
		}
	}
	return append(out, code[done:]...)
}

// gainedLines reports whether esbuild printed the \n of a template literal as a line break.
// It never does so in a tagged one, where the two differ.
func gainedLines(text []byte, from, to sourcemap.Position) bool {
	forward := to.Line > from.Line || to.Line == from.Line && to.Column > from.Column
	return forward && bytes.Count(text, []byte("\n")) > int(to.Line-from.Line)
}

// breakBetween says whether a line may end between two tokens, and what it must then end with.
func breakBetween(before, after []byte) (joint string, ok bool) {
	for _, operator := range []string{"++", "--", "=>"} {
		if bytes.HasPrefix(after, []byte(operator)) && !bytes.ContainsAny(before[max(len(before)-1, 0):], ";{") && len(before) > 0 {
			return "", false
		}
	}
	before = bytes.TrimRight(before, " ")
	lead := bytes.TrimRight(before, "abcdefghijklmnopqrstuvwxyz")
	switch word := string(before[len(lead):]); word {
	case "return", "throw":
		// The word may also be a property, the end of a name, or a return of nothing.
		keyword := len(lead) == 0 || bytes.ContainsAny(lead[len(lead)-1:], ";{}): \n")
		return " 0,", keyword && len(after) > 0 && !bytes.ContainsAny(after[:1], ";}(:=,")
	case "yield", "break", "continue", "async", "await", "using":
		return "", false
	}
	return "", true
}

// ascending marks a longest run of stops whose lines never go back. The others are code that
// esbuild moved, such as fields and decorators, and must not drag the rest along.
func ascending(stops []stop) []bool {
	var ends []int // of the best run of each length
	previous := make([]int, len(stops))
	for i, s := range stops {
		n := sort.Search(len(ends), func(n int) bool { return stops[ends[n]].from.Line > s.from.Line })
		if previous[i] = -1; n > 0 {
			previous[i] = ends[n-1]
		}
		ends = slices.Replace(ends, n, min(n+1, len(ends)), i)
	}
	marks := make([]bool, len(stops))
	if len(ends) > 0 {
		for i := ends[len(ends)-1]; i >= 0; i = previous[i] {
			marks[i] = true
		}
	}
	return marks
}

package match

import (
	"bytes"
	"slices"

	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// The anchors of a function.
const (
	name = iota
	parameters
	body
	firstStatement
)

var modifiers = []string{"export", "default", "async", "static", "public", "private", "protected", "override", "get", "set", "*"}

// head returns the offsets to which compilers map a function's start: those of its first
// token, its name, its parameters and the modifiers before it, the earliest last.
func (s *side) head(f *rewrite.Point) []int {
	offsets := []int{f.Anchors[name], f.Anchors[parameters]}
	if at := f.Anchors[parameters]; at >= 0 && s.Code[at] == '(' {
		for at++; at < len(s.Code) && isSpace(s.Code[at]); {
			at++
		}
		offsets = append(offsets, at)
	}
	if at := f.Anchors[body]; at >= 0 && s.Code[at] == '{' {
		offsets = append(offsets, at)
	}
	for at := f.Offset; ; {
		offsets = append(offsets, at)
		before := bytes.TrimRight(s.Code[:at], " \t")
		i := slices.IndexFunc(modifiers, func(word string) bool { return bytes.HasSuffix(before, []byte(word)) })
		if i < 0 {
			return offsets
		}
		at = len(before) - len(modifiers[i])
	}
}

func (s *side) headIndex() map[int][]*rewrite.Point {
	heads := map[int][]*rewrite.Point{}
	for i := range s.Points {
		if f := &s.Points[i]; f.Kind == rewrite.Function {
			for _, offset := range s.head(f) {
				if offset >= 0 && !slices.Contains(heads[offset], f) {
					heads[offset] = append(heads[offset], f)
				}
			}
		}
	}
	return heads
}

// function pairs by the head, not by the body: a lowered async function has its body in
// a callback, which runs at every await.
func (m *matcher) function(c *rewrite.Point) (*original, *rewrite.Point) {
	const mostTokens = 4
	end := c.Anchors[body]
	if m.compiled.Code[end] == '{' {
		end++
	}
	links := m.trace.back.in(syntax.Span{Start: c.Offset, End: end})
	if len(links) == 0 {
		// Nothing in () => begins an operand.
		links = m.trace.brackets.in(syntax.Span{Start: c.Offset, End: c.Offset + 1})
	}
	for _, l := range links[:min(len(links), mostTokens)] {
		source, offset := split(l.to)
		// A function in a parameter's default has a head of its own.
		if source < 0 || l.from > c.Offset && (m.compiled.owner(l.from+1) != c.Offset) {
			continue
		}
		o := m.originals[source]
		for _, f := range o.heads[offset] {
			// A generator is entered at its first next(), and its stand-in when called.
			if m.holdsBody(c, o, f) && (!o.isGenerator(f) || m.compiled.isGenerator(c)) {
				return o, f
			}
		}
	}
	return m.arrow(c)
}

// arrow pairs by its first token an arrow function whose body is an expression, since
// some maps have nothing for a bare () =>.
func (m *matcher) arrow(c *rewrite.Point) (*original, *rewrite.Point) {
	source, offset, ok := m.trace.origin(syntax.Span{Start: c.Anchors[firstStatement], End: c.Anchors[firstStatement] + 1})
	if !ok || source < 0 || m.compiled.Code[c.Anchors[body]] == '{' {
		return nil, nil
	}
	o := m.originals[source]
	if f := o.byOffset[o.owner(offset)]; f != nil && f.Anchors[firstStatement] == offset && o.Code[f.Anchors[body]] != '{' {
		return o, f
	}
	return nil, nil
}

// holdsBody reports whether what is left of f's body is in c. Generated functions that only
// mention f, such as the getter of an export, can be mapped to its head too.
func (m *matcher) holdsBody(c *rewrite.Point, o *original, f *rewrite.Point) bool {
	const mostTokens = 8
	links := m.trace.forth[o.source].in(syntax.Span{Start: f.Anchors[body], End: f.Extent.End})
	return len(links) == 0 || slices.ContainsFunc(links[:min(len(links), mostTokens)], func(l link) bool {
		return c.Anchors[body] <= int(l.to) && int(l.to) < c.Extent.End
	})
}

func (s *side) isGenerator(f *rewrite.Point) bool {
	end := f.Anchors[parameters]
	if at := f.Anchors[name]; at >= f.Offset {
		end = at
	}
	return bytes.HasSuffix(bytes.TrimSpace(s.Code[:max(end, 0)]), []byte("*"))
}

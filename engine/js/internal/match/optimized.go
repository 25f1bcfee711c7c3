package match

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

var binds = regexp.MustCompile(`^((const|let|var)\b|[\w$]+\s*=[^=])`)

// sunk reports whether a decision in a variable's value now follows code that it preceded.
// A minifier puts such a value in place of the variable's one use, which may not be reached.
func (m *matcher) sunk(o *original, p, c *rewrite.Point) bool {
	const longestName = 100
	was, _ := o.statements.around(p.Offset)
	if o.owner(p.Offset) >= was.Start || !binds.Match(o.Code[was.Start:min(was.End, was.Start+longestName)]) {
		return false
	}
	is, _ := m.compiled.statements.around(c.Offset)
	before := syntax.Span{Start: max(is.Start, m.compiled.owner(c.Offset)), End: c.Extent.Start}
	if i := m.trace.back.search(before.Start); i > 0 && len(m.trace.back.in(before)) == 0 {
		before.Start = m.trace.back.links[i-1].from
	}
	from, ok := m.trace.back.bounds(before)
	return ok && from.greatest >= placeOf(o.source, was.End)
}

// dropFolded unpairs the points that may count for a twin as well. A minifier makes
//
//	if (a) return x || y;
//	if (b) return x || y;
//
// into `if (a || b) return x || y`, and maps what is left to one of the two.
func (m *matcher) dropFolded(o *original, partners map[int]int) {
	type likeness struct {
		owner int
		kind  branch.Kind
		text  string
	}
	likenessOf := func(p *rewrite.Point) likeness {
		const mostBytes = 256
		text := o.Code[p.Extent.Start:min(p.Extent.End, p.Extent.Start+mostBytes)]
		text = slices.DeleteFunc(slices.Clone(text), func(c byte) bool { return isSpace(c) || bytes.IndexByte([]byte("(){};'\""), c) >= 0 })
		return likeness{o.owner(p.Offset), p.Kind, string(text[:min(len(text), mostBytes/4)])}
	}
	vanished := map[likeness]bool{}
	for i := range o.Points {
		p := &o.Points[i]
		if _, paired := partners[p.Offset]; !paired && len(m.trace.forth[o.source].in(test(p))) == 0 {
			vanished[likenessOf(p)] = true
		}
	}
	if len(vanished) == 0 {
		return
	}
	var folded []syntax.Span
	for offset := range partners {
		if p := o.byOffset[offset]; vanished[likenessOf(p)] {
			folded = append(folded, p.Extent)
		}
	}
	slices.SortFunc(folded, func(a, b syntax.Span) int { return a.Start - b.Start })
	done := 0
	for _, span := range folded {
		for done = max(done, span.Start); done < span.End; done++ {
			delete(partners, done)
		}
	}
}

var (
	// A trivial body is empty, or returns a name.
	trivial = regexp.MustCompile(`^(\{\s*(return\s*[\w$]*;?\s*)?\}|[\w$]+)$`)
	call    = regexp.MustCompile(`[\w$]+\(`)
)

// dropInlined unpairs the trivial functions that have lost a call. Minifiers put the
// result of such a function in place of its calls, and may still keep the function.
func (m *matcher) dropInlined(pairs []Pairs) {
	type pair struct{ source, offset int }
	byName := map[string][]pair{}
	for _, o := range m.originals {
		for offset, partner := range pairs[o.source].Partners {
			f, c := o.byOffset[offset], m.compiled.byOffset[partner]
			if f.Kind == rewrite.Function && bytes.HasPrefix(m.compiled.Code[c.Offset:], []byte("function")) &&
				f.Anchors[name] >= 0 && trivial.Match(m.compiled.Code[c.Anchors[body]:c.Extent.End]) {
				word := string(wordAt(o.Code, f.Anchors[name]))
				byName[word] = append(byName[word], pair{o.source, offset})
			}
		}
	}
	if len(byName) == 0 {
		return
	}
	for _, o := range m.originals {
		for _, at := range call.FindAllIndex(o.Code, -1) {
			word := o.Code[at[0] : at[1]-1]
			if byName[string(word)] == nil || len(o.heads[at[0]]) > 0 || o.inComment(at[0]) || m.stillCalled(o, at[0]) {
				continue
			}
			for _, p := range byName[string(word)] {
				delete(pairs[p.source].Partners, p.offset)
			}
			delete(byName, string(word))
		}
	}
}

// stillCalled reports whether the callee at an offset became a callee, or a part of one.
func (m *matcher) stillCalled(o *original, offset int) bool {
	return slices.ContainsFunc(m.trace.forth[o.source].in(syntax.Span{Start: offset, End: offset + 1}), func(l link) bool {
		end := int(l.to) + len(wordAt(m.compiled.Code, int(l.to)))
		return end < len(m.compiled.Code) && (m.compiled.Code[end] == '(' || m.compiled.Code[end] == '.')
	})
}

func (s *side) inComment(offset int) bool {
	i, _ := slices.BinarySearchFunc(s.Comments, offset, func(c syntax.Span, offset int) int { return c.Start - offset })
	return i > 0 && holds(s.Comments[i-1], offset)
}

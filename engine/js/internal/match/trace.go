package match

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// A trace tells where the tokens of a span came from, or went to.
//
// Compilers disagree on what closing brackets and operators map to, so it knows only
// tokens that begin an operand or a statement.
type trace struct {
	// back leads from compiled offsets to places.
	back relation
	// brackets is the same for opening parentheses, which mean little but where a function begins.
	brackets relation
	// forth leads from offsets in each original to compiled ones. It holds only names and
	// literals, since the punctuation that a compiler adds is mapped to what it wraps.
	forth []relation
}

// A place is an offset in one original. Places order by source first, so a range of
// them whose ends are in one source lies wholly in it.
type place = int64

func placeOf(source, offset int) place { return int64(source+1)<<32 | int64(offset) }

func split(p place) (source, offset int) { return int(p>>32) - 1, int(uint32(p)) }

func beginsWord(c byte) bool { return isWordByte(c) || c == '"' || c == '\'' || c == '`' }

// beginsAt reports whether a statement could begin at an offset.
func beginsAt(code []byte, offset int) bool {
	return offset < len(code) && (beginsWord(code[offset]) || strings.IndexByte("([{!+-", code[offset]) >= 0)
}

func newTrace(code []byte, originals []Text, tokens []Token) *trace {
	t := &trace{forth: make([]relation, len(originals))}
	tokens = withCopied(code, originals, tokens)
	for i, token := range tokens {
		next := len(code)
		if i+1 < len(tokens) {
			next = max(tokens[i+1].Compiled, token.Compiled+1)
		}
		// esbuild maps a statement at the space before it. There tsc maps the end of a token.
		if token.Source >= 0 && beginsAt(originals[token.Source].Code, token.Original) {
			for token.Compiled < min(next, len(code)) && isSpace(code[token.Compiled]) {
				token.Compiled++
			}
		}
		if token.Compiled >= min(next, len(code)) {
			continue
		}
		c := code[token.Compiled]
		word := beginsWord(c)
		if c == '(' {
			t.brackets.links = append(t.brackets.links, link{token.Compiled, placeOf(token.Source, token.Original)})
		}
		if !word && !strings.ContainsRune("[{!-~/", rune(c)) {
			continue
		}
		t.back.links = append(t.back.links, link{token.Compiled, placeOf(token.Source, token.Original)})
		// An arrow function's body gains a return in older JavaScript.
		if word && token.Source >= 0 && string(wordAt(code, token.Compiled)) != "return" {
			forth := &t.forth[token.Source]
			forth.links = append(forth.links, link{token.Original, int64(token.Compiled)})
		}
	}
	t.back.index()
	t.brackets.index()
	for i := range t.forth {
		t.forth[i].index()
	}
	return t
}

// origin returns where the first token of a compiled span came from.
func (t *trace) origin(span syntax.Span) (source, offset int, ok bool) {
	links := t.back.in(span)
	if len(links) == 0 {
		return 0, 0, false
	}
	source, offset = split(links[0].to)
	return source, offset, true
}

// A relation leads from offsets to numbers, and finds the least and the greatest for a
// span in logarithmic time. Spans nest deeply, so scanning each would be quadratic.
type relation struct {
	links []link
	// tree holds the inner nodes of a binary tree whose leaves are the links.
	tree []bounds
}

type link struct {
	from int
	to   int64
}

type bounds struct {
	least, greatest int64
}

func (b bounds) with(c bounds) bounds {
	return bounds{min(b.least, c.least), max(b.greatest, c.greatest)}
}

func (r *relation) index() {
	slices.SortStableFunc(r.links, func(a, b link) int { return cmp.Compare(a.from, b.from) })
	r.tree = make([]bounds, len(r.links))
	for i := len(r.tree) - 1; i > 0; i-- {
		r.tree[i] = r.node(2 * i).with(r.node(2*i + 1))
	}
}

func (r *relation) node(i int) bounds {
	if i < len(r.tree) {
		return r.tree[i]
	}
	to := r.links[i-len(r.tree)].to
	return bounds{to, to}
}

func (r *relation) search(offset int) int {
	return sort.Search(len(r.links), func(i int) bool { return r.links[i].from >= offset })
}

func (r *relation) in(span syntax.Span) []link {
	first := r.search(span.Start)
	return r.links[first:max(first, r.search(span.End))]
}

func (r *relation) bounds(span syntax.Span) (b bounds, ok bool) {
	b = bounds{math.MaxInt64, math.MinInt64}
	for i, j := r.search(span.Start)+len(r.tree), r.search(span.End)+len(r.tree); i < j; i, j = (i+1)/2, j/2 {
		if i%2 == 1 {
			b = b.with(r.node(i))
		}
		if j%2 == 1 {
			b = b.with(r.node(j - 1))
		}
	}
	return b, b.least <= b.greatest
}

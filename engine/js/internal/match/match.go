// Package match pairs the functions and decisions of a compiled file with those of its
// originals. It knows source maps and the ways of compilers, and reads no files.
//
// A source map only says where tokens came from. A minifier may invert a condition, join
// two, or fold equal code into one copy, and still map every token truthfully. So nothing
// is paired for being near. Two decisions are paired when they are of one kind, their
// tests are made of the same tokens and no others, and their arms come in the same order.
// A compiler that keeps the program's meaning must then take each outcome just when the
// original would. What is in doubt has no partner.
package match

import (
	"maps"

	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// A Text is a surveyed source.
type Text struct {
	Code []byte
	*rewrite.Outline
}

// A Token is a place in the compiled code that a source map mentions. Offsets are in bytes.
type Token struct {
	Compiled int
	// Source is the index of its original, or -1 for a file that is not among them.
	Source, Original int
}

// These stand in for a function's offset in [Pairs.Top].
const (
	TopLevel = -1 - iota
	Unknown
)

// Pairs is what was found for one original.
type Pairs struct {
	// Partners leads from the Offset of an original point to that of its compiled one.
	Partners map[int]int
	// Statements leads from the offset of an original statement to that of its compiled one.
	Statements map[int]int
	// Top is the offset of the compiled function whose body is the original's top-level
	// code, as in a bundle that wraps each module.
	Top int
}

// Find returns the pairs of each original. The tokens are in the order of the compiled code.
func Find(compiled Text, originals []Text, tokens []Token) []Pairs {
	m := &matcher{compiled: newSide(compiled), trace: newTrace(compiled.Code, originals, tokens)}
	for i, text := range originals {
		m.originals = append(m.originals, newOriginal(i, text))
	}
	for i := range compiled.Points {
		c := &compiled.Points[i]
		if o, point := m.partner(c); point != nil {
			o.claims[point.Offset] = append(o.claims[point.Offset], c)
		}
	}
	pairs := make([]Pairs, len(originals))
	for i, o := range m.originals {
		pairs[i] = Pairs{Partners: map[int]int{}, Top: m.top(o)}
		for offset, claims := range o.claims {
			if len(claims) == 1 {
				pairs[i].Partners[offset] = claims[0].Offset
			}
		}
		m.dropFolded(o, pairs[i].Partners)
	}
	m.dropInlined(pairs)
	for i, o := range m.originals {
		// A table lists a decision under its function, and cannot list a function without its calls.
		maps.DeleteFunc(pairs[i].Partners, func(offset, _ int) bool {
			owner := o.owner(offset)
			_, paired := pairs[i].Partners[owner]
			return !paired && owner != TopLevel && o.byOffset[offset].Kind != rewrite.Function
		})
	}
	m.pairStatements(pairs)
	return pairs
}

type matcher struct {
	compiled  *side
	originals []*original
	trace     *trace
}

// An original is the side of one source, with the indexes by which its points are found.
type original struct {
	*side
	source int
	tests  testIndex
	heads  map[int][]*rewrite.Point
	// claims holds the compiled points that fit each point, by its Offset.
	claims map[int][]*rewrite.Point
}

func newOriginal(source int, text Text) *original {
	s := newSide(text)
	return &original{side: s, source: source, tests: newTestIndex(text.Points), heads: s.headIndex(), claims: map[int][]*rewrite.Point{}}
}

func (m *matcher) partner(c *rewrite.Point) (*original, *rewrite.Point) {
	switch c.Kind {
	case rewrite.Function:
		return m.function(c)
	case "try":
		return m.try(c)
	}
	return m.decision(c)
}

func holds(s syntax.Span, offset int) bool { return s.Start <= offset && offset < s.End }

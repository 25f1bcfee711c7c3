package match

import (
	"math"
	"sort"

	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// A side is a compiled or an original text, indexed by offset.
type side struct {
	Text
	byOffset map[int]*rewrite.Point
	// optionals holds the offset of each ?., in ascending order.
	optionals             []int
	functions, statements nesting
}

func newSide(text Text) *side {
	s := &side{Text: text, byOffset: map[int]*rewrite.Point{}, statements: newNesting(text.Statements)}
	var functions []syntax.Span
	for i := range text.Points {
		p := &text.Points[i]
		s.byOffset[p.Offset] = p
		switch p.Kind {
		case "optional":
			s.optionals = append(s.optionals, p.Offset)
		case rewrite.Function:
			// A function's first token belongs to the code around it.
			functions = append(functions, syntax.Span{Start: p.Offset + 1, End: p.Extent.End})
		}
	}
	s.functions = newNesting(functions)
	return s
}

// owner returns the Offset of the innermost function around an offset, or TopLevel.
func (s *side) owner(offset int) int {
	if span, ok := s.functions.around(offset); ok {
		return span.Start - 1
	}
	return TopLevel
}

// A nesting says which of some spans is innermost from each offset on, in ascending order.
type nesting []stretch

type stretch struct {
	from      int
	innermost syntax.Span
}

// newNesting takes spans that are nested or disjoint, in the order of their starts.
func newNesting(spans []syntax.Span) nesting {
	n, open := nesting{{}}, []syntax.Span{{}}
	closeUpTo := func(offset int) {
		for ; len(open) > 1 && open[len(open)-1].End <= offset; open = open[:len(open)-1] {
			n = append(n, stretch{open[len(open)-1].End, open[len(open)-2]})
		}
	}
	for _, span := range spans {
		closeUpTo(span.Start)
		n, open = append(n, stretch{span.Start, span}), append(open, span)
	}
	closeUpTo(math.MaxInt)
	return n
}

func (n nesting) around(offset int) (innermost syntax.Span, ok bool) {
	innermost = n[sort.Search(len(n), func(i int) bool { return n[i].from > offset })-1].innermost
	return innermost, holds(innermost, offset)
}

func (s *side) optionalsIn(span syntax.Span) int {
	return sort.SearchInts(s.optionals, span.End) - sort.SearchInts(s.optionals, span.Start)
}

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c == '#' || c >= 0x80
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

// wordAt returns the name, keyword or number that begins at an offset, if any.
func wordAt(code []byte, offset int) []byte {
	end := offset
	for end < len(code) && isWordByte(code[end]) {
		end++
	}
	return code[offset:end]
}

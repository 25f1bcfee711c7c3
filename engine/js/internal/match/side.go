package match

import (
	"cmp"
	"slices"
	"sort"

	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// A side is a compiled or an original text, indexed by offset.
type side struct {
	Text
	byOffset map[int]*rewrite.Point
	// optionals holds the offset of each ?., in ascending order.
	optionals []int
	// owners says which function is innermost from each offset on, in ascending order.
	owners []ownership
}

type ownership struct {
	from     int
	function int // an Offset, or TopLevel
}

func newSide(text Text) *side {
	s := &side{Text: text, byOffset: map[int]*rewrite.Point{}, owners: []ownership{{0, TopLevel}}}
	var functions []*rewrite.Point
	for i := range text.Points {
		p := &text.Points[i]
		s.byOffset[p.Offset] = p
		switch p.Kind {
		case "optional":
			s.optionals = append(s.optionals, p.Offset)
		case rewrite.Function:
			functions = append(functions, p)
		}
	}
	slices.Sort(s.optionals)
	slices.SortFunc(functions, func(a, b *rewrite.Point) int { return cmp.Compare(a.Offset, b.Offset) })

	open := []*rewrite.Point{{Offset: TopLevel}}
	closeUpTo := func(offset int) {
		for ; len(open) > 1 && open[len(open)-1].Extent.End <= offset; open = open[:len(open)-1] {
			s.owners = append(s.owners, ownership{open[len(open)-1].Extent.End, open[len(open)-2].Offset})
		}
	}
	for _, f := range functions {
		closeUpTo(f.Offset)
		// A function's first token belongs to the code around it.
		open, s.owners = append(open, f), append(s.owners, ownership{f.Offset + 1, f.Offset})
	}
	closeUpTo(len(text.Code))
	return s
}

// owner returns the Offset of the innermost function around an offset, or TopLevel.
func (s *side) owner(offset int) int {
	return s.owners[sort.Search(len(s.owners), func(i int) bool { return s.owners[i].from > offset })-1].function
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

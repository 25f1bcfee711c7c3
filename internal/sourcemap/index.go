package sourcemap

import (
	"sort"
	"unicode/utf16"
	"unicode/utf8"
)

// An Index converts between the byte offsets and the positions of one text, in
// logarithmic time however long its lines are. Lines end as they do in JavaScript.
type Index struct {
	size int
	// lines holds the offset at which each line begins.
	lines []int
	// wide holds the place after each character that takes more than a byte.
	wide []place
}

// A place is a distance from the text's start, in bytes and in UTF-16 code units.
type place struct {
	bytes, units int
}

// NewIndex reads a text in UTF-8.
func NewIndex(text []byte) *Index {
	x := &Index{size: len(text), lines: []int{0}}
	excess := 0
	for i := 0; i < len(text); {
		r, size := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(text[i:])
		}
		if i += size; size > 1 {
			excess += size - utf16.RuneLen(r)
			x.wide = append(x.wide, place{i, i - excess})
		}
		if r == '\n' || r == '\u2028' || r == '\u2029' || r == '\r' && (i == len(text) || text[i] != '\n') {
			x.lines = append(x.lines, i)
		}
	}
	return x
}

func (x *Index) units(offset int) int {
	i := sort.Search(len(x.wide), func(i int) bool { return x.wide[i].bytes > offset })
	if i == 0 {
		return offset
	}
	return x.wide[i-1].units + offset - x.wide[i-1].bytes
}

// Position returns the position of a byte offset.
func (x *Index) Position(offset int) Position {
	line := sort.SearchInts(x.lines, offset+1) - 1
	return Position{int32(line), int32(x.units(offset) - x.units(x.lines[line]))}
}

// Offset returns the byte offset of a position, if the text has that position.
func (x *Index) Offset(p Position) (offset int, ok bool) {
	line := int(p.Line)
	if line < 0 || line >= len(x.lines) || p.Column < 0 {
		return 0, false
	}
	units := x.units(x.lines[line]) + int(p.Column)
	offset = units
	if i := sort.Search(len(x.wide), func(i int) bool { return x.wide[i].units > units }); i > 0 {
		offset = x.wide[i-1].bytes + units - x.wide[i-1].units
	}
	if line+1 < len(x.lines) {
		return offset, offset < x.lines[line+1]
	}
	return offset, offset <= x.size
}

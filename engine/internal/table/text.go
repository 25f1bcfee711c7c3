package table

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// maxText is the most bytes of source that a decision's text is made from.
const maxText = 120

// Excerpt returns source text as a Decision holds it: on one line, and shortened.
func Excerpt(source []byte) string {
	if len(source) <= maxText {
		return oneLine(source)
	}
	return oneLine(source[:maxText]) + "…"
}

// ExcerptAround is Excerpt for text whose point of interest lies at an offset,
// such as one operator in a long chain.
func ExcerptAround(source []byte, offset int) string {
	if len(source) <= maxText || offset <= maxText/2 {
		return Excerpt(source)
	}
	return "…" + Excerpt(source[offset-maxText/2:])
}

func oneLine(source []byte) string {
	var buffer [maxText]byte
	line, gap := buffer[:0], false
	for _, b := range source {
		switch {
		case b >= utf8.RuneSelf:
			return strings.ToValidUTF8(string(bytes.Join(bytes.Fields(source), []byte{' '})), "")
		case b == ' ' || b >= '\t' && b <= '\r':
			gap = len(line) > 0
		case gap:
			line, gap = append(line, ' ', b), false
		default:
			line = append(line, b)
		}
	}
	return string(line)
}

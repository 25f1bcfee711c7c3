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

// ExcerptAround is Excerpt for text whose point of interest is the operator at an offset,
// such as one in a long chain. operand is the offset of a token before it. The excerpt
// begins outside any literal or comment, since else they could not be told from code.
func ExcerptAround(source []byte, operand, operator int) string {
	if len(source) <= maxText || operator <= maxText/2 {
		return Excerpt(source)
	}
	operator = min(operator, len(source))
	start := operator - maxText/2
	if start <= operand && operand <= operator {
		return "…" + Excerpt(source[operand:])
	}
	// Each literal and comment ends in one of these, so what follows the last is code.
	start += bytes.LastIndexAny(source[start:operator], "\"'`/\n\r\u2028\u2029") + 1
	return "…" + Excerpt(source[start:])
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

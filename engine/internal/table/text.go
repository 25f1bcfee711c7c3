package table

import (
	"bytes"
	"strings"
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
	return strings.ToValidUTF8(string(bytes.Join(bytes.Fields(source), []byte{' '})), "")
}

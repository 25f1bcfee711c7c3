package report

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// runeWidth returns the columns that a printable rune takes. It knows the large
// double-width blocks; a miss only shifts one row.
func runeWidth(r rune) int {
	switch {
	case r < 0x300:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me):
		return 0
	case 0x1100 <= r && r <= 0x115f, // Hangul Jamo
		0x2e80 <= r && r <= 0xa4cf,   // CJK, kana
		0xac00 <= r && r <= 0xd7a3,   // Hangul
		0xf900 <= r && r <= 0xfaff,   // CJK compatibility
		0xff01 <= r && r <= 0xff60,   // full-width forms
		0x1f300 <= r && r <= 0x1faff, // emoji
		0x20000 <= r && r <= 0x3ffff: // more CJK
		return 2
	default:
		return 1
	}
}

func textWidth(s string) (n int) {
	for _, r := range s {
		n += runeWidth(r)
	}
	return n
}

// head returns the longest start of s that fits.
func head(s string, width int) string {
	for i, r := range s {
		if width -= runeWidth(r); width < 0 {
			return s[:i]
		}
	}
	return s
}

// cutEnd shortens text whose start matters most.
func cutEnd(s string, width int) string {
	if textWidth(s) <= width {
		return s
	}
	return head(s, width-1) + "…"
}

// cutPath shortens a path from its start, by whole folders where it can.
func cutPath(s string, width int) string {
	excess := textWidth(s) - width
	if excess <= 0 {
		return s
	}
	for excess >= 0 && s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == '/' && excess <= 1 && !strings.Contains(s[1:], "/") {
			return s[1:] // the file's name fits, if only without the mark
		}
		s, excess = s[size:], excess-runeWidth(r)
	}
	if slash := strings.IndexByte(s, '/'); slash >= 0 {
		s = s[slash:]
	}
	return "…" + s
}

// wrap breaks text at spaces. Lines after the first are indented.
func wrap(s string, width int, indent string) []string {
	var lines []string
	for textWidth(s) > width {
		line := head(s, width)
		if space := strings.LastIndexByte(s[:len(line)+1], ' '); space > len(indent) {
			line = s[:space]
		}
		lines = append(lines, line)
		s = indent + strings.TrimLeft(s[len(line):], " ")
	}
	return append(lines, s)
}

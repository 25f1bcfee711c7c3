package report

import (
	"strings"

	"github.com/rivo/uniseg"
)

// textWidth returns the columns that printable text takes.
func textWidth(s string) int { return uniseg.StringWidth(s) }

// head returns the longest start of s that fits.
func head(s string, width int) string {
	for g := uniseg.NewGraphemes(s); g.Next(); {
		if width -= g.Width(); width < 0 {
			start, _ := g.Positions()
			return s[:start]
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
		first, rest, columns, _ := uniseg.FirstGraphemeClusterInString(s, -1)
		if first == "/" && excess <= 1 && !strings.Contains(rest, "/") {
			return rest // the file's name fits, if only without the mark
		}
		s, excess = rest, excess-columns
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

package report

import (
	"cmp"
	"io"
	"slices"
	"strings"
)

// A style is the parameter of an ANSI graphics sequence.
type style string

const (
	plain   style = ""
	strong  style = "1"
	faint   style = "2"
	warning style = "33"
	accent  style = "36"
)

// A page lays text out for a terminal. All text passes through it, and is escaped here.
type page struct {
	out   strings.Builder
	width int
	color bool
	// gap asks for an empty line before the next one.
	gap bool
}

func newPage(width int, color bool) *page {
	// Below the least width the figures alone fill a row; past the greatest the eye loses it.
	return &page{width: min(max(cmp.Or(width, 80), 50), 120), color: color}
}

func (g *page) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, g.out.String())
	return err
}

func (g *page) paint(s style, text string) string {
	if !g.color || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func (g *page) emit(line string) {
	if g.gap && g.out.Len() > 0 {
		g.out.WriteByte('\n')
	}
	g.gap = false
	g.out.WriteString(strings.TrimRight(line, " ") + "\n")
}

// paragraph writes text in full, on as many lines as it takes.
func (g *page) paragraph(s style, text string) {
	for _, line := range wrap(Escape(text), g.width, "  ") {
		g.emit(g.paint(s, line))
	}
}

// A suggestion is a command, and what it would show.
type suggestion struct {
	command, purpose string
}

// suggest never cuts or wraps a command, which would spoil pasting it.
func (g *page) suggest(suggestions ...suggestion) {
	widest, fits := 0, true
	for _, s := range suggestions {
		widest = max(widest, textWidth(Escape(s.command)))
	}
	for _, s := range suggestions {
		fits = fits && len("    # ")+widest+len(s.purpose) <= g.width
	}
	for _, s := range suggestions {
		command := Escape(s.command)
		line := "  " + g.paint(accent, command)
		if fits {
			line += strings.Repeat(" ", widest-textWidth(command)) + g.paint(faint, "  # "+s.purpose)
		}
		g.emit(line)
	}
}

// A layout says how a column is aligned, and whether it gives way when space is short.
type layout int

const (
	figure layout = iota // to the right, never cut
	word                 // to the left, never cut
	prose                // to the left, cut at its end
	place                // to the left, cut at its start
)

type column struct {
	title  string
	layout layout
	style  style
}

// table writes rows under their titles, or nothing if there are no rows.
func (g *page) table(columns []column, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	titles := make([]string, len(columns))
	widths := make([]int, len(columns))
	for i, c := range columns {
		titles[i], widths[i] = c.title, textWidth(c.title)
		for _, row := range rows {
			row[i] = Escape(row[i])
			widths[i] = max(widths[i], textWidth(row[i]))
		}
	}
	g.fit(columns, widths)
	g.gap = true
	g.row(columns, widths, titles, true)
	for _, row := range rows {
		g.row(columns, widths, row, false)
	}
	g.gap = true
}

// withoutEmpty takes the title off each column that has no text, which then takes no room.
func withoutEmpty(columns []column, rows [][]string) []column {
	for i := range columns {
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[i] != "" }) {
			columns[i].title = ""
		}
	}
	return columns
}

const gutter = "  "

// fit narrows columns to the page. A place gives way until it is about half as wide as the prose.
func (g *page) fit(columns []column, widths []int) {
	const narrowest = 6
	excess := -g.width - len(gutter)
	for i := range widths {
		widths[i] = min(widths[i], g.width)
		if widths[i] > 0 {
			excess += widths[i] + len(gutter)
		}
	}
	for ; excess > 0; excess-- {
		victim, most := -1, 0
		for i, c := range columns {
			if claim := widths[i] * map[layout]int{prose: 3, place: 5}[c.layout]; claim > most && widths[i] > narrowest {
				victim, most = i, claim
			}
		}
		if victim < 0 {
			return
		}
		widths[victim]--
	}
}

func (g *page) row(columns []column, widths []int, cells []string, titles bool) {
	var parts []string
	for i, c := range columns {
		if widths[i] == 0 {
			continue
		}
		text, s := cutEnd(cells[i], widths[i]), c.style
		if titles {
			s = strong
		} else if c.layout == place {
			text = cutPath(cells[i], widths[i])
		}
		padding := strings.Repeat(" ", max(widths[i]-textWidth(text), 0))
		if c.layout == figure {
			parts = append(parts, padding+g.paint(s, text))
		} else {
			parts = append(parts, g.paint(s, text)+padding)
		}
	}
	g.emit(strings.Join(parts, gutter))
}

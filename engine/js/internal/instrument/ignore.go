package instrument

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"sort"
	"strconv"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

var directive = regexp.MustCompile(`^/[/*][*!\s]*(?:(istanbul|c8|v8|node:coverage)\s+ignore\s+(next|if|else|file|start|stop)\b(?:[ \t]+(\d+))?|node:coverage\s+(disable|enable)\b)`)

// ignored returns what the comments in a source take out of coverage, or nil.
func ignored(source []byte, d syntax.Dialect) *table.Ignored {
	if g := readComments(source, d); g != nil {
		return &g.Ignored
	}
	return nil
}

// spared returns a test of whether the comments in a source ignore all of an extent.
// A function that they do is not rewritten.
func spared(source []byte, d syntax.Dialect) func(syntax.Span) bool {
	var taken []syntax.Span
	if g := readComments(source, d); g != nil {
		taken = joined(append(g.constructs, g.wholeLines...))
	}
	return func(extent syntax.Span) bool { return within(taken, extent) }
}

func readComments(source []byte, d syntax.Dialect) *ignorer {
	mentions := func(words string) bool { return bytes.Contains(source, []byte(words)) }
	if !slices.ContainsFunc([]string{"istanbul ", "c8 ignore", "v8 ignore", "node:coverage"}, mentions) {
		return nil
	}
	outline, err := rewrite.Survey(source, d)
	if err != nil {
		return nil
	}
	g := newIgnorer(source, outline)
	disabledFrom := 0 // a line
	for _, comment := range outline.Comments {
		words := directive.FindSubmatch(source[comment.Start:comment.End])
		if words == nil {
			continue
		}
		switch tool, verb, count := string(words[1]), string(words[2])+string(words[4]), string(words[3]); verb {
		case "file":
			g.takeLines(1, len(g.lines))
		case "start", "disable":
			disabledFrom = cmp.Or(disabledFrom, g.position(comment.Start).Line)
		case "stop", "enable":
			if disabledFrom > 0 {
				g.takeLines(disabledFrom, g.position(comment.End).Line)
			}
			disabledFrom = 0
		case "if":
			g.takeArm(comment, 0)
		case "else":
			g.takeArm(comment, 1)
		case "next":
			// To c8 and Node it means lines, and to istanbul a construct. Vitest has changed sides.
			if tool != "istanbul" {
				g.takeNextLines(comment, count)
			}
			if tool == "istanbul" || tool == "v8" && count == "" {
				g.takeNext(comment)
			}
		}
	}
	if disabledFrom > 0 {
		g.takeLines(disabledFrom, len(g.lines))
	}
	g.takeArmsInLines()
	return g
}

type ignorer struct {
	table.Ignored
	*rewrite.Outline
	source []byte
	// lines holds the offset at which each line begins.
	lines []int
	// starts holds the constructs that begin at each offset.
	starts map[int][]construct
	// wholeLines is the text that is ignored by lines, and constructs the rest.
	wholeLines, constructs []syntax.Span
}

// A construct is what a comment can stand before: a point, or one of its arms.
type construct struct {
	*rewrite.Point
	arm int // -1 for the whole
}

func newIgnorer(source []byte, outline *rewrite.Outline) *ignorer {
	g := &ignorer{Outline: outline, source: source, lines: []int{0}, starts: map[int][]construct{}}
	for i, c := range source {
		if c == '\n' {
			g.lines = append(g.lines, i+1)
		}
	}
	for i := range outline.Points {
		p := &outline.Points[i]
		g.starts[p.Extent.Start] = append(g.starts[p.Extent.Start], construct{p, -1})
		for arm, span := range p.Arms {
			if p.Kind == "switch" && arm+1 < len(p.Anchors) {
				span = syntax.Span{Start: p.Anchors[arm+1], End: p.Extent.End}
			}
			if span != (syntax.Span{}) {
				g.starts[span.Start] = append(g.starts[span.Start], construct{p, arm})
			}
		}
	}
	return g
}

func (g *ignorer) position(offset int) table.Position {
	line := sort.SearchInts(g.lines, offset+1)
	return table.Position{Line: line, Column: offset - g.lines[line-1] + 1}
}

// token returns the offset of the first token from an offset on.
func (g *ignorer) token(offset int) int {
	for {
		offset = len(g.source) - len(bytes.TrimLeft(g.source[offset:], " \t\r\n"))
		i, isComment := slices.BinarySearchFunc(g.Comments, offset, startsAt)
		if !isComment {
			return offset
		}
		offset = g.Comments[i].End
	}
}

func startsAt(s syntax.Span, offset int) int { return cmp.Compare(s.Start, offset) }

var elseKeyword = regexp.MustCompile(`^else\b`)

// subject returns the offset of what a comment stands before.
func (g *ignorer) subject(comment syntax.Span) int {
	at := g.token(comment.End)
	if elseKeyword.Match(g.source[at:min(at+len("else "), len(g.source))]) {
		return g.token(at + len("else"))
	}
	return at
}

func (g *ignorer) takeOutcome(p *rewrite.Point, arm int) {
	g.Outcomes = append(g.Outcomes, table.OutcomeAt{Position: g.position(p.Offset), Index: arm})
}

func (g *ignorer) takeSpan(span syntax.Span) {
	if span.Start >= span.End {
		return
	}
	g.constructs = append(g.constructs, span)
	start, end := g.position(span.Start), g.position(span.End)
	g.Spans = append(g.Spans, table.Span{Start: start, End: end})
	// A line's count is that of its first statement, which may lie before the span.
	lines := branch.LineRange{First: start.Line, Last: end.Line}
	if i, _ := slices.BinarySearchFunc(g.Statements, g.lines[start.Line-1], startsAt); i < len(g.Statements) && g.Statements[i].Start < span.Start {
		lines.First++
	}
	if lines.First <= lines.Last {
		g.Lines = append(g.Lines, lines)
	}
}

func (g *ignorer) takeArm(comment syntax.Span, arm int) {
	for _, c := range g.starts[g.subject(comment)] {
		if c.arm < 0 && (c.Kind == "if" || c.Kind == "conditional") {
			g.takeOutcome(c.Point, arm)
			g.takeSpan(c.Arms[arm])
		}
	}
}

// label matches what stands between the start of a property or a method and its function.
var label = regexp.MustCompile(`^(?:\(|[\w$#'"-]+[ \t]*:|(?:static|public|private|protected|override|async|get|set)\b)`)

// takeNext takes the largest construct that begins after a comment.
func (g *ignorer) takeNext(comment syntax.Span) {
	const mostLabels, longestLabel = 4, 200
	at := g.subject(comment)
	for range mostLabels {
		end := at
		if i, found := slices.BinarySearchFunc(g.Statements, at, startsAt); found {
			end = g.Statements[i].End
		}
		for _, c := range g.starts[at] {
			if c.arm < 0 {
				end = max(end, c.Extent.End)
			} else {
				g.takeOutcome(c.Point, c.arm)
				end = max(end, c.Arms[c.arm].End)
			}
		}
		g.takeSpan(syntax.Span{Start: at, End: end})
		skipped := len(label.Find(g.source[at:min(at+longestLabel, len(g.source))]))
		if end > at || skipped == 0 {
			return
		}
		at = g.token(at + skipped)
	}
}

// takeNextLines takes the comment's own line if that has code, and else the lines after it.
func (g *ignorer) takeNextLines(comment syntax.Span, count string) {
	start, end := g.position(comment.Start), g.position(comment.End)
	n, err := strconv.Atoi(count)
	if err != nil {
		alone := g.token(g.lines[start.Line-1]) >= comment.End && g.position(g.token(comment.End)).Line > end.Line
		if n = 0; alone {
			n = 1
		}
	}
	g.takeLines(start.Line, end.Line+min(n, len(g.lines)))
}

func (g *ignorer) takeLines(first, last int) {
	span := syntax.Span{Start: g.lines[first-1], End: len(g.source)}
	if last < len(g.lines) {
		span.End = g.lines[last]
	}
	g.wholeLines = append(g.wholeLines, span)
	g.Spans = append(g.Spans, table.Span{Start: table.Position{Line: first}, End: table.Position{Line: last + 1}})
	g.Lines = append(g.Lines, branch.LineRange{First: first, Last: last})
}

// takeArmsInLines takes each outcome whose code is all on ignored lines, though its decision is not.
func (g *ignorer) takeArmsInLines() {
	lines := joined(g.wholeLines)
	for i := range g.Points {
		p := &g.Points[i]
		for arm, span := range p.Arms {
			if span.End-span.Start > len("{}") && g.source[span.Start] == '{' && g.source[span.End-1] == '}' {
				span = syntax.Span{Start: g.token(span.Start + 1), End: len(bytes.TrimRight(g.source[:span.End-1], " \t\r\n"))}
			}
			if span.Start < span.End && within(lines, span) {
				g.takeOutcome(p, arm)
			}
		}
	}
}

// joined sorts spans, and returns them with those that touch made one.
func joined(spans []syntax.Span) (all []syntax.Span) {
	slices.SortFunc(spans, func(a, b syntax.Span) int { return cmp.Compare(a.Start, b.Start) })
	for _, span := range spans {
		if last := len(all) - 1; last >= 0 && span.Start <= all[last].End {
			all[last].End = max(all[last].End, span.End)
		} else {
			all = append(all, span)
		}
	}
	return all
}

// within reports whether one of some joined spans holds all of a span.
func within(spans []syntax.Span, span syntax.Span) bool {
	n := sort.Search(len(spans), func(n int) bool { return spans[n].Start > span.Start })
	return n > 0 && span.End <= spans[n-1].End
}

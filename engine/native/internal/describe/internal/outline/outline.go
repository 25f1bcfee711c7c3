// Package outline finds the decisions in Go, C, C++ and Rust source, and says which code runs
// only after each outcome. It knows no machine code. What it cannot read for certain, it leaves out.
package outline

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/literal"
)

// A Pos is a line and a column, both from 1. Line tables give 0 for one that they do not know.
type Pos struct{ Line, Column int }

// Compare orders positions as they are read.
func (p Pos) Compare(q Pos) int {
	return cmp.Or(cmp.Compare(p.Line, q.Line), cmp.Compare(p.Column, q.Column))
}

// A Span runs from one position up to another, which it does not hold. The zero Span is empty.
type Span struct{ From, To Pos }

// Spans are a stretch of source that may have gaps.
type Spans []Span

// Holds reports whether a position lies in the span.
func (s Span) Holds(p Pos) bool { return s.From.Compare(p) <= 0 && p.Compare(s.To) < 0 }

// Holds reports whether a position lies in any of them.
func (s Spans) Holds(p Pos) bool {
	return slices.ContainsFunc(s, func(s Span) bool { return s.Holds(p) })
}

// A Decision is an if, a loop with a condition, or a switch.
type Decision struct {
	At   Pos
	Kind branch.Kind
	// Text is the condition, without comments and the content of literals.
	Text string
	// Operands is the number of tests that && and || join in it, or 0 if that cannot be told.
	Operands int
	// Compared has the variables whose own values it tests. It is not known for Go.
	Compared []string
	// Sealed marks a loop that nothing in its body leaves.
	Sealed bool
	// Head is the code that decides, and Arms are its outcomes.
	Head Spans
	Arms []Arm
	// Whole is the statement. Rest is what follows in its block, and is reached only through it.
	Whole, Rest Span
	// Gate, unless nil, is a decision whose GateArm is always followed by this one, after the code in Before.
	// Without a Gate, Before is still code that always is.
	Gate    *Decision
	GateArm int
	Before  Span
	// First says that Before begins its block, which belongs to no decision.
	First bool
	// Loop is the innermost loop around it, or empty.
	Loop Span
}

// IsLoop reports whether its first arm repeats.
func (d *Decision) IsLoop() bool { return d.Kind == "loop" || d.Kind == "range" }

// An Arm is an outcome.
type Arm struct {
	Name, Text string
	// Code runs only after it. Encloses is that as for a [branch.Outcome].
	Code     Spans
	Encloses []branch.LineRange
}

// A File is the outline of a source file.
type File struct {
	// Decisions are in the order of their tokens.
	Decisions []*Decision
	IsGo      bool
	// first and last have, by line, the columns at which its code begins and ends. They are 0 if it has none.
	first, last []int
	lines       []string
	// depths has, by line, the braces that are open at its start.
	depths []int
}

var languages = map[string]language{
	".go": golang, ".rs": rust, ".c": c, ".h": c, ".cc": c, ".cpp": c, ".cxx": c, ".hh": c, ".hpp": c, ".hxx": c, ".tcc": c, ".inc": c, ".inl": c,
}

type language int

const (
	golang language = iota + 1
	c
	rust
)

// Reads reports whether a file is named as one that Parse reads.
func Reads(name string) bool { return languages[path.Ext(name)] != 0 }

// Parse finds no decisions in source that it cannot follow.
func Parse(name string, source []byte) *File {
	language := languages[path.Ext(name)]
	return parse(source, language, scan(string(source), language))
}

// AsWritten returns the decisions of C, C++ or Rust with their literals.
func AsWritten(name string, source []byte) []*Decision {
	language := languages[path.Ext(name)]
	if language != c && language != rust {
		return nil
	}
	tokens := scan(string(source), language)
	for i, t := range tokens {
		if strings.Contains(t.text, literal.Gap) {
			tokens[i].text = t.written
		}
	}
	return parse(source, language, tokens).Decisions
}

func parse(source []byte, language language, tokens []token) *File {
	f := &File{IsGo: language == golang, lines: strings.Split(string(source), "\n")}
	f.first, f.last = make([]int, len(f.lines)+1), make([]int, len(f.lines)+1)
	f.depths = make([]int, len(f.lines)+2)
	for _, t := range tokens {
		f.depths[t.at.Line+1] += strings.Count(t.text, "{") - strings.Count(t.text, "}")
		f.first[t.at.Line] = cmp.Or(f.first[t.at.Line], t.at.Column)
		f.first[t.end.Line], f.last[t.at.Line] = cmp.Or(f.first[t.end.Line], 1), len(f.lines[t.at.Line-1])+1
		f.last[t.end.Line] = t.end.Column
	}
	for line := 1; line < len(f.depths); line++ {
		f.depths[line] += f.depths[line-1]
	}
	if f.IsGo {
		f.walk(parseGo(source), gate{first: true}, Span{})
	} else {
		f.walk(parseBraces(tokens, language), gate{first: true}, Span{})
	}
	slices.SortFunc(f.Decisions, func(a, b *Decision) int { return a.At.Compare(b.At) })
	return f
}

// HasCode reports whether a line holds more than comments.
func (f *File) HasCode(line int) bool { return line > 0 && line < len(f.first) && f.first[line] > 0 }

// Mentions reports whether a line holds a word.
func (f *File) Mentions(line int, word string) bool {
	return f.HasCode(line) && strings.Contains(f.lines[line-1], word)
}

var macroCall = regexp.MustCompile(`[A-Z][A-Z0-9_]+ ?\(|\w!|\$\w|#\[|^\w+\(`)

// CallsMacro reports whether a line may make functions that it does not name.
func (f *File) CallsMacro(line int) bool {
	return !f.IsGo && f.HasCode(line) && macroCall.MatchString(f.lines[line-1])
}

// Begins reports whether every call of the function that is declared on a line comes to a decision.
func (f *File) Begins(line int, d *Decision) bool {
	return d.First && f.HasCode(line) && line < d.Before.From.Line && f.depths[d.Before.From.Line] == f.depths[line]+1 && f.first[d.Before.From.Line] >= d.Before.From.Column
}

// Within returns the decisions whose tokens lie in a span.
func (f *File) Within(s Span) []*Decision {
	index := func(p Pos) int {
		i, _ := slices.BinarySearchFunc(f.Decisions, p, func(d *Decision, p Pos) int { return d.At.Compare(p) })
		return i
	}
	first := index(s.From)
	return f.Decisions[first:max(first, index(s.To))]
}

// ownLines returns the lines that a span shares with no other code.
func (f *File) ownLines(s Span) []branch.LineRange {
	r := branch.LineRange{First: s.From.Line, Last: s.To.Line}
	if f.HasCode(r.First) && f.first[r.First] < s.From.Column {
		r.First++
	}
	if !f.HasCode(r.Last) || f.last[r.Last] > s.To.Column {
		r.Last--
	}
	if r.First > r.Last {
		return nil
	}
	return []branch.LineRange{r}
}

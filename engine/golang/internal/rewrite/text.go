package rewrite

import (
	"bytes"
	"go/ast"
	"go/scanner"
	"go/token"
	"regexp"
	"sort"

	"github.com/branchd/branchd/engine/internal/splice"
	"github.com/branchd/branchd/engine/internal/table"
)

// text edits the source that the compiler reads, and places its tokens in the
// file that the user wrote. The two differ only under cgo. Line directives of
// other generators are not followed: a position is in the file that was hashed.
type text struct {
	tokens   *token.File
	edits    splice.Edits
	original []byte

	// For cgo's output only.
	lineStarts []int
	paired     map[int]int // a decision token's offset there to its offset in original
}

func newText(file File, tokens *token.File) *text {
	t := &text{tokens: tokens, original: file.Source}
	if file.Original == nil {
		return t
	}
	t.original = file.Original
	t.lineStarts = []int{0}
	for i, b := range t.original {
		if b == '\n' {
			t.lineStarts = append(t.lineStarts, i+1)
		}
	}
	// cgo's line directives are right except inside the arguments of C calls, which
	// it reformats. It neither adds nor drops these tokens, so they pair up in order.
	t.paired = map[int]int{}
	written := decisionTokens(t.original)
	for kind, offsets := range decisionTokens(file.Source) {
		if len(offsets) == len(written[kind]) {
			for i, offset := range offsets {
				t.paired[offset] = written[kind][i]
			}
		}
	}
	return t
}

func decisionTokens(source []byte) map[token.Token][]int {
	file := token.NewFileSet().AddFile("", -1, len(source))
	var s scanner.Scanner
	s.Init(file, source, nil, 0)
	found := map[token.Token][]int{}
	for {
		switch pos, kind, _ := s.Scan(); kind {
		case token.EOF:
			return found
		case token.IF, token.FOR, token.SWITCH, token.SELECT, token.LAND, token.LOR:
			found[kind] = append(found[kind], file.Offset(pos))
		}
	}
}

func (t *text) insert(pos token.Pos, s string) { t.edits.Insert(t.tokens.Offset(pos), s) }

func (t *text) replace(start, end token.Pos, s string) {
	t.edits.Replace(t.tokens.Offset(start), t.tokens.Offset(end), s)
}

// offset returns a position's byte offset in the original.
func (t *text) offset(pos token.Pos) int {
	if t.paired == nil {
		return t.tokens.Offset(pos)
	}
	if offset, ok := t.paired[t.tokens.Offset(pos)]; ok {
		return offset
	}
	at := t.tokens.PositionFor(pos, true)
	line := min(max(at.Line, 1), len(t.lineStarts))
	end := len(t.original)
	if line < len(t.lineStarts) {
		end = t.lineStarts[line] - 1
	}
	return min(t.lineStarts[line-1]+max(at.Column-1, 0), end)
}

// position returns a line and a byte column in the original, both from 1.
func (t *text) position(pos token.Pos) (line, column int) {
	if t.paired == nil {
		at := t.tokens.PositionFor(pos, false)
		return at.Line, at.Column
	}
	offset := t.offset(pos)
	line = sort.SearchInts(t.lineStarts, offset+1)
	return line, offset - t.lineStarts[line-1] + 1
}

func (t *text) line(pos token.Pos) int {
	line, _ := t.position(pos)
	return line
}

func (t *text) lineCount() int { return bytes.Count(t.original, []byte{'\n'}) + 1 }

func (t *text) between(start, end token.Pos) []byte {
	from := t.offset(start)
	return t.original[from:max(from, t.offset(end))]
}

func (t *text) onOneLine(start, end token.Pos) bool { return t.line(start) == t.line(end) }

// isTranslated reports whether the compiler reads other text than the user wrote.
func (t *text) isTranslated() bool { return t.paired != nil }

func (t *text) excerpt(n ast.Node) string {
	if n == nil {
		return ""
	}
	return table.Excerpt(t.between(n.Pos(), n.End()))
}

var noMoreCode = regexp.MustCompile(`^[ \t)]*(\{|&&|\|\|)?[ \t\r]*(//|\n|$)`)

// endsLine reports whether nothing that runs follows pos on its line.
func (t *text) endsLine(pos token.Pos) bool { return noMoreCode.Match(t.original[t.offset(pos):]) }

// isCgoWrapper reports whether cgo made the function, to check a C call's arguments.
func (t *text) isCgoWrapper(literal *ast.FuncLit) bool {
	if t.paired == nil {
		return false
	}
	for _, s := range literal.Body.List {
		var subject ast.Expr
		switch s := s.(type) {
		case *ast.AssignStmt:
			subject = s.Lhs[0]
		case *ast.DeclStmt:
			if specs := s.Decl.(*ast.GenDecl).Specs; len(specs) > 0 {
				if value, ok := specs[0].(*ast.ValueSpec); ok {
					subject = value.Names[0]
				}
			}
		case *ast.ExprStmt:
			if call, ok := s.X.(*ast.CallExpr); ok {
				subject = call.Fun
			}
		}
		if name, ok := subject.(*ast.Ident); ok && cgoName.MatchString(name.Name) {
			return true
		}
	}
	return false
}

var cgoName = regexp.MustCompile(`^_cgo(CheckPointer|KeepAlive|(Base|Index|Slice)?\d+)$`)

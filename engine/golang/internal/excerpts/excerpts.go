// Package excerpts finds in a Go source the texts that the rewriter gives its decisions
// and value sites. Unlike the rewriter it needs no types, so it also lists some that
// are never counted.
package excerpts

import (
	"go/ast"
	"go/parser"
	"go/token"
	"strconv"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
)

// Of returns all that can be parsed, as one function.
func Of(source []byte) branch.Function {
	set := token.NewFileSet()
	tree, _ := parser.ParseFile(set, "", source, parser.SkipObjectResolution|parser.AllErrors) // a newer Go's syntax spoils only its own part
	f := finder{source: source, tokens: set.File(tree.FileStart)}
	ast.Inspect(tree, f.visit)
	return f.found
}

// Operator returns the text of a && or ||. between gives the source from one position to another.
func Operator(e *ast.BinaryExpr, between func(start, end token.Pos) []byte) string {
	operand := e.X
	if chain, ok := operand.(*ast.BinaryExpr); ok && (chain.Op == token.LAND || chain.Op == token.LOR) {
		operand = chain.Y
	}
	return table.ExcerptAround(between(e.Pos(), e.End()), len(between(e.Pos(), operand.Pos())), len(between(e.Pos(), e.OpPos)))
}

type finder struct {
	source []byte
	tokens *token.File
	found  branch.Function
}

func (f *finder) visit(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.IfStmt:
		f.decision(n.If, "if", f.text(n.Cond), nil)
	case *ast.ForStmt:
		f.decision(n.For, "loop", f.text(n.Cond), nil)
		f.site(n.For, "trips", n.Cond)
	case *ast.RangeStmt:
		f.decision(n.For, "range", f.text(n.X), nil)
		f.site(n.For, "trips", n.X)
	case *ast.SwitchStmt:
		f.decision(n.Switch, "switch", f.text(n.Tag), f.cases(n.Body))
	case *ast.TypeSwitchStmt:
		f.decision(n.Switch, "switch", f.text(n.Assign), f.cases(n.Body))
	case *ast.SelectStmt:
		f.decision(n.Select, "select", "", f.cases(n.Body))
	case *ast.BinaryExpr:
		if kind := operatorKinds[n.Op]; kind != "" {
			f.decision(n.OpPos, kind, Operator(n, f.between), nil)
		}
	case *ast.CallExpr:
		if method, ok := n.Fun.(*ast.SelectorExpr); ok {
			f.site(method.Sel.Pos(), "call", method)
		}
	case *ast.TypeAssertExpr:
		if n.Type == nil {
			f.site(n.Lparen, "typeswitch", n)
		} else {
			f.site(n.Lparen, "assert", n)
		}
	}
	return true
}

var operatorKinds = map[token.Token]branch.Kind{token.LAND: "and", token.LOR: "or"}

// cases leaves out the default.
func (f *finder) cases(body *ast.BlockStmt) (outcomes []branch.Outcome) {
	for _, clause := range body.List {
		var text string
		switch c := clause.(type) {
		case *ast.CaseClause:
			if len(c.List) > 0 {
				text = table.Excerpt(f.between(c.List[0].Pos(), c.List[len(c.List)-1].End()))
			}
		case *ast.CommClause:
			text = f.text(c.Comm)
		}
		if text != "" {
			outcomes = append(outcomes, branch.Outcome{Name: "case " + strconv.Itoa(len(outcomes)+1), Text: text})
		}
	}
	return outcomes
}

func (f *finder) decision(pos token.Pos, kind branch.Kind, text string, outcomes []branch.Outcome) {
	at := f.tokens.PositionFor(pos, false)
	f.found.Decisions = append(f.found.Decisions, branch.Decision{Line: at.Line, Column: at.Column, Kind: kind, Text: text, Outcomes: outcomes})
}

func (f *finder) site(pos token.Pos, kind branch.Kind, subject ast.Node) {
	at := f.tokens.PositionFor(pos, false)
	f.found.Values = append(f.found.Values, branch.ValueSite{Line: at.Line, Column: at.Column, Kind: kind, Text: f.text(subject)})
}

func (f *finder) text(n ast.Node) string {
	if n == nil {
		return ""
	}
	return table.Excerpt(f.between(n.Pos(), n.End()))
}

func (f *finder) between(start, end token.Pos) []byte {
	from := f.tokens.Offset(start)
	return f.source[from:max(from, f.tokens.Offset(end))]
}

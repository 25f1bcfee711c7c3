package rewrite

import (
	"go/ast"
	"go/token"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/plan"
	"github.com/branchd/branchd/engine/internal/table"
)

// fileState rewrites one file.
type fileState struct {
	*packageState
	text        *text
	file        *table.File
	planned     *plan.Plan
	lines       []reachedLine
	usesBarrier bool
	temporaries int
}

// function rewrites one function's body.
type function struct {
	*fileState
	table     *table.Function
	body      *ast.BlockStmt
	isClosure bool
	// helperInlines is false where the compiler may not inline a call: in closures,
	// which it copies, and in generic code, which other packages compile with their flags.
	helperInlines bool
	labels        map[string]*label
	targets       []*target // the statements that a break could leave, innermost last
	yields        *bool     // rangesOverFunc's answer, once it is known
}

func (f *fileState) declarations(tree *ast.File) {
	top := &function{fileState: f, table: &table.Function{
		Name: f.names.topLevel(), TopLevel: true, Lines: branch.LineRange{First: 1, Last: f.text.lineCount()},
	}}
	for _, d := range tree.Decls {
		switch d := d.(type) {
		case *ast.GenDecl:
			top.expressions(d)
		case *ast.FuncDecl:
			// Functions named _ are never compiled.
			if name := f.names.declared(d); d.Body != nil && d.Name.Name != "_" {
				generic := strings.Contains(name, "[") || f.hasTypeParameters(d)
				f.function(name, d, d.Body, false, !generic)
			}
		}
	}
	if len(top.table.Decisions) > 0 {
		f.file.Functions = append(f.file.Functions, top.table)
	}
}

// hasTypeParameters finds those of a generic method, which an older parser drops.
func (f *fileState) hasTypeParameters(d *ast.FuncDecl) bool {
	return strings.Contains(string(f.text.between(d.Name.End(), d.Type.Params.Opening)), "[")
}

func (f *fileState) function(name string, whole ast.Node, body *ast.BlockStmt, isClosure, helperInlines bool) {
	line, column := f.text.position(whole.Pos())
	fn := &function{
		fileState: f, body: body, isClosure: isClosure, helperInlines: helperInlines, labels: map[string]*label{},
		table: &table.Function{
			Name: name, Lines: branch.LineRange{First: line, Last: f.text.line(body.Rbrace)}, Column: column,
		},
	}
	f.file.Functions = append(f.file.Functions, fn.table)
	entry := f.outcomeAt(plan.Spot{Pos: body.Lbrace, Which: plan.Entry})
	fn.table.Entry, fn.table.Calls = entry.Counter, entry.Sum
	f.reach(whole.Pos(), entry.Flow())
	f.text.insert(body.Lbrace+1, fn.siteOf(entry))
	fn.statements(body.List, entry.Flow(), body.Rbrace)
	fn.dropUnusedLabels()
}

func (fn *function) closure(literal *ast.FuncLit) {
	if fn.text.isCgoWrapper(literal) {
		fn.expressions(literal.Body)
		return
	}
	fn.function(fn.names.closure(fn.table.Name, fn.isClosure), literal, literal.Body, true, false)
}

// site returns the statements that count c.
func (fn *function) site(c table.Counter) string {
	text, usesBarrier := fn.sites.statement(c, fn.helperInlines)
	fn.usesBarrier = fn.usesBarrier || usesBarrier
	return text
}

// siteOf returns the statements that count an outcome, which are none if it is derived.
func (fn *function) siteOf(o *table.Outcome) string {
	if !hasSite(o) {
		return ""
	}
	return fn.site(o.Counter)
}

func hasSite(o *table.Outcome) bool { return o.Sum == nil }

// point adds the site that the plan has between statements at pos, if any, and returns the flow after it.
func (fn *function) point(flow *table.Flow, pos token.Pos) *table.Flow {
	counter, ok := fn.planned.Sites[plan.Spot{Pos: pos, Which: plan.Point}]
	if !ok {
		return flow
	}
	if fn.text.insert(pos, ";"+fn.site(counter)); flow == nil {
		return nil
	}
	return counter.Flow()
}

// outcomeAt follows the plan, and gives a counter to whatever that does not mention.
func (f *fileState) outcomeAt(spot plan.Spot) *table.Outcome {
	if flow := f.planned.Derived[spot]; flow != nil {
		return &table.Outcome{Sum: flow}
	}
	counter, ok := f.planned.Sites[spot]
	if !ok {
		counter = f.sites.unit.NewCounter()
	}
	return &table.Outcome{Counter: counter}
}

// decide records a decision.
func (fn *function) decide(pos token.Pos, kind branch.Kind, text string, names ...string) []*table.Outcome {
	line, column := fn.text.position(pos)
	d := &table.Decision{Line: line, Column: column, Kind: kind, Text: text}
	for i, name := range names {
		d.Outcomes = append(d.Outcomes, fn.outcomeAt(plan.Spot{Pos: pos, Which: i}))
		d.Outcomes[i].Name = name
	}
	fn.table.Decisions = append(fn.table.Decisions, d)
	return d.Outcomes
}

package rewrite

import (
	"cmp"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// Survey lists what a source holds, and changes nothing.
func Survey(source []byte, d syntax.Dialect) (*Outline, error) {
	tree, err := syntax.ParseWithComments(source, d)
	if err != nil {
		return nil, err
	}
	outline := &Outline{Comments: tree.Comments}
	w := newWalker(source, "")
	w.outline = outline
	w.keep = func(p Point) bool {
		outline.Points = append(outline.Points, p)
		return false
	}
	w.program(tree)
	slices.SortFunc(outline.Points, func(a, b Point) int { return a.Offset - b.Offset })
	slices.SortFunc(outline.Statements, func(a, b syntax.Span) int { return cmp.Or(a.Start-b.Start, b.End-a.End) })
	return outline, nil
}

// Instrument rewrites a source. Its error is the reason to run that source unchanged.
func Instrument(source []byte, o Options) (*Result, error) {
	tree, err := syntax.Parse(source, o.Dialect)
	if err != nil {
		return nil, err
	}
	w := newWalker(source, o.Global)
	w.keep, w.spare, w.noCalls, w.exact = o.Keep, o.Spare, o.NoCalls, o.ExactLines
	if o.Keep != nil {
		w.reached = map[int]*table.Flow{}
	}
	w.out = make([]byte, 0, 2*len(source))
	if w.program(tree); w.err != nil {
		return nil, w.err
	}
	edits := w.edits()
	slices.SortStableFunc(w.moves, func(a, b move) int { return a.from - b.from })
	w.unit.Files = []*table.File{w.file}
	return &Result{
		Code: w.out, Unit: w.unit, Sites: w.sites, Top: w.top, Reached: w.reached,
		Edits: edits, Functions: w.functions, Classes: tree.Classes, moves: w.moves,
	}, nil
}

// Project returns the table of an original source whose counters are those of a
// compiled one. partner gives the compiled Site for a Point of the original, or nil.
// A Point with no partner, or with one of another kind or other outcomes, is left
// out, as are the lines that depend on it. top is the compiled Result's Top, or nil
// if the original's top-level code may not run just when the compiled file's does.
// reached holds what the compiled Result has Reached, by the offsets of the original's statements.
func Project(original []byte, d syntax.Dialect, top *table.Flow, reached map[int]*table.Flow, partner func(Point) *Site) (*Projection, error) {
	tree, err := syntax.Parse(original, d)
	if err != nil {
		return nil, err
	}
	w := newWalker(original, "")
	w.partner, w.reached, w.top = partner, reached, cmp.Or(top, table.Unknown)
	w.program(tree)
	return &Projection{File: w.file, Sites: w.sites}, nil
}

// A walker goes through a tree once, in text order, writing the code and filling
// the table. Survey and Project have it write nothing.
type walker struct {
	writer
	lines lines
	unit  *table.Unit
	file  *table.File
	sites Sites
	top   *table.Flow
	err   error

	keep    func(Point) bool
	partner func(Point) *Site
	outline *Outline
	spare   func(syntax.Span) bool
	exact   func(statement int) bool
	// reached is filled for compiled code, and read in a projection.
	reached map[int]*table.Flow

	functions []syntax.Span
	// owner is the function that decisions are listed under.
	owner *table.Function
	scope
	// flow reaches the innermost statement.
	flow *table.Flow
}

func newWalker(source []byte, global string) *walker {
	return &walker{
		writer: writer{source: source, global: global, lastEdit: -1},
		lines:  newLines(source), unit: &table.Unit{}, file: &table.File{},
	}
}

func (w *walker) program(tree *syntax.Tree) {
	w.owner = &table.Function{Name: "(top level)", TopLevel: true, Lines: branch.LineRange{First: 1, Last: w.lines.count()}, Column: 1}
	w.file.Functions = append(w.file.Functions, w.owner)
	// A script's var would be a global, and a module's lives for good.
	w.scope = scope{variables: tree.Module, completes: true}

	first := tree.Program.First
	for first != nil && first.Kind == syntax.Directive {
		first = first.Next
	}
	entry := w.unit.NewCounter()
	if w.top == nil {
		w.top = entry.Flow()
	}
	if first != nil {
		// Not earlier, since comments at the top may be pragmas.
		w.insert(first.Start, ";")
		w.siteStatement(entry)
		top := len(w.out)
		w.statements(first, first.Start, w.top, w.lines.count()+1)
		w.declareTemporaries(top)
	}
	w.copyTo(int32(len(w.source)))
	slices.SortFunc(w.sites, func(a, b Site) int { return a.Offset - b.Offset })
}

// refuse gives up on the file, for code that no rewriting would leave as it is.
func (w *walker) refuse(offset int32, reason string) {
	if w.err == nil {
		w.err = syntax.ErrorAt(w.source, int(offset), reason)
	}
}

func last(n *syntax.Node) *syntax.Node {
	for n != nil && n.Next != nil {
		n = n.Next
	}
	return n
}

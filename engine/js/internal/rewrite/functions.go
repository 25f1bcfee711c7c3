package rewrite

import (
	"bytes"

	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

func (w *walker) function(n *syntax.Node) {
	if w.spare != nil && w.spare(n.Span()) {
		w.file.MarkLine(w.lines.of(n.Start), table.Unknown)
		return
	}
	w.functions = append(w.functions, n.Span())
	parameters := n.First.Next
	body := parameters.Next
	first, entryAt := body.First, body.Start+1
	if body.Kind != syntax.Block {
		first, entryAt = body, body.Start
	}
	for ; first != nil && first.Kind == syntax.Directive; first = first.Next {
		if string(w.source[first.First.Start+1:first.First.End-1]) == "use asm" {
			return // a site would make it invalid, and the runtime would say so
		}
		entryAt = first.End
	}

	owner, outer, flow, calls := w.owner, w.scope, w.flow, w.calls
	defer func() { w.owner, w.scope, w.flow, w.calls = owner, outer, flow, calls }()
	entry, kept := w.enter(n, first)
	w.scope, w.flow, w.calls = scope{}, entry, !n.Has(syntax.Tries)
	var d defaults
	for parameter := parameters.First; parameter != nil; parameter = parameter.Next {
		w.element(parameter, &d)
	}
	if n.Has(syntax.Generator) {
		w.generatorCheckpoint(parameters, &d)
	}

	if !kept && body.Kind != syntax.Block && len(d.waiting) == 0 {
		w.file.MarkLine(w.lines.of(body.Start), entry)
		w.node(body) // braces with no site in them could not be told from the program's own
		return
	}

	w.scope = scope{variables: true, holdsValues: !n.Has(syntax.Suspends)}
	if w.insert(entryAt); body.Kind != syntax.Block {
		w.write("{")
	} else if entryAt > body.Start+1 {
		w.write(";")
	}
	if kept {
		w.siteStatement(w.owner.Entry)
		d.settle(entry)
	}
	w.checkpoint(&d, entryAt, "{", "}")
	top := len(w.out)
	if body.Kind == syntax.Block {
		w.statements(first, entryAt, entry, w.lines.of(body.End-1))
	} else {
		w.file.MarkLine(w.lines.of(body.Start), entry)
		w.write("return ")
		w.node(body)
		w.insert(body.End, "}")
	}
	w.declareTemporaries(top)
}

// enter makes a function the owner, if it is kept, and returns the flow of its entry.
func (w *walker) enter(n, firstStatement *syntax.Node) (entry *table.Flow, kept bool) {
	kept, partner := w.choose(Function, n.Start, func() Point {
		return w.point(n.Span(), nil, n.First, n.First.Next, n.First.Next.Next, firstStatement)
	})
	line, column := w.lines.position(n.Start)
	if !kept || partner != nil && partner.Function == nil {
		w.file.MarkLine(line, table.Unknown)
		return table.Unknown, false
	}
	f := &table.Function{Name: w.functionName(n), Column: column, Entry: w.unit.NewCounter()}
	f.Lines.First, f.Lines.Last = line, w.lines.of(n.End-1)
	if partner != nil {
		f.Entry = partner.Function.Entry
	}
	w.owner, w.file.Functions = f, append(w.file.Functions, f)
	w.sites = append(w.sites, Site{Offset: int(n.Start), Function: f})
	entry = f.Entry.Flow()
	w.file.MarkLine(line, entry)
	return entry, true
}

func (w *walker) functionName(n *syntax.Node) string {
	name := w.text(n.First)
	if len(name) == 0 || name[0] == '{' || name[0] == '(' {
		return "(anonymous)"
	}
	// A string keeps its quotes, by which it is known and left out of a profile.
	text := table.Excerpt(bytes.TrimPrefix(name, []byte("this.")))
	switch {
	case n.Has(syntax.Getter):
		return "get " + text
	case n.Has(syntax.Setter):
		return "set " + text
	}
	return text
}

// generatorCheckpoint settles a generator's defaults when it is called, since its
// body may begin much later or never. A rest parameter leaves its length alone.
func (w *walker) generatorCheckpoint(parameters *syntax.Node, d *defaults) {
	if len(d.waiting) == 0 {
		return
	}
	if last(parameters.First).Kind == syntax.Rest {
		d.hazard()
		return
	}
	before := ",...{[("
	if w.source[parameters.Token-1] == ',' {
		before = before[1:]
	}
	w.checkpoint(d, parameters.Token, before, `,"length")]:{}}`)
}

func (w *walker) field(n *syntax.Node) {
	w.noteStatement(n)
	w.withoutVariables(func() { w.inner(n) })
	w.terminate(n)
}

func (w *walker) staticBlock(n *syntax.Node) {
	outer, flow, calls := w.scope, w.flow, w.calls
	w.scope, w.calls = scope{variables: true, holdsValues: true}, false
	w.insert(n.First.Start + 1)
	top := len(w.out)
	w.statement(n.First, flow.Leak())
	w.declareTemporaries(top)
	w.scope, w.flow, w.calls = outer, flow, calls
}

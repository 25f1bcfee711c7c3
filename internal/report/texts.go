package report

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/literal"
)

// A TextReader returns the functions of a named source, with names and texts as written.
type TextReader func(name string, source []byte) []branch.Function

// RestoreTexts puts back the literals that a profile is stored without, and names its case
// clauses, in each file whose source is at hand. It looks where [Listings] does. The
// profile is not to be stored afterwards.
func RestoreTexts(p *branch.Profile, source string, builtIn fs.FS, read TextReader) {
	reader := newSourceReader(source, builtIn)
	for i := range p.Files {
		file := &p.Files[i]
		if !slices.ContainsFunc(file.Functions, lacksText) {
			continue
		}
		// One file may give its texts to all its copies.
		clear(reader.taken)
		if content, state := reader.content(file); state == "found" {
			restore(file, read(file.Name, content))
		}
	}
}

func hasGap(text string) bool { return strings.Contains(text, literal.Gap) }

func lacksText(f branch.Function) bool {
	unnamed := func(o branch.Outcome) bool { return hasGap(o.Text) || o.Text == "" && isCase(o) }
	return hasGap(f.Name) ||
		slices.ContainsFunc(f.Values, func(s branch.ValueSite) bool { return hasGap(s.Text) }) ||
		slices.ContainsFunc(f.Decisions, func(d branch.Decision) bool { return hasGap(d.Text) || slices.ContainsFunc(d.Outcomes, unnamed) })
}

// A textPlace is a token, with the kind of decision or site there and, for a clause, its name.
type textPlace struct {
	line, column int
	kind         branch.Kind
	outcome      string
}

// eachText visits the places of all texts, and of the names that may hold a literal.
func eachText(functions []branch.Function, visit func(textPlace, *string)) {
	for i := range functions {
		f := &functions[i]
		if !f.TopLevel {
			visit(textPlace{line: f.Lines.First, column: f.Column}, &f.Name)
		}
		for j, s := range f.Values {
			visit(textPlace{s.Line, s.Column, s.Kind, ""}, &f.Values[j].Text)
		}
		for j, d := range f.Decisions {
			visit(textPlace{d.Line, d.Column, d.Kind, ""}, &f.Decisions[j].Text)
			for k, o := range d.Outcomes {
				if isCase(o) {
					visit(textPlace{d.Line, d.Column, d.Kind, o.Name}, &d.Outcomes[k].Text)
				}
			}
		}
	}
}

func restore(file *branch.File, written []branch.Function) {
	texts := map[textPlace]string{}
	eachText(written, func(at textPlace, text *string) { texts[at] = *text })
	eachText(file.Functions, func(at textPlace, text *string) {
		if *text == "" || hasGap(*text) {
			*text = cmp.Or(texts[at], *text)
		}
	})
}

func isCase(o branch.Outcome) bool { return strings.HasPrefix(o.Name, "case ") }

// label returns an outcome as people know it: a clause by what it matches. Failing that, "#"
// tells its number from a value.
func label(o branch.Outcome) string {
	switch {
	case !isCase(o):
		return o.Name
	case strings.Trim(o.Text, literal.Gap+"\"'`/, ") == "" && (o.Text == "" || hasGap(o.Text)):
		return "case #" + strings.TrimPrefix(o.Name, "case ")
	}
	return "case " + o.Text
}

// shortLabel leaves room for the decision beside it.
func shortLabel(o branch.Outcome) string { return cutEnd(Escape(label(o)), 24) }

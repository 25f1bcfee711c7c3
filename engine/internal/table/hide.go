package table

import (
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/literal"
)

// operators are those of the decisions whose text may be cut at its start.
var operators = map[branch.Kind]string{
	"and": "&&", "or": "||", "nullish": "??", "and-assign": "&&=", "or-assign": "||=", "nullish-assign": "??=", "optional": "?.", "default": "=",
}

// hideLiterals is done as a table is read, not as it is written, so that it also holds for
// programs that an earlier release prepared.
func hideLiterals(files []branch.File, version byte) {
	for i := range files {
		name := files[i].Name
		for j := range files[i].Functions {
			f := &files[i].Functions[j]
			f.Name = literal.HideName(name, f.Name)
			for k := range f.Values {
				f.Values[k].Text = literal.Hide(name, f.Values[k].Text)
			}
			for k := range f.Decisions {
				hideInDecision(name, &f.Decisions[k], version)
			}
		}
	}
}

func hideInDecision(file string, d *branch.Decision, version byte) {
	// Before version 4 such a text could begin within a literal, so none of it is sure to be code.
	if version < 4 && strings.HasPrefix(d.Text, literal.Gap) {
		d.Text = literal.Gap + " " + operators[d.Kind] + " " + literal.Gap
	}
	d.Text = literal.Hide(file, d.Text)
	for i := range d.Outcomes {
		d.Outcomes[i].Text = literal.Hide(file, d.Outcomes[i].Text)
	}
}

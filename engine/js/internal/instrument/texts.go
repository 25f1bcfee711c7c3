package instrument

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/js/internal/rewrite"
)

// Texts returns a source's functions and decisions with their names and texts as written,
// and no counts. It returns nil for a source that cannot be counted.
func Texts(path string, source []byte) (functions []branch.Function) {
	var counted *rewrite.Result
	dialect, _ := dialectOf(path, true)
	if guard(func() (err error) {
		counted, err = rewrite.Instrument(source, rewrite.Options{Dialect: dialect})
		return err
	}) != nil {
		return nil
	}
	for _, f := range counted.Unit.Files[0].Functions {
		function := branch.Function{Name: f.Name, Lines: f.Lines, Column: f.Column, TopLevel: f.TopLevel}
		for _, d := range f.Decisions {
			decision := branch.Decision{Line: d.Line, Column: d.Column, Kind: d.Kind, Text: d.Text}
			for _, o := range d.Outcomes {
				decision.Outcomes = append(decision.Outcomes, branch.Outcome{Name: o.Name, Text: o.Text})
			}
			function.Decisions = append(function.Decisions, decision)
		}
		functions = append(functions, function)
	}
	return functions
}

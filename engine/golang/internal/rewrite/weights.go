package rewrite

import (
	"go/ast"
	"go/token"
	"maps"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/plan"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/internal/literal"
)

// Weights are what an earlier profile saw in one file. They go by names and text, not
// by position, so that most still fit after the file has changed. Where a key recurs,
// its counts are in text order.
type Weights map[WeightKey][][]uint64

// A WeightKey names a decision or, with no Kind, a function's entry.
type WeightKey struct {
	Function string
	Kind     branch.Kind
	Text     string
}

// KeyOf names a decision, whether or not its text still has its literals.
func KeyOf(function string, kind branch.Kind, text string) WeightKey {
	return WeightKey{function, kind, literal.Key(".go", text)}
}

func (p *packageState) plan(file File, tree *ast.File, tokens *token.File, weights func(string) Weights) *plan.Plan {
	type position struct{ line, column int }
	counts := map[position][]uint64{}
	if weights != nil && len(weights(file.Name)) > 0 {
		left := maps.Clone(weights(file.Name))
		match := func(key WeightKey, line, column int) {
			if len(left[key]) > 0 {
				counts[position{line, column}], left[key] = left[key][0], left[key][1:]
			}
		}
		// A trial gives the names and texts.
		names := *p.names
		names.closures = maps.Clone(names.closures)
		trial := &packageState{facts: p.facts, sites: sites{unit: &table.Unit{}}, names: &names}
		for _, function := range trial.rewrite(file, tree, tokens, &plan.Plan{}).file.Sorted() {
			match(WeightKey{Function: function.Name}, function.Lines.First, function.Column)
			for _, d := range function.Decisions {
				match(KeyOf(function.Name, d.Kind, d.Text), d.Line, d.Column)
			}
		}
	}
	return plan.Make(plan.Input{
		Tree: tree, Tokens: tokens, Facts: p.facts,
		Relocated: mayHaveLineDirectives(file.Source),
		Counts: func(pos token.Pos) []uint64 {
			at := tokens.PositionFor(pos, false)
			return counts[position{at.Line, at.Column}]
		},
	}, p.sites.unit)
}

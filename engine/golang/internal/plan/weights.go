package plan

import (
	"go/ast"
	"go/token"

	"github.com/branchd/branchd/engine/golang/internal/facts"
)

// What a site costs each time that it is passed, beside one at the top of a block.
const (
	plainSite = 1
	// spareSite breaks ties in favour of sites that count an outcome itself, and so exactly.
	spareSite = 1.05
	// addedSite needs a block of its own, and so perhaps a jump.
	addedSite   = 1.2
	operandSite = 1.5
)

const (
	// rarely keeps the weight of code that has never run above that of an exit counter.
	rarely = 1e-9
	// trips is how often a loop is thought to go round.
	trips = 8
)

// weights returns those of a decision's outcomes: an earlier profile's counts, or else the guesses.
func (fn *function) weights(pos token.Pos, guesses ...float64) []float64 {
	counts, unrated := fn.Counts(pos), fn.unrated
	if fn.unrated = nil; len(counts) != len(guesses) {
		return guesses
	}
	var guessed, total float64
	for i, count := range counts {
		guessed, total = guessed+guesses[i], total+float64(count)
	}
	for i, count := range counts {
		guesses[i] = float64(count) + guesses[i]/(guessed+rarely) // the guess breaks ties
	}
	for _, id := range unrated {
		fn.graph.Reweigh(id, (total+1)*spareSite)
	}
	return guesses
}

// likelihood guesses how often a condition without short circuits is true.
func (fn *function) likelihood(e ast.Expr) float64 {
	if verdict := fn.Facts.ConstantVerdict(e); verdict == facts.KnownTrue {
		return 1
	} else if verdict == facts.KnownFalse {
		return 0
	}
	if comparison, ok := ast.Unparen(e).(*ast.BinaryExpr); ok {
		switch {
		case fn.Facts.Failing(comparison):
			return 0.02
		case comparison.Op == token.EQL:
			return 0.3
		case comparison.Op == token.NEQ:
			return 0.7
		}
	}
	return 0.5
}

// appeal guesses by how much a block's last statement makes it less likely to run.
func (fn *function) appeal(list []ast.Stmt) float64 {
	if len(list) > 0 {
		switch last := list[len(list)-1].(type) {
		case *ast.ExprStmt:
			if fn.Facts.NeverReturns(last.X) {
				return 0.001
			}
		case *ast.ReturnStmt, *ast.BranchStmt:
			return 0.25
		}
	}
	return 1
}

// shares divides a weight among outcomes, in the given proportions.
func shares(weight float64, proportions ...float64) []float64 {
	total := rarely
	for _, proportion := range proportions {
		total += proportion
	}
	for i := range proportions {
		proportions[i] *= weight / total
	}
	return proportions
}

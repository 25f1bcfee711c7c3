package merge

import (
	"testing"

	"github.com/branchd/branchd/branch"
)

func TestASumHasTheWeakerEvidence(t *testing.T) {
	order := []branch.Evidence{branch.Exact, branch.Derived, branch.Burst, branch.Partial}
	for i, a := range order {
		for j, b := range order {
			if got, want := weaker(a, b), order[max(i, j)]; got != want {
				t.Errorf("%s and %s: got %s, want %s", a, b, got, want)
			}
		}
	}
}

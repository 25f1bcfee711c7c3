package merge

import (
	"math/rand/v2"
	"testing"

	"github.com/branchd/branchd/branch"
)

// adjoining returns the window from reading n to reading n+1. At each, serve had 3 calls
// in flight, and work as many as the reading's number.
func adjoining(n uint64) *branch.Profile {
	seam := func(id uint64, ends bool) branch.Seam {
		return branch.Seam{ID: id, Ends: ends, Bounds: []branch.SeamBound{{Line: 1, Column: 1, Bound: 3}, {Line: 9, Column: 1, Bound: id}}}
	}
	function := func(line int, bound uint64) branch.Function {
		return branch.Function{Lines: branch.LineRange{First: line, Last: line + 5}, Column: 1, Evidence: branch.Derived, Bound: bound}
	}
	return &branch.Profile{Files: []branch.File{{
		Name: "a.go", Bound: max(6, 2*n+1), Seams: []branch.Seam{seam(n, false), seam(n+1, true)},
		Functions: []branch.Function{function(1, 6), function(9, 2*n+1)},
	}}}
}

func sumOfWindows(windows ...int) branch.File {
	var s Sum
	for _, n := range windows {
		s.Add(adjoining(uint64(n)))
	}
	return s.Profile().Files[0]
}

func TestOnlyTheOuterEndsOfAdjoiningWindowsBoundTheirSum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		order := random.Perm(50)
		if f := sumOfWindows(order...); f.Functions[0].Bound != 6 || f.Functions[1].Bound != 50 || f.Bound != 50 || len(f.Seams) != 2 {
			t.Fatalf("in the order %v: got %+v", order, f)
		}
	}
	for name, windows := range map[string][]int{"a gap": {1, 3}, "a window twice": {1, 1}, "a neighbour of twins": {1, 1, 2}} {
		if f := sumOfWindows(windows...); f.Functions[0].Bound != 12 || len(f.Seams) != 4 {
			t.Errorf("%s: got %+v", name, f)
		}
	}
}

func TestOpenSeamsAreBounded(t *testing.T) {
	var apart []int
	for n := range mostSeams {
		apart = append(apart, 2*n)
	}
	if f := sumOfWindows(apart...); len(f.Seams) != mostSeams || f.Functions[0].Bound != 6*mostSeams {
		t.Errorf("got %d seams and the bound %d", len(f.Seams), f.Functions[0].Bound)
	}
}

func TestASumWithNothingInFlightAtItsEndsIsExact(t *testing.T) {
	first, second := adjoining(0), adjoining(1)
	second.Files[0].Seams, second.Files[0].Functions[1].Bound = second.Files[0].Seams[:1], 1
	var s Sum
	s.Add(first)
	s.Add(second)
	if f := s.Profile().Files[0].Functions; f[1].Bound != 0 || f[1].Evidence != branch.Exact || f[0].Evidence != branch.Derived {
		t.Errorf("got %+v", f)
	}
}

func TestALineIsAnUpperBoundIfAPartThatCountedIs(t *testing.T) {
	var s Sum
	s.Add(&branch.Profile{Files: []branch.File{{Lines: []branch.LineCount{{Line: 1, AtMost: true}, {Line: 2, Count: 1}}}}})
	s.Add(&branch.Profile{Files: []branch.File{{Lines: []branch.LineCount{{Line: 1, Count: 4}, {Line: 2, Count: 2, AtMost: true}}}}})
	if l := s.Profile().Files[0].Lines; l[0] != (branch.LineCount{Line: 1, Count: 4}) || l[1] != (branch.LineCount{Line: 2, Count: 3, AtMost: true}) {
		t.Errorf("got %+v", l)
	}
}

package table

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/merge"
)

// derivedExample is a function that counts its entry and one outcome, and one whose entry is a sum.
func derivedExample() []byte {
	u := &Unit{}
	entry, yes, a, b := u.NewCounter(), u.NewCounter(), u.NewCounter(), u.NewCounter()
	no := Derive([]*Flow{entry.Flow()}, []*Flow{yes.Flow()})
	decision := func(line int, outcomes ...*Outcome) []*Decision {
		outcomes[0].Name, outcomes[1].Name = "true", "false"
		return []*Decision{{Line: line, Column: 1, Kind: "if", Outcomes: outcomes}}
	}
	file := &File{Name: "a.go", Functions: []*Function{
		{Lines: branch.LineRange{First: 1, Last: 3}, Entry: entry, Decisions: decision(2, &Outcome{Counter: yes}, &Outcome{Sum: no})},
		{Lines: branch.LineRange{First: 4, Last: 6}, Calls: Derive([]*Flow{a.Flow(), b.Flow()}, nil), Decisions: decision(5, &Outcome{Counter: a}, &Outcome{Counter: b})},
	}}
	file.MarkLine(3, Join(yes.Flow(), no))
	u.Files = []*File{file}
	return u.Encode()
}

func anywhere(calls uint64) End { return End{InFlight: InFlight{Anywhere: calls}} }

func TestDerivedCounts(t *testing.T) {
	for _, test := range []struct {
		resolver Resolver
		values   []uint64
		want     string
	}{
		{Resolver{Evidence: branch.Exact, To: anywhere(4)}, []uint64{10, 3, 1, 2}, "exact 10: derived 3 7; derived 3: exact 1 2; line 10, bound 4, 0 notes"},
		{Resolver{Evidence: branch.Exact, To: anywhere(4)}, []uint64{2, 3, 0, 0}, "exact 2: derived 3 0; derived 0: exact 0 0; line 2, bound 4, 0 notes"},
		{Resolver{Evidence: branch.Exact}, []uint64{10, 3, 1, 2}, "exact 10: exact 3 7; exact 3: exact 1 2; line 10, bound 0, 0 notes"},
		{Resolver{Evidence: branch.Exact, From: End{InFlight: InFlight{In: map[int]uint64{1: 2}}}}, []uint64{10, 3, 1, 2}, "exact 10: exact 3 7; derived 3: exact 1 2; line 10, bound 2, 0 notes"},
		{Resolver{Evidence: branch.Exact, UnplacedPanics: 1}, []uint64{10, 3, 1, 2}, "exact 10: derived 3 7; derived 3: exact 1 2; line 10, bound 1, 0 notes"},
		{Resolver{Evidence: branch.Partial}, []uint64{10, 3, 1, 2}, "partial 10: partial 0 0; partial 0: partial 1 2; line 3, bound 0, 1 notes"},
	} {
		r := test.resolver
		if err := r.Add(derivedExample(), test.values); err != nil {
			t.Fatal(err)
		}
		got, file := "", r.Counts.Files[0]
		for _, f := range file.Functions {
			d := f.Decisions[0]
			got += fmt.Sprintf("%s %d: %s %d %d; ", f.Evidence, f.Calls, d.Evidence, d.Outcomes[0].Count, d.Outcomes[1].Count)
		}
		if got += fmt.Sprintf("line %d, bound %d, %d notes", file.Lines[0].Count, file.Bound, len(r.Counts.Notes)); got != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}

// Every call takes the counted outcome, but at each reading some have only entered.
func TestAnOutcomeThatNeverRanGathersNothingOverWindows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var sum merge.Sum
	var from End
	var entered uint64
	for window := range uint64(200) {
		enteredNow := random.Uint64N(3)
		to := anywhere(enteredNow)
		to.Seam = &Seam{ID: window}
		r := Resolver{Evidence: branch.Exact, From: from, To: to}
		if err := r.Add(derivedExample(), []uint64{100 + enteredNow - entered, 100, 0, 0}); err != nil {
			t.Fatal(err)
		}
		if f := r.Counts.Files[0].Functions[0]; f.Decisions[0].Outcomes[1].Count > f.Bound {
			t.Fatalf("window %d has %+v", window, f)
		}
		sum.Add(&branch.Profile{Files: r.Counts.Files})
		from, entered = to, enteredNow
	}
	if f := sum.Profile().Files[0].Functions[0]; f.Decisions[0].Outcomes[1].Count > f.Bound || f.Bound > 2 {
		t.Errorf("the sum has %+v", f)
	}
}

func TestLinks(t *testing.T) {
	links, err := new(Resolver).Link(derivedExample())
	if want := [][]Counter{{0, 1}, {2, 3}}; err != nil || !reflect.DeepEqual(links.Functions, want) {
		t.Errorf("got %v, %v; want %v", links.Functions, err, want)
	}
	step := func(line int, outcome string) branch.Step {
		return branch.Step{File: "a.go", Line: line, Column: 1, Kind: "if", Outcome: outcome}
	}
	if want := map[Counter]branch.Step{1: step(2, "true"), 2: step(5, "true"), 3: step(5, "false")}; !reflect.DeepEqual(links.Owners, want) {
		t.Errorf("got %v; want %v", links.Owners, want)
	}
}

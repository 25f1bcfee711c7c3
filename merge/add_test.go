package merge

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
)

func TestProcessesAddUp(t *testing.T) {
	late := exampleFile()
	late.Watched = 3 * time.Second
	late.Functions[2].Decisions[1].Evidence = branch.Partial
	p := Join(branch.Samples{}, []branch.Counts{{Files: []branch.File{exampleFile(), exampleFile()}}, {Files: []branch.File{late}}})

	want := exampleFile()
	want.Watched = 3 * time.Second
	want.Lines = []branch.LineCount{{Line: 11, Count: 30}, {Line: 12, Count: 18}}
	for i := range want.Functions {
		want.Functions[i].Calls *= 3
		for _, d := range want.Functions[i].Decisions {
			for j := range d.Outcomes {
				d.Outcomes[j].Count *= 3
			}
		}
	}
	want.Functions[2].Decisions[1].Evidence = branch.Partial
	if !reflect.DeepEqual(p.Files, []branch.File{want}) {
		t.Errorf("got  %+v\nwant %+v", p.Files, want)
	}
}

func TestCountsSaturate(t *testing.T) {
	huge := exampleFile()
	huge.Functions[2].Calls = math.MaxUint64 - 9
	if got := Join(branch.Samples{}, countsOf(huge, exampleFile())).Files[0].Functions[2].Calls; got != math.MaxUint64 {
		t.Errorf("got %d", got)
	}
}

func TestWhatOneBuildDidNotCountIsPartial(t *testing.T) {
	for _, leanFirst := range []bool{true, false} {
		lean := exampleFile()
		lean.Functions[2].Decisions = lean.Functions[2].Decisions[1:]
		lean.Functions = lean.Functions[:3]
		files := []branch.File{exampleFile(), lean}
		if leanFirst {
			slices.Reverse(files)
		}
		functions := Join(branch.Samples{}, countsOf(files...)).Files[0].Functions
		lone, shared := functions[2].Decisions[0], functions[2].Decisions[1]
		if lone.Evidence != branch.Partial || lone.Outcomes[0].Count != 6 {
			t.Errorf("counted by one: %+v", lone)
		}
		if shared.Evidence != branch.Exact || shared.Outcomes[0].Count != 18 {
			t.Errorf("counted by both: %+v", shared)
		}
		if f := functions[3]; f.Evidence != branch.Partial || f.Decisions[0].Evidence != branch.Partial {
			t.Errorf("function counted by one: %+v", f)
		}
	}
}

func TestTotalHoldsOneCopy(t *testing.T) {
	var total Total
	for range 1000 {
		total.Add(branch.Counts{Files: []branch.File{exampleFile()}, Notes: branch.Notes{{Cause: "note"}}})
	}
	c := total.Counts()
	if len(c.Files) != 1 || len(c.Notes) != 1 || c.Files[0].Functions[2].Calls != 10_000 || c.Files[0].Watched != time.Second {
		t.Errorf("got %+v", c)
	}
}

func window(start int64, whole bool, file branch.File, stacks ...branch.Stack) *branch.Profile {
	p := Join(samplesOf(stacks...), countsOf(file))
	p.Start, p.Duration, p.Whole, p.Target = time.Unix(start, 0), time.Second, whole, "app"
	return p
}

func TestWindowsAddUp(t *testing.T) {
	var sum Sum
	sum.Add(window(9, true, exampleFile(), stack(3, frame("walk", 10, 12))))
	sum.Add(window(5, false, exampleFile(), stack(2, frame("walk", 10, 20))))
	sum.Add(window(7, true, exampleFile(), stack(2, frame("walk", 10, 20))))
	p := sum.Profile()
	if p.Whole || p.Start.Unix() != 5 || p.Duration != 3*time.Second || p.Target != "3 profiles of app" {
		t.Errorf("got %+v", p)
	}
	if stacks := p.Samples.Stacks; len(stacks) != 2 || stacks[1].Count != 2 || stacks[1].CPU != 4 {
		t.Errorf("stacks: %+v", stacks)
	}
	file := p.Files[0]
	if walk := file.Functions[2]; file.Watched != 3*time.Second || walk.Calls != 30 || walk.CPU != 7 || spell(walk.HotPath) != "11 false, 14 body" {
		t.Errorf("watched %v: %+v", file.Watched, walk)
	}
}

func TestEachVersionKeepsItsOwnTime(t *testing.T) {
	edited := exampleFile()
	edited.Hash = "bb"
	var sum Sum
	sum.Add(window(1, true, exampleFile(), stack(3, frame("walk", 10, 12))))
	sum.Add(window(2, true, edited, stack(5, frame("walk", 10, 12))))
	p := sum.Profile()
	if len(p.Files) != 2 || p.Files[0].Functions[2].CPU != 3 || p.Files[1].Functions[2].CPU != 5 || !p.Whole {
		t.Errorf("got %+v", p)
	}
	if want := []string{"app/a.go comes in several versions, whose counts are kept apart"}; !slices.Equal(p.Notes.Lines(), want) {
		t.Errorf("notes: %q", p.Notes)
	}
}

func TestStacksMatchAcrossLoadAddresses(t *testing.T) {
	var sum Sum
	for _, start := range []uint64{0x1000, 0x7000} {
		m := &branch.Mapping{Start: start, Limit: start + 0x1000, File: "libc.so"}
		sum.Add(&branch.Profile{Samples: samplesOf(
			branch.Stack{Count: 1, Locations: []*branch.Location{{Mapping: m, Address: start + 8}}},
			branch.Stack{Count: 1, Locations: []*branch.Location{{Mapping: m, Address: start + 16}}},
		)})
	}
	if stacks := sum.Profile().Samples.Stacks; len(stacks) != 2 || stacks[0].Count != 2 {
		t.Errorf("got %+v", stacks)
	}
}

func TestAnAlteredPartSpoilsTheCounts(t *testing.T) {
	var sum Sum
	sum.Add(window(1, true, exampleFile()))
	sum.Add(&branch.Profile{Altered: "filtered"})
	if p := sum.Profile(); p.Altered != "filtered" || p.Files != nil {
		t.Errorf("got %+v", p)
	}
}

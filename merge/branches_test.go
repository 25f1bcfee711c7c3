package merge

import (
	"fmt"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
)

// instruction places an ELF address in a file that was loaded at base.
func instruction(file, buildID string, base, address uint64, frames ...branch.Frame) branch.Instruction {
	m := &branch.Mapping{Start: base, Limit: base + 0x10000, File: file, BuildID: buildID}
	return branch.Instruction{Address: address, Location: &branch.Location{Mapping: m, Address: base + address, Frames: frames}}
}

func recorded(at branch.Instruction, taken, not, mispredicts uint64) branch.Jump {
	return branch.Jump{At: at, Observed: branch.Observations{
		Evidence: branch.LBR, Counts: []uint64{taken, not}, Mispredicts: []uint64{mispredicts, 0}, Effective: float64(taken+not) / 2,
	}}
}

func sumOf(parts ...branch.Branches) branch.Branches {
	var sum Sum
	for _, b := range parts {
		sum.Add(&branch.Profile{Samples: branch.Samples{Branches: b}})
	}
	return sum.Profile().Samples.Branches
}

func TestJumpsAddUpByBuildAndAddress(t *testing.T) {
	probed := recorded(instruction("/a", "f00d", 0x1000, 8), 5, 5, 0)
	probed.Observed.Evidence, probed.Observed.Mispredicts = branch.Probe, nil
	b := sumOf(branch.Branches{Source: "Intel LBR", Records: 3, Kernel: 1, Jumps: []branch.Jump{
		recorded(instruction("/a", "f00d", 0x1000, 8), 10, 30, 1),
		recorded(instruction("/plain", "", 0x1000, 8), 1, 1, 0),
	}}, branch.Branches{Source: "uprobes", Records: 4, Jumps: []branch.Jump{
		recorded(instruction("/moved", "f00d", 0x7000, 8), 20, 20, 2),
		recorded(instruction("/a", "rebuilt", 0x1000, 8), 7, 7, 0),
		recorded(instruction("/plain", "", 0x9000, 8), 1, 1, 0),
		probed,
	}})
	var got []string
	for _, j := range b.Jumps {
		got = append(got, fmt.Sprint(j.Observed))
	}
	want := []string{"{lbr [30 50] [3 0] 40}", "{lbr [2 2] [0 0] 2}", "{lbr [7 7] [0 0] 7}", "{probe [5 5] [] 5}"}
	if !reflect.DeepEqual(got, want) || b.Source != "Intel LBR, uprobes" || b.Records != 7 || b.Kernel != 1 {
		t.Errorf("got %q in %+v", got, b)
	}
}

func TestCallsRangesMissesAndPathsAddUp(t *testing.T) {
	part := func(base, toFirst, toSecond uint64) branch.Branches {
		at := func(address uint64) branch.Instruction { return instruction("/a", "f00d", base, address) }
		unread := func(offset uint64) branch.Instruction {
			i := at(offset)
			i.Address = 0
			return i
		}
		return branch.Branches{
			Jumps:  []branch.Jump{recorded(at(4), toFirst, toSecond, 0)},
			Paths:  []branch.JumpPath{{Entry: at(1), Steps: []branch.JumpStep{{Address: 4, Taken: toFirst > toSecond}}}},
			Calls:  []branch.IndirectCall{{At: at(8), Targets: []branch.CallTarget{{To: at(16), Count: toFirst, Mispredicts: 1}, {To: at(32), Count: toSecond}}}},
			Ranges: []branch.Range{{From: at(1), To: at(8), Count: 1}, {From: at(1), To: at(8), FallThrough: true, Count: 2}},
			Misses: []branch.Misses{{At: unread(1), Count: 1}, {At: unread(2), Count: 2}},
		}
	}
	b := sumOf(part(0x1000, 5, 4), part(0x7000, 1, 9))
	targets := b.Calls[0].Targets
	got := fmt.Sprint(len(b.Calls), targets[0].To.Address, targets[0].Count, targets[1].Count, targets[1].Mispredicts,
		len(b.Ranges), b.Ranges[1].Count, len(b.Misses), b.Misses[1].Count, len(b.Paths), b.Paths[0].Steps)
	if want := "1 32 13 6 2 2 4 2 4 1 [{4 false}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestJumpsJoinDecisions(t *testing.T) {
	kinds := map[int]branch.Kind{1: "if", 2: "and", 3: "switch"}
	step := func(line int, outcome string) branch.Step {
		return branch.Step{File: "app/a.go", Line: line, Column: 2, Kind: kinds[line], Outcome: outcome}
	}
	var none branch.Step
	address := uint64(0)
	jump := func(taken, not uint64, leads ...branch.Step) branch.Jump {
		address++
		j := recorded(instruction("/a", "f00d", 0, address), taken, not, taken/10)
		j.Leads, j.Implies[0] = [2]branch.Step(leads), leads[2:]
		return j
	}
	probed := func(j branch.Jump) branch.Jump {
		j.Observed.Evidence, j.Observed.Mispredicts = branch.Probe, nil
		return j
	}
	yes, no := step(1, "true"), step(1, "false")
	for _, c := range []struct {
		name  string
		jumps []branch.Jump
		want  string
	}{
		{"inverted", []branch.Jump{jump(30, 70, no, yes)}, "if lbr [70 30] [0 3] 50"},
		{"one lead", []branch.Jump{jump(30, 70, none, no)}, "jump"},
		{"copies of either sense", []branch.Jump{jump(30, 70, no, yes), jump(70, 30, yes, no)}, "if lbr [140 60] [7 3] 100"},
		{"no leads", []branch.Jump{jump(30, 70, none, none)}, "jump"},
		{"one outcome both ways", []branch.Jump{jump(30, 70, no, no)}, "jump"},
		{"an unknown decision", []branch.Jump{jump(30, 70, step(9, "true"), none)}, "jump"},
		{"an implied outcome", []branch.Jump{jump(20, 80, step(2, "skipped"), step(2, "evaluated"), no), jump(10, 70, no, yes)},
			"if lbr [70 30] [0 1] 50; and lbr [80 20] [0 2] 50"},
		{"an implied outcome alone", []branch.Jump{jump(20, 80, step(2, "skipped"), step(2, "evaluated"), no)}, "and lbr [80 20] [0 2] 50"},
		{"an operator with no counters", []branch.Jump{jump(20, 80, no, none), jump(10, 70, no, yes)}, "if lbr [70 30] [0 3] 50"},
		{"a whole chain", []branch.Jump{jump(50, 50, step(3, "case 1"), none), jump(30, 20, step(3, "case 2"), step(3, "default"))},
			"switch lbr [50 30 20] [5 3 0] 50"},
		{"a chain whose mispredictions settle nothing", []branch.Jump{jump(50, 50, none, step(3, "case 1")), jump(30, 20, step(3, "case 2"), step(3, "default"))},
			"switch lbr [50 30 20] [0 3 0] 50; jump"},
		{"part of a chain", []branch.Jump{jump(50, 50, step(3, "case 1"), none)}, "jump"},
		{"one probe", []branch.Jump{probed(jump(30, 70, no, yes))}, "if probe [70 30] [] 50"},
		{"two probes", []branch.Jump{probed(jump(30, 70, no, yes)), probed(jump(1, 1, no, yes))}, "jump; jump"},
	} {
		file := func() branch.File {
			return branch.File{Name: "app/a.go", Functions: []branch.Function{{Decisions: []branch.Decision{
				decision(1, "if", outcome("true", 7000), outcome("false", 3000)),
				decision(2, "and", outcome("evaluated", 8000), outcome("skipped", 2000)),
				decision(3, "switch", outcome("case 1", 500), outcome("case 2", 300), outcome("default", 200)),
			}}}}
		}
		p := Join(branch.Samples{Branches: branch.Branches{Jumps: c.jumps}}, countsOf(file()))
		var got []string
		for i := range p.Files[0].Functions[0].Decisions {
			d := &p.Files[0].Functions[0].Decisions[i]
			for _, o := range d.Observed {
				got = append(got, fmt.Sprintf("%s %s %v %v %.4g", d.Kind, o.Evidence, o.Counts, o.Mispredicts, o.Effective))
			}
			d.Observed = nil
		}
		for range p.Samples.Branches.Jumps {
			got = append(got, "jump")
		}
		if strings.Join(got, "; ") != c.want || !reflect.DeepEqual(p.Files[0], file()) {
			t.Errorf("%s: got %q, want %q and no other change in %+v", c.name, got, c.want, p.Files[0])
		}
	}
}

func TestOnlyFunctionsWithoutCountersKeepAPathOfJumps(t *testing.T) {
	steps := []branch.JumpStep{{Address: 4}}
	p := Join(branch.Samples{Branches: branch.Branches{Paths: []branch.JumpPath{
		{Entry: instruction("/a", "", 0, 1, frame("walk", 10, 10)), Steps: steps},
		{Entry: instruction("/a", "", 0, 2, branch.Frame{Function: "memmove"}), Steps: steps},
	}}}, countsOf(exampleFile()))
	if paths := p.Samples.Branches.Paths; len(paths) != 1 || paths[0].Entry.Address != 2 || p.Enclosing != nil {
		t.Errorf("got %+v", p)
	}
}

func TestEstimatesBoundsAndValuesAddUp(t *testing.T) {
	part := func(bound, margin uint64, effective float64, values ...branch.Value) branch.File {
		d := decision(1, "if", outcome("true", 600), outcome("false", 400))
		if margin > 0 {
			d.Evidence, d.Margin = branch.Burst, margin
			d.Observed = []branch.Observations{{Evidence: branch.Burst, Counts: []uint64{60, 40}, Effective: effective}}
		}
		return branch.File{Name: "a.go", Bound: bound, Functions: []branch.Function{{
			Evidence: d.Evidence, Margin: margin, Bound: bound, Decisions: []branch.Decision{d},
			Values: []branch.ValueSite{{Line: 2, Kind: "call", Values: values, Other: 1}},
		}}}
	}
	var sum Sum
	for _, file := range []branch.File{
		part(0, 0, 0, branch.Value{Name: "a", Count: 5}),
		part(2, 30, 100, branch.Value{Name: "b", Count: 4}, branch.Value{Name: "a", Count: 1}),
		part(3, 40, 10, branch.Value{Name: "b", Count: 3}),
	} {
		sum.Add(&branch.Profile{Files: []branch.File{file}})
	}
	file := sum.Profile().Files[0]
	f, d := file.Functions[0], file.Functions[0].Decisions[0]
	got := fmt.Sprint(file.Bound, f.Margin, d.Margin, d.Outcomes[0].Count, d.Observed[0].Counts, f.Values[0].Values, f.Values[0].Other)
	if want := "5 50 50 1800 [120 80] [{b 7} {a 6}] 3"; got != want || f.Evidence != branch.Burst || d.Evidence != branch.Burst {
		t.Errorf("got %s, want %s; evidence %s and %s", got, want, f.Evidence, d.Evidence)
	}
	// Three equal weights, so the share's variance is the mean of theirs over three.
	if got, want := d.Observed[0].Effective, 9/(1./1000+1./100+1./10); math.Abs(got-want) > 1e-9 {
		t.Errorf("worth %v trials, want %v", got, want)
	}
}

func TestASumDoesNotGrowWithItsProfiles(t *testing.T) {
	var sum Sum
	held := func(from, to int) int64 {
		for i := from; i < to; i++ {
			base := uint64(i+1) << 20
			file := exampleFile()
			file.Functions[2].Values = []branch.ValueSite{{Values: []branch.Value{{Name: fmt.Sprint("type", i%100), Count: 1}}}}
			samples := branch.Samples{Notes: branch.Notes{{Cause: fmt.Sprint("process ", i, " exited")}}}
			for j := range uint64(50) {
				at := instruction(fmt.Sprint("/host", i, "/app"), "f00d", base, j+1)
				samples.Branches.Jumps = append(samples.Branches.Jumps, recorded(at, 1, 1, 1))
				samples.Branches.Ranges = append(samples.Branches.Ranges, branch.Range{From: at, To: at, Count: 1})
				compiled := &branch.Location{Address: base + j, Frames: []branch.Frame{frame("walk", 10, 12)}}
				samples.Stacks = append(samples.Stacks, branch.Stack{Count: 1, Locations: []*branch.Location{compiled}})
			}
			p := Join(samples, countsOf(file))
			p.Target = fmt.Sprint("app (pid ", i, ")")
			sum.Add(p)
		}
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	if few, many := held(0, 100), held(100, 1000); many-few > 32<<10 {
		t.Errorf("900 more profiles took %d more bytes", many-few)
	}
	p := sum.Profile()
	if site := p.Files[0].Functions[2].Values[0]; site.Other != 0 || len(site.Values) != 100 || site.Values[99].Count != 10 || p.Notes[mostNotes].Cause != "980 more notes are in the single profiles" {
		t.Errorf("%d other values, and the notes %q", site.Other, p.Notes)
	}
}

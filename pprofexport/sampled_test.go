package pprofexport

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
)

// sampledExample is the example with sampled evidence, a bound, values and machine code.
// testdata/version2.pb.gz holds it, so it must not change.
func sampledExample() *branch.Profile {
	p := example()
	file := &p.Files[0]
	file.Bound = 2
	main := &file.Functions[1]
	main.Decisions[0].Evidence = branch.Derived
	main.Decisions[0].Observed = []branch.Observations{{Evidence: branch.LBR, Counts: []uint64{70, 0}, Mispredicts: []uint64{7, 0}, Effective: 12.5}}
	main.Decisions[1].Evidence, main.Decisions[1].Margin = branch.Burst, 40
	main.Decisions[1].Observed = []branch.Observations{{Evidence: branch.Burst, Counts: []uint64{90, 10}, Effective: 50}}
	main.Values = []branch.ValueSite{{Line: 8, Column: 4, Kind: "call", Text: "w.Write", Other: 3, Values: []branch.Value{{Name: "*os.File", Count: 97}}}}
	file.Functions[2].Evidence, file.Functions[2].Margin = branch.Burst, 30

	libc := p.Samples.Stacks[0].Locations[0].Mapping
	at := func(address uint64, frames ...branch.Frame) branch.Instruction {
		return branch.Instruction{Address: address, Location: &branch.Location{Mapping: libc, Address: libc.Start + address, Frames: frames}}
	}
	sort := branch.Frame{Function: "qsort", File: "/src/sort.c", Line: 20, StartLine: 10}
	entry, jump, bare := at(0x100, sort), at(0x1a0, branch.Frame{Function: "less", File: "/src/less.h", Line: 3, StartLine: 2}, sort), at(0x300)
	p.Samples.Branches = branch.Branches{
		Source: "Intel LBR, uprobes", Records: 1000, Duplicates: 1, Kernel: 2, Unresolved: 3, Impossible: 4,
		Jumps: []branch.Jump{
			{At: jump, Text: "jle 0x1c8", Observed: branch.Observations{Evidence: branch.LBR, Counts: []uint64{51, 49}, Mispredicts: []uint64{20, 0}, Effective: 30}},
			{At: bare, Text: "je 0x310", Observed: branch.Observations{Evidence: branch.Probe, Counts: []uint64{0, 8}, Effective: 2}, Leads: [2]branch.Step{1: main.HotPath[1]}},
		},
		Calls: []branch.IndirectCall{{At: at(0x1b0, sort), Targets: []branch.CallTarget{
			{To: entry, Count: 9, Mispredicts: 1}, {To: branch.Instruction{Location: &branch.Location{Address: 0x10}}, Count: 1},
		}}},
		Ranges: []branch.Range{{From: entry, To: jump, FallThrough: true, Count: 100}, {From: jump, To: bare, Count: 51}},
		Paths:  []branch.JumpPath{{Entry: entry, Steps: []branch.JumpStep{{Address: 0x1a0, Taken: true}, {Address: 0x300}}}},
		Misses: []branch.Misses{{At: jump, Count: 5}},
	}
	return p
}

// Like that of version 1, this file was written once.
func TestVersion2OpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/version2.pb.gz")
	if err != nil {
		t.Fatal(err)
	}
	for _, data := range [][]byte{stored, encode(t, sampledExample())} {
		want := sampledExample()
		// The file's bound holds for each function with a count that is not exact.
		for i := 1; i <= 3; i++ {
			want.Files[0].Functions[i].Bound = 2
		}
		if got := decode(t, data); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestSampledEvidenceAsSamples(t *testing.T) {
	got := spellSamples(parse(t, encode(t, sampledExample())))
	got = slices.DeleteFunc(got, regexp.MustCompile(`^(samples|cpu|path|calls)/`).MatchString)
	want := []string{
		"branches/count 1000 main.main; [range body] app/main.go:6:2 [range] [derived]",
		"branches/count 900 main.main; [if true] app/main.go:7:3 [if] [burst]",
		"branches/count 100 main.main; [if false] app/main.go:7:3 [if] [burst]",
		"branch_samples/count 51 qsort; less; [jump taken] less.h:3 libc.so.6:0x1a0 [jump] [lbr]",
		"branch_samples/count 49 qsort; less; [jump not taken] less.h:3 libc.so.6:0x1a0 [jump] [lbr]",
		"branch_samples/count 8 [jump not taken] libc.so.6:0x300 [jump] [probe]",
		"branch_samples/count 9 qsort; [indirect qsort] sort.c:20 libc.so.6:0x1b0 [indirect] [lbr]",
		"branch_samples/count 1 qsort; [indirect 0x0] sort.c:20 libc.so.6:0x1b0 [indirect] [lbr]",
		"branch_samples/count 70 main.main; [range body] app/main.go:6:2 [range] [lbr]",
		"mispredicts/count 20 qsort; less; [jump taken] less.h:3 libc.so.6:0x1a0 [jump] [lbr]",
		"mispredicts/count 1 qsort; [indirect qsort] sort.c:20 libc.so.6:0x1b0 [indirect] [lbr]",
		"mispredicts/count 5 qsort; less [branch-misses] []",
		"mispredicts/count 7 main.main; [range body] app/main.go:6:2 [range] [lbr]",
		"ranges/count 100 qsort; qsort; less [fall-through] [lbr]",
		"ranges/count 51 qsort; less [taken] [lbr]",
		"values/count 97 main.main; [call *os.File] app/main.go:8:4 [call] []",
		"values/count 3 main.main; [call (other)] app/main.go:8:4 [call] []",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestObservationsMustFitTheirOutcomes(t *testing.T) {
	for name, edit := range map[string]func(*branch.Profile){
		"a jump":     func(p *branch.Profile) { p.Samples.Branches.Jumps[0].Observed.Counts = []uint64{1} },
		"a decision": func(p *branch.Profile) { p.Files[0].Functions[1].Decisions[0].Observed[0].Mispredicts = []uint64{1} },
	} {
		p := sampledExample()
		edit(p)
		if _, err := Read(bytes.NewReader(encode(t, p))); err == nil || !strings.Contains(err.Error(), "malformed") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	misses := within([]byte("\x08\x01"), tableBranches, branchesMisses) // at instruction 1, of none
	if _, err := Read(bytes.NewReader(withTable(t, misses))); err == nil || !strings.Contains(err.Error(), "malformed") {
		t.Errorf("an unknown instruction: got %v", err)
	}
}

func TestClientsTakeOldAndNewFiles(t *testing.T) {
	const old = "testdata/version1.pb.gz"
	file := save(t, sampledExample())
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"-top", "-sample_index=branches", old, file}, `1800 .* \[if true\]`},
		{[]string{"-top", "-sample_index=branches", "-diff_base", old, save(t, later())}, `42 .* \[if false\]`},
		{[]string{"-top", "-sample_index=mispredicts", file}, `(?s)Branches: Intel LBR.* 20 [^\n]* \[jump taken\] less.h:3 libc.so.6:0x1a0\n`},
		{[]string{"-top", "-sample_index=values", file}, `97.00% .* \[call \*os.File\] `},
	} {
		if out := pprof(t, c.args...); !regexp.MustCompile(c.want).Match(out) {
			t.Errorf("pprof %v: want %q in:\n%s", c.args, c.want, out)
		}
	}
	if got := decode(t, pprof(t, "-proto", "-tagignore=kind=jump", file)); got.Altered == "" || got.Samples.Branches.Jumps != nil {
		t.Errorf("filtered: got %+v", got)
	}

	edges := func(profile string) []byte {
		path := filepath.Join(t.TempDir(), "edges")
		runGo(t, "tool", "preprofile", "-i", profile, "-o", path)
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	if got, want := edges(file), edges(old); !bytes.Equal(got, want) {
		t.Errorf("the compiler sees the edges %q, want %q", got, want)
	}
}

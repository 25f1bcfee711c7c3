package pprofexport

import (
	"bytes"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/branch"
)

// machineExample has what version 4 added. testdata/version4.pb.gz holds it, so it must not change.
func machineExample() *branch.Profile {
	jump := func(line int, address, taken uint64) []branch.Decision {
		return []branch.Decision{{
			Line: line, Kind: branch.JumpKind, Address: address, Text: "jne 0x1000", Evidence: branch.Exact,
			Outcomes: []branch.Outcome{{Name: "taken", Count: taken}, {Name: "not taken"}},
		}}
	}
	p, build := example(), branch.Build{Path: "/bin/app", ID: "ab", Key: "ab"}
	p.Files = []branch.File{
		{Name: "/bin/app", Path: "/bin/app", Build: build, Binary: &branch.Binary{Bias: 0x400000, Unchosen: 2, LeftOut: []branch.LeftOut{{Name: "h", Reason: "odd", Address: 0x1300, Jumps: 3}}},
			Functions: []branch.Function{
				{Name: "f", Lines: branch.LineRange{First: 0x1000, Last: 0x10ff}, InSource: true, Calls: 7, Evidence: branch.Exact, Decisions: jump(0x1010, 0x1010, 7)},
				{Name: "g", Lines: branch.LineRange{First: 0x1100, Last: 0x11ff}, Calls: 5, CallsUnknown: true, Evidence: branch.Exact, Decisions: jump(0x1110, 0x1110, 5)},
				{Name: "idle", Lines: branch.LineRange{First: 0x1200, Last: 0x12ff}, Unlisted: 8, Evidence: branch.Exact},
			}},
		{Name: "/src/a.c", Path: "/src/a.c", Build: build, Functions: []branch.Function{
			{Name: "f", Lines: branch.LineRange{First: 3, Last: 9}, Calls: 7, Evidence: branch.Exact, Decisions: jump(4, 0x1010, 7)},
		}},
	}
	return p
}

func TestVersion4OpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/version4.pb.gz")
	check(t, err)
	for _, data := range [][]byte{stored, encode(t, machineExample())} {
		if got := decode(t, data); !reflect.DeepEqual(got, machineExample()) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestPprofHasEachCountOfMachineCodeOnce(t *testing.T) {
	stored, err := profile.Parse(bytes.NewReader(encode(t, machineExample())))
	check(t, err)
	got := map[string]int64{}
	for _, s := range stored.Sample {
		if n := s.Value[typeBranches] + s.Value[typeCalls]; n > 0 {
			got[s.Location[0].Line[0].Function.Name+" "+s.Label["evidence"][0]] += n
		}
	}
	want := map[string]int64{"f exact": 7, "g partial": 5, "[jump taken] a.c:4 app:0x1010 exact": 7, "[jump taken] app:0x1110 exact": 5}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
	if !slices.ContainsFunc(stored.Comments, func(c string) bool { return bytes.HasPrefix([]byte(c), []byte("#branchd version=4 ")) }) {
		t.Error("it does not state version 4")
	}
}

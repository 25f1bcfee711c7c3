package pprofexport

import (
	"bytes"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
)

// example returns a joined profile of testdata/app, with every field in use.
// testdata/version1.pb.gz holds it, so it must not change.
func example() *branch.Profile {
	const name, path, ms = "example.com/app/main.go", "testdata/app/main.go", time.Millisecond
	var (
		exe     = &branch.Mapping{Start: 0x400000, Limit: 0x500000, Offset: 0x1000, File: "/srv/app", BuildID: "f00d"}
		libc    = &branch.Mapping{Start: 0x7f0000000000, Limit: 0x7f0000100000, File: "/lib/libc.so.6"}
		inMain  = branch.Frame{Function: "main.main", File: path, StartLine: 5, Line: 8}
		inParse = branch.Frame{Function: "main.parse", File: path, StartLine: 14, Line: 15}
		inMix   = branch.Frame{Function: "main.mix", File: path, StartLine: 20, Line: 20}
		native  = branch.Frame{Function: "ns::work(int)", Symbol: "_ZN2ns4workEi"}
		steps   = []branch.Step{
			{File: name, Line: 6, Column: 2, Kind: "range", Outcome: "body"},
			{File: name, Line: 7, Column: 3, Kind: "if", Outcome: "true"},
		}
		caller = &branch.Location{Mapping: exe, Address: 0x401000, Frames: []branch.Frame{inMain}}
	)
	lines := func(first, last int) branch.LineRange { return branch.LineRange{First: first, Last: last} }
	return &branch.Profile{
		Start: time.Unix(1_700_000_000, 5), Duration: 2 * time.Second, Whole: true, Target: "app (pid 12)",
		Notes:   branch.Notes{{Code: branch.Unclassified, Cause: "a note"}},
		Skipped: []branch.SkippedFile{{Name: "example.com/app/big.go", Reason: "over 64 MiB"}},
		Samples: branch.Samples{Event: "cpu-clock (eBPF)", Period: 10 * ms, Lost: 3, Stacks: []branch.Stack{
			{Count: 1, CPU: 10 * ms, Locations: []*branch.Location{
				{Mapping: libc, Address: 0x7f0000000010},
				{Mapping: libc, Address: 0x7f0000000020, Frames: []branch.Frame{native}},
				{Address: 0x10},
			}},
			{Count: 60, CPU: 600 * ms, Locations: []*branch.Location{{Mapping: exe, Address: 0x402000, Frames: []branch.Frame{inMix, inParse}}, caller}},
			{Count: 39, CPU: 390 * ms, Locations: []*branch.Location{{Mapping: exe, Address: 0x402010, Frames: []branch.Frame{inParse}}, caller}},
		}},
		Enclosing: map[branch.Frame][]branch.Step{inMain: steps, inParse: nil, inMix: nil},
		Files: []branch.File{{
			Name: name, Path: path, Hash: "c0ffee", Watched: 1900 * ms,
			Lines: []branch.LineCount{{Line: 6, Count: 1}, {Line: 7, Count: 1000}, {Line: 8, Count: 900}, {Line: 22}},
			Functions: []branch.Function{
				{Name: "main.init", Lines: lines(1, 22), Column: 1, TopLevel: true, Evidence: branch.Exact},
				{Name: "main.main", Lines: lines(5, 11), Column: 1, Calls: 1, Evidence: branch.Exact, CPU: 990 * ms, HotPath: steps, Decisions: []branch.Decision{
					{Line: 6, Column: 2, Kind: "range", Text: "os.Args", Evidence: branch.Exact, Outcomes: []branch.Outcome{
						{Name: "body", Count: 1000, Encloses: []branch.LineRange{lines(7, 9)}, CPU: 990 * ms},
						{Name: "exhausted"},
					}},
					{Line: 7, Column: 3, Kind: "if", Text: "len(arg) > 0", Evidence: branch.Partial, Outcomes: []branch.Outcome{
						{Name: "true", Count: 900, Encloses: []branch.LineRange{lines(8, 8)}, CPU: 990 * ms},
						{Name: "false", Count: 100},
					}},
				}},
				{Name: "main.parse", Lines: lines(14, 18), Column: 1, Calls: 900, Evidence: branch.Exact, CPU: 990 * ms},
				{Name: "main.mix", Lines: lines(20, 20), Column: 1, Calls: 10800, Evidence: branch.Partial, CPU: 600 * ms},
				{Name: "main.unused", Lines: lines(22, 22), Column: 1, Evidence: branch.Exact, Decisions: []branch.Decision{
					{Line: 22, Column: 45, Kind: "and", Text: `s != "" && s[0] == '-'`, Evidence: branch.Exact, Outcomes: []branch.Outcome{{Name: "evaluated"}, {Name: "skipped"}}},
				}},
			},
		}},
	}
}

func encode(t testing.TB, p *branch.Profile) []byte {
	t.Helper()
	var b bytes.Buffer
	if err := Write(&b, p); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func decode(t testing.TB, data []byte) *branch.Profile {
	t.Helper()
	p, err := Read(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

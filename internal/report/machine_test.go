package report

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/merge"
)

// machineProfile is of a binary with one function that has line tables, and others that have none.
// With 0 taken, none of it ran.
func machineProfile(id string, taken, notTaken uint64) *branch.Profile {
	jump := func(line, address int) []branch.Decision {
		return []branch.Decision{{
			Line: line, Kind: branch.JumpKind, Address: uint64(address), Text: "jne 0x1000", Evidence: branch.Exact,
			Outcomes: []branch.Outcome{{Name: "taken", Count: taken}, {Name: "not taken", Count: notTaken}},
		}}
	}
	machine := func(name string, start int) branch.Function {
		f := branch.Function{Name: name, Lines: branch.LineRange{First: start, Last: start + 0xff}, Evidence: branch.Exact, Unlisted: 2}
		if taken > 0 && name != "idle" {
			f.Calls, f.Unlisted, f.Decisions = 1, 0, jump(start+0x10, start+0x10)
			f.Decisions[0].Outcomes[0].Encloses = []branch.LineRange{{First: start + 0x80, Last: start + 0xff}}
		}
		return f
	}
	build := branch.Build{Path: "/nowhere/app", ID: id, Key: id}
	binary := branch.File{
		Name: build.Path, Path: build.Path, Build: build,
		Binary:    &branch.Binary{Bias: 0x1000, Unchosen: 2, LeftOut: []branch.LeftOut{{Name: "odd", Reason: "it makes system calls", Address: 0x1400, Jumps: 3}}},
		Functions: []branch.Function{machine("lined", 0x1000), machine("bare", 0x1100), machine("idle", 0x1200), {Name: "unsure", Lines: branch.LineRange{First: 0x1300, Last: 0x13ff}, CallsUnknown: true, Evidence: branch.Exact}},
	}
	binary.Functions[0].InSource = true
	source := branch.File{Name: "/src/a.c", Path: "/src/a.c", Build: build, Functions: []branch.Function{
		{Name: "lined", Lines: branch.LineRange{First: 3, Last: 9}, Calls: min(taken, 1), Evidence: branch.Exact, Decisions: jump(4, 0x1010)},
	}}
	var samples branch.Samples
	if mapping := (&branch.Mapping{Start: 0x7000, File: build.Path, BuildID: id}); taken > 0 {
		samples.Stacks = []branch.Stack{{Count: 1, CPU: time.Second, Locations: []*branch.Location{
			{Mapping: mapping, Address: 0x7190, Frames: []branch.Frame{{Function: "bare"}}},
			{Mapping: mapping, Address: 0x7090, Frames: []branch.Frame{{Function: "lined", File: "/src/a.c", Line: 5, StartLine: 3}}},
		}}}
	}
	p := merge.Join(samples, []branch.Counts{{Files: []branch.File{binary, source}}})
	p.Whole = true
	return p
}

func sumOf(profiles ...*branch.Profile) *branch.Profile {
	var sum merge.Sum
	for _, p := range profiles {
		sum.Add(p)
	}
	return sum.Profile()
}

func TestCountsOfMachineCode(t *testing.T) {
	ran := func() *branch.Profile { return machineProfile("ab", 9000, 1000) }
	text := func(o TextOptions) func(io.Writer, *branch.Profile) error {
		return func(w io.Writer, p *branch.Profile) error { return Text(w, p, o) }
	}
	asJSON := func(w io.Writer, p *branch.Profile) error { return JSON(w, p, Options{}) }
	for _, c := range []struct {
		name       string
		p          *branch.Profile
		write      func(io.Writer, *branch.Profile) error
		has, lacks []string
	}{
		{"text", ran(), text(TextOptions{}), []string{
			"100% [taken] jne 0x1000 app:0x1110", "jne 0x1000 in lined a.c:4 taken 9,000 90% ", "Never ran: 1 of 5 functions, 2 of 12 outcomes.",
			"256 B idle app:0x1200", "3 odd it makes system calls app:0x1400", "pattern: 2 functions",
		}, []string{"unsure", "app:0x1010"}},
		{"disassembly", ran(), text(TextOptions{Filter: Filter{Functions: []string{"bare"}}}), []string{"bare, calls: 1 9,000 1s 1,000 0x1110 jne 0x1000"}, nil},
		{"JSON", ran(), asJSON, []string{
			`{"binary":"/nowhere/app","build_id":"ab","address":"0x1000","size":256,"function":"lined","evidence":"exact","calls":1,"jumps":[{"address":"0x1010","evidence":"exact","taken":9000,"not_taken":1000}]}`,
			`"line":4,"column":0,"function":"lined","kind":"jump","text":"jne 0x1000","binary":"/nowhere/app","build_id":"ab","address":"0x1010","evidence":"exact","cpu_ns":1000000000`,
			`"function":"unsure","evidence":"partial","calls":0`, `"function":"odd","reason":"it makes system calls","jumps":3`,
		}, []string{`"line":4352`}},
		{"one build adds up", sumOf(machineProfile("ab", 0, 0), ran(), ran(), machineProfile("ab", 0, 0)), asJSON,
			[]string{`{"address":"0x1110","evidence":"exact","taken":18000,"not_taken":2000}`}, nil},
		{"two builds stay apart", sumOf(ran(), machineProfile("cd", 5, 1)), asJSON, []string{`"taken":9000,`, `"taken":5,`, `"build":"cd","line":4`}, []string{"9005"}},
		{"a base of the same build", ran(), text(TextOptions{Base: machineProfile("ab", 1000, 9000)}), []string{"2 of 2 decisions moved"}, nil},
		{"a base of another", ran(), text(TextOptions{Base: machineProfile("cd", 1000, 9000)}), []string{"No decision could be compared"}, nil},
		{"a listing", Disassemble(ran()), func(w io.Writer, p *branch.Profile) error {
			for l := range Listings(p, "", nil) {
				return json.NewEncoder(w).Encode(l)
			}
			return nil
		}, []string{`"text":"bare:\n 0x1110 jne 0x1000\nidle:\nunsure:\n"`, `"cpu_ns":{"2":1000000000}`}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			var out strings.Builder
			if err := c.write(&out, c.p); err != nil {
				t.Fatal(err)
			}
			got := strings.Join(strings.Fields(out.String()), " ")
			for _, want := range c.has {
				if !strings.Contains(got, want) {
					t.Errorf("it lacks %s", want)
				}
			}
			for _, unwanted := range c.lacks {
				if strings.Contains(got, unwanted) {
					t.Errorf("it has %s", unwanted)
				}
			}
			if t.Failed() {
				t.Log(out.String())
			}
		})
	}
}

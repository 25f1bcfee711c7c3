package html

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/report"
	"github.com/branchd/branchd/merge"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func page(t testing.TB, p *branch.Profile, o report.Options) []byte {
	t.Helper()
	var out bytes.Buffer
	must(t, Write(&out, p, o))
	return out.Bytes()
}

// saved writes a source file, and returns it without counts.
func saved(t testing.TB, dir, name string, content []byte) branch.File {
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, content, 0o600))
	return branch.File{Name: name, Path: path, Hash: fmt.Sprintf("%x", sha256.Sum256(content)), Watched: 30 * time.Second}
}

func way(name string, count uint64, lines ...int) branch.Outcome {
	o := branch.Outcome{Name: name, Count: count}
	if lines != nil {
		o.Encloses = []branch.LineRange{{First: lines[0], Last: lines[1]}}
	}
	return o
}

func decision(line, column int, kind branch.Kind, text string, outcomes ...branch.Outcome) branch.Decision {
	return branch.Decision{Line: line, Column: column, Kind: kind, Text: text, Evidence: branch.Exact, Outcomes: outcomes}
}

func function(name string, first, last int, calls uint64, decisions ...branch.Decision) branch.Function {
	return branch.Function{Name: name, Lines: branch.LineRange{First: first, Last: last}, Column: 1, Calls: calls, Evidence: branch.Exact, Decisions: decisions}
}

// cart returns counts for a copy of testdata/fixtures/cart.js.
func cart(t testing.TB, name string) branch.File {
	content, err := os.ReadFile("testdata/fixtures/cart.js")
	must(t, err)
	file := saved(t, t.TempDir(), name, content)
	const wanted = "item.name !== 'é😀' && item.inStock"
	file.Functions = []branch.Function{
		function("total", 2, 13, 40_000,
			decision(3, 3, "if", "cart === null", way("true", 0, 4, 4), way("false", 40_000, 6, 12)),
			decision(7, 3, "range", "cart.items", way("body", 1_800_000, 8, 10), way("exhausted", 40_000)),
			decision(8, 5, "if", wanted, way("true", 918_000, 9, 9), way("false", 882_000)),
			decision(8, 32, "and", wanted, way("evaluated", 1_799_999), way("skipped", 1))),
		function("price", 15, 23, 918_000,
			decision(16, 3, "switch", "item.offer", way("case 1", 718_000, 18, 18), way("case 2", 0, 20, 20), way("no match", 200_000, 22, 22))),
		function("refund", 25, 30, 0,
			decision(26, 3, "if", "!cart.paid", way("true", 0, 27, 27), way("false", 0, 29, 29))),
	}
	for _, l := range [][2]int{{3, 40_000}, {4, 0}, {6, 40_000}, {7, 40_000}, {8, 1_800_000}, {9, 918_000}, {12, 40_000}, {16, 918_000}, {18, 718_000}, {20, 0}, {22, 200_000}, {26, 0}, {27, 0}, {29, 0}} {
		file.Lines = append(file.Lines, branch.LineCount{Line: l[0], Count: uint64(l[1])})
	}
	return file
}

// withEvidence gives all of a file's counts one kind of evidence.
func withEvidence(file branch.File, evidence branch.Evidence) branch.File {
	for i := range file.Functions {
		f := &file.Functions[i]
		f.Evidence = evidence
		for j := range f.Decisions {
			d := &f.Decisions[j]
			if d.Evidence = evidence; evidence != branch.Burst {
				continue
			}
			seen := branch.Observations{Evidence: evidence}
			for _, o := range d.Outcomes {
				seen.Counts = append(seen.Counts, o.Count/100)
				seen.Effective += float64(o.Count / 4000)
				d.Margin += o.Count / 20
			}
			if seen.Effective > 0 {
				d.Observed = append(d.Observed, seen)
			}
		}
	}
	return file
}

func withBound(file branch.File, bound uint64) branch.File {
	file.Bound = bound
	for i := range file.Functions {
		file.Functions[i].Bound = bound
	}
	return file
}

const period = 10 * time.Millisecond

// stackOf takes frames root first.
func stackOf(samples uint64, frames ...branch.Frame) branch.Stack {
	s := branch.Stack{Count: samples, CPU: time.Duration(samples) * period}
	for _, f := range slices.Backward(frames) {
		s.Locations = append(s.Locations, &branch.Location{Frames: []branch.Frame{f}})
	}
	return s
}

// cartSamples returns 10 s of them. A tenth of the time, total calls itself.
func cartSamples(file branch.File) branch.Samples {
	in := func(f branch.Function, line int) branch.Frame {
		return branch.Frame{Function: f.Name, File: file.Path, StartLine: f.Lines.First, Line: line}
	}
	total, price := file.Functions[0], file.Functions[1]
	serve := branch.Frame{Function: "serve", File: "node:http", StartLine: 100, Line: 110}
	lookUp := branch.Frame{Function: "lookUp", File: "/lib/prices.js", StartLine: 1, Line: 2}
	return branch.Samples{Event: "cpu-clock (eBPF)", Period: period, Stacks: []branch.Stack{
		stackOf(500, serve, in(total, 9), in(price, 18), lookUp),
		stackOf(100, serve, in(total, 9), in(total, 9), in(price, 18)),
		stackOf(150, serve, in(total, 9), in(price, 22)),
		stackOf(130, serve, in(total, 8)),
		stackOf(120, serve),
	}}
}

// machineCode returns what branch records showed of a function in C.
func machineCode(function string) branch.Branches {
	mapping := &branch.Mapping{File: "/bin/" + function, BuildID: "f00d", Start: 0x400000, Limit: 0x500000}
	at := func(address uint64, name string, line int) branch.Instruction {
		frames := []branch.Frame{{Function: name, File: "/src/sort.c", StartLine: 20, Line: line}}
		return branch.Instruction{Address: address, Location: &branch.Location{Mapping: mapping, Address: address, Frames: frames}}
	}
	return branch.Branches{
		Source: "Intel LBR", Records: 20_000,
		Jumps: []branch.Jump{
			{At: at(0x4011a0, function, 31), Text: "jle 0x4011c8", Observed: branch.Observations{Evidence: branch.LBR, Counts: []uint64{5100, 4900}, Mispredicts: []uint64{2000, 2000}, Effective: 2000}},
			{At: at(0x4011d0, function, 35), Text: "je 0x401200", Observed: branch.Observations{Evidence: branch.LBR, Counts: []uint64{0, 300}, Mispredicts: []uint64{0, 0}, Effective: 60}},
		},
		Calls: []branch.IndirectCall{{At: at(0x401190, function, 30), Targets: []branch.CallTarget{
			{To: at(0x402000, "by_name", 50), Count: 900, Mispredicts: 10}, {To: at(0x403000, "by_size", 60), Count: 100, Mispredicts: 80},
		}}},
		Paths:  []branch.JumpPath{{Entry: at(0x401100, function, 20), Steps: []branch.JumpStep{{Address: 0x4011a0, Taken: true}, {Address: 0x4011d0}}}},
		Misses: []branch.Misses{{At: at(0x4011a4, function, 31), Count: 77}},
	}
}

func joined(samples branch.Samples, files ...branch.File) *branch.Profile {
	p := merge.Join(samples, []branch.Counts{{Files: files}})
	p.Start, p.Duration, p.Target = time.Unix(1_700_000_000, 0), 30*time.Second, "shop (pid 12)"
	return p
}

func shop(file branch.File) *branch.Profile { return joined(cartSamples(file), file) }

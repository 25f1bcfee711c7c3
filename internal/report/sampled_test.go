package report

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
)

func instructionAt(address uint64, frames ...branch.Frame) branch.Instruction {
	m := &branch.Mapping{File: "/srv/shop", BuildID: "f00d"}
	return branch.Instruction{Address: address, Location: &branch.Location{Mapping: m, Address: address, Frames: frames}}
}

// shopRecords returns the shop's samples with branch records, whose leads matter only if it has counters.
func shopRecords() branch.Samples {
	total := func(line int) branch.Frame {
		return branch.Frame{Function: shopPackage + "Total", File: shopPath, StartLine: 3, Line: line}
	}
	lookup := branch.Frame{Function: "runtime.mapaccess1_faststr", File: "/go/src/runtime/map.go", StartLine: 100, Line: 110}
	equal := branch.Frame{Function: "runtime.equal", File: "/go/src/runtime/alg.go", StartLine: 20, Line: 22}
	jump := func(at branch.Instruction, text string, taken, not, mispredicts uint64) branch.Jump {
		return branch.Jump{At: at, Text: text, Observed: branch.Observations{
			Evidence: branch.LBR, Counts: []uint64{taken, not}, Mispredicts: []uint64{mispredicts, 0}, Effective: float64(taken+not) / 5,
		}}
	}
	inStock := jump(instructionAt(0x4010, total(8)), "jle 0x4080", 2700, 7300, 900)
	for side, outcome := range []string{"false", "true"} {
		inStock.Leads[side] = branch.Step{File: "example.com/shop/cart/cart.go", Line: 8, Column: 3, Kind: "if", Outcome: outcome}
	}
	s := shopSamples()
	s.Branches = branch.Branches{
		Source: "Intel LBR", Records: 32_000, Duplicates: 250, Kernel: 12,
		Jumps: []branch.Jump{
			inStock,
			jump(instructionAt(0x5010, lookup), "je 0x5100", 0, 9000, 0),
			jump(instructionAt(0x5020, equal, lookup), "jne 0x5010", 5100, 4900, 2000),
			jump(instructionAt(0x9000), "ja 0x9010", 3, 1, 0),
		},
		Calls: []branch.IndirectCall{{At: instructionAt(0x5030, lookup), Targets: []branch.CallTarget{
			{To: instructionAt(0x6000, equal), Count: 90, Mispredicts: 9}, {To: instructionAt(0), Count: 10},
		}}},
		Paths: []branch.JumpPath{{Entry: instructionAt(0x5000, lookup), Steps: []branch.JumpStep{{Address: 0x5010}, {Address: 0x5020, Taken: true}}}},
	}
	return s
}

// shopProbes returns what a machine with a PMU but no records shows with --probe.
func shopProbes() branch.Samples {
	s := shopRecords()
	jumps := s.Branches.Jumps[:3]
	for i := range jumps {
		jumps[i].Observed.Evidence, jumps[i].Observed.Mispredicts, jumps[i].Leads = branch.Probe, nil, [2]branch.Step{}
	}
	s.Branches = branch.Branches{Source: "uprobes", Jumps: jumps, Misses: []branch.Misses{{At: jumps[0].At, Count: 10}, {At: jumps[2].At, Count: 30}}}
	return s
}

// derived returns the shop as tree placement counts it, with two calls in flight. One
// of them makes Refund seem to have been entered.
func derived(file branch.File) branch.File {
	file.Bound = 2
	for i := range file.Functions {
		f := &file.Functions[i]
		f.Evidence, f.Bound = branch.Derived, 2
		for j := range f.Decisions {
			f.Decisions[j].Evidence = branch.Derived
		}
	}
	file.Functions[2].Calls, file.Lines[10].Count = 1, 1
	return file
}

// bursts returns the shop with its hottest function counted in bursts, and with values.
func bursts(file branch.File) branch.File {
	f := &file.Functions[0]
	f.Evidence, f.Margin = branch.Burst, 900
	for i := range f.Decisions {
		d := &f.Decisions[i]
		d.Evidence, d.Margin = branch.Burst, decided(d)/50
		d.Observed = []branch.Observations{{Evidence: branch.Burst, Counts: []uint64{d.Outcomes[0].Count / 100, d.Outcomes[1].Count / 100}, Effective: 400}}
	}
	f.Values = []branch.ValueSite{
		{Line: 7, Column: 2, Kind: "trips", Text: "c.Items", Values: []branch.Value{{Name: "32-63", Count: 180}, {Name: "1", Count: 120}}, Other: 100},
		{Line: 9, Column: 9, Kind: "call", Text: "w.Write", Values: []branch.Value{{Name: "*os.File", Count: 9700}, {Name: "*net/http.response", Count: 200}}, Other: 100},
	}
	return file
}

func sampledExamples(t testing.TB) map[string]*branch.Profile {
	return map[string]*branch.Profile{
		"records": shop(shopRecords(), shopFile(t)),
		"native":  shop(shopRecords()),
		"probes":  shop(shopProbes()),
		"derived": shop(shopSamples(), derived(shopFile(t))),
		"bursts":  shop(shopSamples(), bursts(shopFile(t))),
	}
}

func TestGoldenSampledEvidence(t *testing.T) {
	for name, p := range sampledExamples(t) {
		screen := summary(t, p, SummaryOptions{Path: "branchd.pb.gz"})
		if lines := strings.Count(screen, "\n"); lines > screenLines {
			t.Errorf("%s takes %d lines", name, lines)
		}
		golden(t, name+".summary.txt", screen)
		golden(t, name+".report.txt", text(t, p, TextOptions{}))
		out, _ := asJSON(t, p)
		golden(t, name+".json", out)
	}
}

func TestEverythingAtOnceTakesOneScreen(t *testing.T) {
	samples := shopRecords()
	samples.Branches.Misses = shopProbes().Branches.Misses
	p := shop(samples, bursts(derived(shopFile(t))))
	p.Notes = branch.Notes{{Cause: "one"}, {Cause: "two"}, {Cause: "three"}}
	for _, p.Whole = range []bool{false, true} {
		if out := summary(t, p, SummaryOptions{Path: "branchd.pb.gz"}); strings.Count(out, "\n") > screenLines || !strings.Contains(out, "Hottest decisions") {
			t.Errorf("got:\n%s", out)
		}
	}
}

func TestSampledEvidenceShowsNoAbsence(t *testing.T) {
	file := bursts(shopFile(t))
	file.Functions, file.Lines = file.Functions[:1], file.Lines[:6]
	for _, p := range []*branch.Profile{shop(shopRecords()), shop(shopProbes()), shop(shopSamples(), file)} {
		for _, p.Whole = range []bool{false, true} {
			out, _ := asJSON(t, p)
			out += summary(t, p, SummaryOptions{}) + text(t, p, TextOptions{})
			if claim := regexp.MustCompile(`Not seen|Never ran|Every function|one way|"unseen":(true|[1-9])|[^~]1,234,567| 100% (false|not taken)`).FindString(out); claim != "" {
				t.Errorf("claims %q in:\n%s", claim, out)
			}
		}
	}
}

func TestACountWithinItsBoundShowsNothing(t *testing.T) {
	p := shop(branch.Samples{}, derived(shopFile(t)))
	// Refund's one call and the operator's one "skipped" are within the bound.
	want := coverage{lines: tally{10, 0, 6, 0}, functions: tally{2, 0, 1, 0}, outcomes: tally{8, 0, 5, 0}}
	if got := totalCoverage(p); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if out, _ := asJSON(t, p); strings.Contains(out, `"unseen":true`) {
		t.Errorf("claims absence in:\n%s", out)
	}
	if err := NeedCoverage(p, 62); err == nil || !strings.Contains(err.Error(), "61.53% (8 of 13 outcomes)") || !strings.Contains(err.Error(), "5 more may have run") {
		t.Errorf("the gate says %v", err)
	}

	setBound(&p.Files[0], 0)
	p.Files[0].Functions[2].Calls, p.Files[0].Lines[10].Count = 0, 0
	if got, want := totalCoverage(p), totalCoverage(shop(branch.Samples{}, shopFile(t))); got != want {
		t.Errorf("with nothing in flight: got %+v, want %+v", got, want)
	}
}

func TestLcovOfInexactCounts(t *testing.T) {
	p := shop(branch.Samples{}, derived(shopFile(t)))
	p.Whole = true
	if out, warnings := asLcov(t, p); !strings.Contains(out, "FNDA:0,example.com/shop/cart.Refund") || !strings.Contains(out, "DA:26,0") || !strings.Contains(warnings, "off by 2 either way") {
		t.Errorf("derived: warns %q of\n%s", warnings, out)
	}
	checkGenhtml(t, p, `(?s)10 of 16 lines.*2 of 3 functions.*8 of 13 branches`)

	// Only the hot function's zeros are in doubt.
	out, warnings := asLcov(t, shop(branch.Samples{}, bursts(shopFile(t))))
	if strings.Contains(out, "\nDA:5,") || !strings.Contains(out, "\nDA:20,0") || !strings.Contains(warnings, "estimates from bursts") {
		t.Errorf("bursts: warns %q of\n%s", warnings, out)
	}
}

func TestReadingsAreMarked(t *testing.T) {
	for want, r := range map[string]reading{
		"100":   {count: 100, evidence: branch.Derived},
		"100±2": {count: 100, evidence: branch.Derived, bound: 2},
		"~100":  {count: 100, evidence: branch.Burst, bound: 2, margin: 9},
		"~1±2":  {count: 1, evidence: branch.Burst, bound: 2},
		"≥98":   {count: 100, evidence: branch.Partial, bound: 2},
		"≥~91":  {count: 100, evidence: branch.Partial, margin: 9},
		"≥0":    {count: 1, evidence: branch.Partial, bound: 2},
	} {
		if got := r.spell(grouped); got != want {
			t.Errorf("%+v: got %s, want %s", r, got, want)
		}
	}
}

func TestWilsonIntervals(t *testing.T) {
	// The ends are the roots of (share - p)² = z² p (1 - p) / trials.
	for _, c := range [][2]float64{{0.5, 10}, {0, 20}, {1, 3.5}, {0.27, 2000}} {
		i := wilson(c[0], c[1], z95)
		for _, p := range i {
			if rest := (c[0]-p)*(c[0]-p) - z95*z95*p*(1-p)/c[1]; math.Abs(rest) > 1e-12 || i[0] >= i[1] {
				t.Errorf("%v of %v: got %v", c[0], c[1], i)
			}
		}
	}
	random, covered := rand.New(rand.NewPCG(1, 2)), 0
	for range 2000 {
		truth, hits := random.Float64(), 0.0
		for range 50 {
			hits += math.Floor(random.Float64() + truth)
		}
		if i := wilson(hits/50, 50, z95); i[0] <= truth && truth <= i[1] {
			covered++
		}
	}
	if covered < 1870 || covered > 1940 {
		t.Errorf("%d of 2000 intervals hold the truth", covered)
	}
	if got := fmt.Sprint(wilson(0.5, 0, z95), " ", wilson(1, 1e6, z95).around(1)); got != "0.0–100.0% ≥99%" {
		t.Errorf("got %s", got)
	}
}

func TestHostileMachineCodeAndValuesAreEscaped(t *testing.T) {
	const evil = "\x1b[2J\n\u009b\xff"
	samples, file := shopRecords(), bursts(shopFile(t))
	b := &samples.Branches
	b.Source, b.Misses = evil, []branch.Misses{{At: b.Jumps[1].At, Count: 1}}
	for i := range b.Jumps {
		j := &b.Jumps[i]
		j.Text, j.At.Location.Mapping.File = evil, evil
		for k := range j.At.Location.Frames {
			j.At.Location.Frames[k].Function, j.At.Location.Frames[k].File = evil, evil
		}
	}
	b.Jumps[1].Observed.Evidence, b.Jumps[2].Observed.Effective = evil, math.SmallestNonzeroFloat64
	b.Jumps[3].Observed.Counts = []uint64{math.MaxUint64, math.MaxUint64}
	file.Functions[0].Values[1].Values[0].Name = evil
	p := shop(samples, file)
	out, _ := asJSON(t, p)
	checkPrintable(t, out+summary(t, p, SummaryOptions{})+text(t, p, TextOptions{Base: p}))
}

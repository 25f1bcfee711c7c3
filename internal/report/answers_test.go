package report

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/merge"
)

func ifOf(text string, yes, no uint64) branch.Decision {
	return branch.Decision{Kind: "if", Text: text, Evidence: branch.Exact, Outcomes: []branch.Outcome{{Name: "true", Count: yes}, {Name: "false", Count: no}}}
}

func inBursts(d branch.Decision, effective float64) branch.Decision {
	d.Evidence, d.Observed = branch.Burst, []branch.Observations{{Evidence: branch.Burst, Counts: []uint64{1, 1}, Effective: effective}}
	return d
}

func withEvidence(d branch.Decision, e branch.Evidence) branch.Decision {
	d.Evidence = e
	return d
}

// program returns a profile of one function, with a decision on each line.
func program(hash string, decisions ...branch.Decision) *branch.Profile {
	for i := range decisions {
		decisions[i].Line = i + 2
	}
	f := branch.Function{Name: "f", Lines: branch.LineRange{First: 1, Last: len(decisions) + 2}, Calls: 1, Evidence: branch.Exact, Decisions: decisions}
	return &branch.Profile{Files: []branch.File{{Name: "a.go", Hash: hash, Watched: time.Minute, Functions: []branch.Function{f}}}}
}

func texts(decisions []located) string {
	var all []string
	for _, d := range decisions {
		all = append(all, d.Text)
	}
	return strings.Join(all, " ")
}

func TestBalancedAndOneWay(t *testing.T) {
	p := program("aa",
		ifOf("even", 5_500_000, 4_500_000), ifOf("leaning", 6_100_000, 3_900_000), ifOf("cold", 2000, 2000),
		inBursts(ifOf("sure", 50_000, 50_000), 1000), inBursts(ifOf("unsure", 50_000, 50_000), 20),
		withEvidence(ifOf("short", 50_000, 50_000), branch.Partial),
		ifOf("always", 900, 0), ifOf("rarely", 900, 1), ifOf("unreached", 0, 0),
		inBursts(ifOf("sampled", 900, 0), 900), withEvidence(ifOf("lost", 900, 0), branch.Partial))
	a := answersOf(p, hottestDecisions(p), nil)
	if got, want := texts(a.balanced)+"; "+texts(a.oneWay), "even sure; always"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUnseenInAnyProfile(t *testing.T) {
	version := func(hash string, refunds, nils uint64, watched time.Duration) *branch.Profile {
		file := shopFile(t)
		file.Hash, file.Watched = hash, watched
		file.Functions[2].Calls, file.Functions[0].Decisions[0].Outcomes[0].Count = refunds, nils
		return shop(branch.Samples{}, file)
	}
	other := program("cc")
	other.Files[0].Functions[0].Calls = 0
	var sum merge.Sum
	for _, p := range []*branch.Profile{version("aa", 0, 0, time.Hour), version("aa", 0, 0, time.Hour), other} {
		sum.Add(p)
	}
	if out := strings.Join(strings.Fields(text(t, sum.Profile(), TextOptions{})), " "); !strings.Contains(out, "Not seen in 60s: functions watched 6 cart.Refund 2h0m0s") {
		t.Errorf("got %s", out)
	}

	sum.Add(version("bb", 1, 1, time.Second))
	p := sum.Profile()
	a := answersOf(p, hottestDecisions(p), nil)
	if len(a.unseenFunctions) != 1 || a.unseenFunctions[0].Name != "f" || texts(a.oneWay) != "" {
		t.Errorf("after another version ran them: %d functions, one way %q", len(a.unseenFunctions), texts(a.oneWay))
	}
}

func spellComparison(c *comparison) string {
	var moved []string
	for _, m := range c.moved {
		moved = append(moved, fmt.Sprintf("%s:%d", m.now.Text, m.before.Line))
	}
	return fmt.Sprintf("%v of %d, %d unmatched, %d unsure", moved, c.compared, c.unmatched, c.unsure)
}

func TestMovedBias(t *testing.T) {
	bounded := func(p *branch.Profile, bound uint64) *branch.Profile {
		setBound(&p.Files[0], bound)
		return p
	}
	low, high := func(text string) branch.Decision { return ifOf(text, 1000, 9000) }, func(text string) branch.Decision { return ifOf(text, 9000, 1000) }
	clauses := func(first, second uint64, secondLine int) branch.Decision {
		return branch.Decision{Kind: "switch", Text: "k", Evidence: branch.Exact, Outcomes: []branch.Outcome{
			{Name: "case 1", Count: first}, {Name: "case 2", Count: second, Encloses: []branch.LineRange{{First: secondLine}}},
		}}
	}
	rebuilt := shopRecords()
	for _, j := range rebuilt.Branches.Jumps {
		j.At.Location.Mapping.BuildID = "beef"
	}
	flipped := shopRecords()
	slices.Reverse(flipped.Branches.Jumps[0].Observed.Counts)
	for _, c := range []struct {
		name      string
		base, now *branch.Profile
		want      string
	}{
		{"large and sure", program("aa", low("a"), low("b")), program("aa", ifOf("a", 2000, 8000), high("b")), "[b:3 a:2] of 2, 0 unmatched, 0 unsure"},
		{"sure but small", program("aa", ifOf("a", 50e6, 50e6)), program("aa", ifOf("a", 54e6, 46e6)), "[] of 1, 0 unmatched, 0 unsure"},
		{"large but few", program("aa", ifOf("a", 1, 4)), program("aa", ifOf("a", 4, 1)), "[] of 1, 0 unmatched, 0 unsure"},
		{"few bursts", program("aa", low("a")), program("aa", inBursts(ifOf("a", 2000, 8000), 10)), "[] of 1, 0 unmatched, 0 unsure"},
		{"within the bound", program("aa", low("a")), bounded(program("aa", withEvidence(ifOf("a", 2000, 8000), branch.Derived)), 1000), "[] of 1, 0 unmatched, 0 unsure"},
		{"short or unreached", program("aa", low("a"), ifOf("b", 0, 0)), program("aa", withEvidence(high("a"), branch.Partial), high("b")), "[] of 0, 0 unmatched, 2 unsure"},
		{"a line was added", program("aa", low("a"), low("b")), program("bb", high("new"), low("a"), high("b")), "[b:3] of 2, 1 unmatched, 0 unsure"},
		{"twins that stayed", program("aa", low("err"), high("err")), program("bb", low("err"), low("err")), "[err:3] of 2, 0 unmatched, 0 unsure"},
		{"a twin was added", program("aa", low("err")), program("bb", high("err"), low("err")), "[] of 0, 2 unmatched, 0 unsure"},
		{"clauses changed places", program("aa", clauses(9000, 1000, 5)), program("bb", clauses(1000, 9000, 9)), "[] of 0, 1 unmatched, 0 unsure"},
		{"jumps", shop(shopRecords()), shop(flipped), "[jle 0x4080:8] of 4, 0 unmatched, 0 unsure"},
		{"jumps of another build", shop(rebuilt), shop(flipped), "[] of 0, 4 unmatched, 0 unsure"},
	} {
		if got := spellComparison(compare(c.now, c.base)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

// Judged one by one at 95%, about a hundred of these would seem to have moved.
func TestChanceAloneMovesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	draw := func() *branch.Profile {
		decisions := make([]branch.Decision, 2000)
		for i := range decisions {
			var yes uint64
			for range 100 {
				yes += uint64(math.Round(random.Float64()))
			}
			decisions[i] = ifOf(fmt.Sprint(i), yes, 100-yes)
		}
		return program("aa", decisions...)
	}
	base, now := draw(), draw()
	planted := now.Files[0].Functions[0].Decisions[7].Outcomes
	planted[0].Count, planted[1].Count = 100, 0
	if got, want := spellComparison(compare(now, base)), "[7:9] of 2000, 0 unmatched, 0 unsure"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestGoldenComparison(t *testing.T) {
	base := shopFile(t)
	base.Hash = "00"
	base.Functions[0].Decisions[2].Outcomes[1].Count = 900_000
	base.Functions[1].Decisions[0].Text = "item.Kind"
	p, earlier := shop(branch.Samples{}, shopFile(t)), shop(branch.Samples{}, base)
	moved, _, _ := strings.Cut(text(t, p, TextOptions{Base: earlier}), "Hottest decisions")
	var out bytes.Buffer
	must(t, JSON(&out, p, Options{Base: earlier}))
	_, answers, _ := strings.Cut(out.String(), `"answers":`)
	golden(t, "moved.txt", moved+answers)
}

package lbr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/sampler"
)

// describe gives each jump as "name taken/not taken", then what was dropped.
func (p *program) describe(b branch.Branches) string {
	var words []string
	for _, j := range b.Jumps {
		word := fmt.Sprintf("%s %d/%d", p.names[j.At.Address], j.Observed.Counts[0], j.Observed.Counts[1])
		if m := j.Observed.Mispredicts; m != nil {
			word += strings.Repeat("!", int(m[0]+m[1]))
		}
		words = append(words, word)
	}
	for name, n := range map[string]uint64{"DUPLICATE": b.Duplicates, "KERNEL": b.Kernel, "UNRESOLVED": b.Unresolved, "IMPOSSIBLE": b.Impossible} {
		if n > 0 {
			words = append(words, fmt.Sprint(name, " ", n))
		}
	}
	slices.Sort(words)
	return strings.Join(words, ", ")
}

func TestStacks(t *testing.T) {
	p := assemble(t)
	for _, c := range []struct{ name, stack, want string }{
		{"the newest is not counted", "coin>odd again>head coin>odd", "again 1/0, coin 1/0"},
		{"not taken", "again>head again>head spin>tight", "again 2/1, coin 0/2"},
		{"mispredicted", "coin>odd! again>head coin>odd!", "again 1/0, coin 1/0!"},
		{"a tight loop repeats itself", "spin>tight spin>tight spin>tight", "spin 2/0"},
		{"a fused comparison as the source", "again>head head>odd again>head", "again 1/0, coin 1/0"},
		{"a bogus duplicate", "again>head coin>odd coin>odd", "DUPLICATE 1, again 1/0"},
		{"a system call", "again>head kernel>after again>head", "KERNEL 1, again 1/0, coin 0/1"},
		{"an interrupt", "again>head after>kernel kernel>kernel kernel>after again>head", "KERNEL 3, again 1/0, coin 0/1"},
		{"a signal handler", "again>head kernel>leaf leave>back", "KERNEL 1, again 1/0"},
		{"a stack that starts in the kernel", "kernel>head again>head", "KERNEL 1, coin 0/1"},
		{"a range over a call", "spin>tight last>one one>back", "IMPOSSIBLE 1, spin 1/0"},
		{"a range backwards", "last>one coin>odd again>head", "IMPOSSIBLE 1, last 1/0"},
		{"a range from inside an instruction", "one>inside coin>odd", "IMPOSSIBLE 1"},
		{"a jump to another target", "coin>head coin>odd", "IMPOSSIBLE 1"},
		{"unknown code", "spin>tight call>jit jit>jit jit>head again>head", "UNRESOLVED 3, coin 0/1, spin 1/1"},
	} {
		l := p.load()
		l.Add(l, p.stack(c.stack))
		result := l.result().Branches
		if got := p.describe(result); got != c.want || result.Records != uint64(len(p.stack(c.stack))) {
			t.Errorf("%s: got %q in %d records, want %q", c.name, got, result.Records, c.want)
		}
	}
}

func TestCallsRangesAndPaths(t *testing.T) {
	p := assemble(t)
	l := p.load()
	for _, stack := range []string{
		"one>work coin>odd call>jit",
		"one>work coin>odd call>leaf! leave>back table>two end>back",
		"one>work call>leaf leave>back table>one",
		"leave>back table>two",
	} {
		l.Add(l, p.stack(stack))
	}
	result := l.result().Branches
	var got []string
	for _, call := range result.Calls {
		for _, target := range call.Targets {
			got = append(got, fmt.Sprint(p.names[call.At.Address], ">", p.names[target.To.Address], " ", target.Count, "/", target.Mispredicts))
		}
	}
	for _, r := range result.Ranges {
		if from := p.names[r.From.Address]; from == "work" || from == "coin" {
			got = append(got, fmt.Sprint(from, map[bool]string{true: "-", false: ">"}[r.FallThrough], p.names[r.To.Address], " ", r.Count))
		}
	}
	for _, path := range result.Paths {
		got = append(got, p.names[path.Entry.Address]+":")
		for _, step := range path.Steps {
			got = append(got, fmt.Sprint(p.names[step.Address], " ", step.Taken))
		}
	}
	want := []string{
		"call>leaf 2/1", "call>? 1/0", "table>two 2/0", "table>one 1/0",
		"work-coin 2", "work-call 1", "coin>odd 2",
		"work:", "coin true", "again false", "spin false", "last false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestRoomRunsOut(t *testing.T) {
	p := assemble(t)
	l := p.load()
	l.room = 1
	for range 3 {
		l.Add(l, p.stack("coin>odd again>head coin>odd"))
	}
	result := l.result()
	if got := p.describe(result.Branches); got != "again 1/0, coin 1/0" || len(result.Notes) != 1 || !strings.Contains(result.Notes[0].String(), "the last 2 ") {
		t.Errorf("got %q, with notes %q", got, result.Notes)
	}
}

// flips makes the stacks of a loop around a coin, which lands as it did before with
// some chance, and is otherwise tossed anew. Each stack ends at a random record.
func (p *program) flips(random *rand.Rand, share, sticky float64, depth int) []sampler.BranchRecord {
	records := p.stack("again>head coin>odd")
	coin, again := records[0], records[1]
	var stack []sampler.BranchRecord
	// A toss that is taken leaves two records, and so is twice as likely to be sampled.
	taken := random.Float64() < 2*share/(1+share)
	if taken && random.IntN(2) == 0 {
		stack = append(stack, coin)
	}
	for stack = append(stack, again); len(stack) < depth; stack = append(stack, again) {
		if random.Float64() >= sticky {
			taken = random.Float64() < share
		}
		if taken {
			stack = append(stack, coin)
		}
	}
	stack = stack[:depth]
	slices.Reverse(stack)
	return stack
}

func TestIntervalsCoverTheTruth(t *testing.T) {
	p := assemble(t)
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		share, sticky float64
		stacks, depth int
		// worth is the least part of the observations that they must be taken for.
		worth float64
	}{
		{0.5, 0, 300, 32, 0.7},
		{0.3, 0, 300, 4, 0.7}, // where counting every record as taken would be 7 points off
		{0.3, 0.8, 100, 32, 0.08},
		{0.5, 1, 100, 32, 0.04},
		{0.03, 1, 30, 32, 0.02},
		{0.1, 0.9, 5, 16, 0.05},
	} {
		const trials = 200
		var covered int
		var worth float64
		for range trials {
			l := p.load()
			for range c.stacks {
				l.Add(l, p.flips(random, c.share, c.sticky, c.depth))
			}
			found := l.result().Branches.Jumps
			o := found[slices.IndexFunc(found, func(j branch.Jump) bool { return p.names[j.At.Address] == "coin" })].Observed
			n := float64(o.Counts[0] + o.Counts[1])
			// Wilson's interval holds the shares that this test would not reject.
			if math.Abs(float64(o.Counts[0])/n-c.share) <= 1.96*math.Sqrt(c.share*(1-c.share)/o.Effective) {
				covered++
			}
			worth += o.Effective / n / trials
		}
		t.Logf("%+v: %d of %d covered, worth %.3f", c, covered, trials, worth)
		if covered < trials*92/100 || worth < c.worth {
			t.Errorf("%+v: too few are covered, or too widely", c)
		}
	}
}

func BenchmarkRecord(b *testing.B) {
	p := assemble(b)
	l, stack := p.load(), p.flips(rand.New(rand.NewPCG(1, 2)), 0.5, 0, 32)
	for i := 0; i < b.N; i += len(stack) {
		l.Add(l, stack)
	}
}

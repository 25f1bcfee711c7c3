package uprobe

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks"
)

func TestIntervalsCover(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		name  string
		truth float64
		// bias gives that of one window.
		bias func() float64
		// least is the part of the hits that 200 windows must be worth.
		least float64
	}{
		{"independent", 0.3, func() float64 { return 0.3 }, 0.5},
		{"rare", 0.002, func() float64 { return 0.002 }, 0},
		{"drifting", 0.5, random.Float64, 0.04},
		{"in phases", 0.2, func() float64 { return float64(count(random.Float64() < 0.2)) }, 0},
		{"a rare phase", 0.05*0.9 + 0.95*0.1, func() float64 { return 0.1 + 0.8*float64(count(random.Float64() < 0.05)) }, 0},
	} {
		for _, windows := range []int{2, 10, 40, 200} {
			const runs = 400
			covered, worth := 0, 0.0
			for range runs {
				var sum tally
				for range windows {
					s, bias, weight := seen{hits: 1 + random.Uint64N(40)}, c.bias(), 0.5+random.Float64()
					for range s.hits {
						s.taken += uint64(count(random.Float64() < bias))
					}
					s.all, s.yes = weight*float64(s.hits), weight*float64(s.taken)
					sum.add(s)
				}
				_, low, high := interval(sum.observations())
				covered += count(low <= c.truth && c.truth <= high)
				worth += sum.effective() / float64(sum.hits) / runs
			}
			// 92% is three standard errors under 95%.
			if covered < runs*92/100 || windows == 200 && worth < c.least {
				t.Errorf("%s, %d windows: %d of %d intervals cover the truth, and a hit is worth %.2f", c.name, windows, covered, runs, worth)
			}
		}
	}
}

// testFunction is `test %eax,%eax; nop8; jne +0; ds je +0; jrcxz +0; jl +0 (long); ret`.
func testFunction() *function {
	code := []byte{0x85, 0xc0, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0, 0x75, 0, 0x3e, 0x74, 0, 0xe3, 0, 0x0f, 0x8c, 0, 0, 0, 0, 0xc3}
	fn := newFunction(&file{}, symbol.Code{Address: 0x1000, Bytes: code})
	fn.mapping = &stacks.Mapping{}
	return fn
}

func TestOnlyEmulatedJumpsAreSites(t *testing.T) {
	var got []string
	for _, s := range testFunction().sites {
		got = append(got, s.Text())
	}
	if want := []string{"jne 0x100c", "jl 0x1017"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPatchedCode(t *testing.T) {
	for _, c := range []struct {
		name  string
		at    int
		patch []byte
		fit   bool
	}{
		{"a counter is on", 2, []byte{0x65, 0x48, 0xff, 0x05, 1, 2, 3, 4}, true}, // incq %gs:d32(%rip)
		{"a debugger's breakpoint", 10, []byte{0xcc}, false},
		{"another condition", 10, []byte{0x74}, false},
		{"an instruction swallows the jump", 2, []byte{0x48, 0xb8}, false}, // movabs $imm64, %rax
	} {
		fn := testFunction()
		now := slices.Clone(fn.code.Bytes)
		copy(now[c.at:], c.patch)
		if fn.accept(now) != c.fit {
			t.Errorf("%s: fit should be %v", c.name, c.fit)
		}
	}
}

// madeUp gives a window on one jne that has n hits on each CPU, a gap apart.
func madeUp(s *site, cpus, n int, gap time.Duration, taken bool) *probeWindow {
	const start, zeroFlag = uint64(time.Second), 1 << 6
	w := newWindow(1, []*site{s})
	w.Switching, w.Limit, w.busy = 300*time.Microsecond, baseHits, float64(cpus)
	w.Arming.Store(start - 150_000)
	w.Armed.Store(start)
	w.Disarming.Store(start + uint64(n)*uint64(gap))
	for i := range cpus * n {
		w.Hits = append(w.Hits, bpf.Hit{Time: start + uint64(i/cpus+1)*uint64(gap), CPU: i % cpus, Flags: zeroFlag * uint64(count(!taken))})
	}
	return w
}

// Half the time the jump runs every 100 ns and is taken, and half the time every 2 µs and is
// not. The hits are nearly as many, but the executions are 20 to 1.
func TestHitsAreWeightedByRate(t *testing.T) {
	s := testFunction().sites[0]
	madeUp(s, 1, 900, time.Microsecond+100, true).count(time.Microsecond)
	madeUp(s, 1, 500, 3*time.Microsecond, false).count(time.Microsecond)
	o := s.observations()
	if share, _, _ := interval(o); math.Abs(share-20.0/21) > 0.02 || o.Counts[0]+o.Counts[1] != 1400 {
		t.Errorf("got %+v", o)
	}
}

func TestSamplesOfHitsAreLeftOut(t *testing.T) {
	site := testFunction().sites[0]
	w := madeUp(site, 1, 900, time.Microsecond, true)
	at, armed := site.function.runtimeAddress(site.Address), w.Armed.Load()
	for _, c := range []struct {
		time    uint64
		address process.Address
		want    bool
	}{
		{armed + 1000, at + 1, true},
		{armed + 1000, at - 8, false},
		{armed - 1e6, at, false},
		{armed + 2e6, at, false},
	} {
		if w.caused(c.time, c.address) != c.want {
			t.Errorf("%+v is wrong", c)
		}
	}
}

func TestBudgetHolds(t *testing.T) {
	for _, c := range []struct {
		name       string
		cpus, hits int // the hits are each CPU's
	}{
		{"one thread", 1, baseHits},
		{"16 threads", 16, baseHits / 4},
		{"windows that overrun", 1, 10 * baseHits},
	} {
		const share, step = 0.02, 10 * time.Millisecond
		now, site := time.Now(), testFunction().sites[0]
		b := newBudget(share, 0, now)
		var cpu, lost time.Duration
		for range 4 * time.Second / step {
			cpu, now = cpu+step*time.Duration(c.cpus), now.Add(step)
			if b.earn(cpu, now); b.credit > 0 {
				w := madeUp(site, c.cpus, c.hits, time.Microsecond, true)
				b.reserve(w)
				b.settle(w)
				lost += time.Duration(c.cpus) * (time.Duration(c.hits)*time.Microsecond + w.Switching)
			}
		}
		if got := lost.Seconds() / cpu.Seconds(); got > share*spendable*1.25 || got < share*spendable*0.8 {
			t.Errorf("%s: the windows cost %.2f%%, of the %.2f%% that they may", c.name, 100*got, 100*share*spendable)
		}
	}
}

func TestTheLeastCertainAreChosen(t *testing.T) {
	fn := testFunction()
	fn.samples, fn.sites = 100, nil
	for i := range 40 {
		s := &site{function: fn, tries: 50}
		for w := range uint64(s.tries) {
			taken := (8 + w%5) * uint64(i%2) // every other one is never taken
			s.add(seen{20, taken, 20, float64(taken)})
		}
		fn.sites = append(fn.sites, s)
	}
	p := planner{catalog: &catalog{sites: fn.sites, samples: fn.samples}}
	p.rank()
	if chosen := p.choose(32); len(chosen) != 20 || slices.ContainsFunc(chosen, func(s *site) bool { return s.taken == 0 }) {
		t.Errorf("got %d sites, want only the 20 that go both ways", len(chosen))
	}
}

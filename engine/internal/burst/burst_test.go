package burst

import (
	"flag"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
)

var windows = flag.Int("windows", 40, "simulated windows for each program")

type behaviours = [modelFunctions]behaviour

const (
	millisecond = float64(time.Millisecond)
	second      = float64(time.Second)
)

// In every program the last function is cold.
var cold = behaviour{1e-5, 0.5}

func steady(float64) behaviours { return behaviours{{0.1, 0.25}, {0.02, 0.9}, cold} }

func tight(float64) behaviours { return behaviours{{1.5, 0.25}, {}, cold} }

// during behaves one way when in is true, and steadily otherwise.
func during(in func(work float64) bool) func(float64) behaviours {
	return func(work float64) behaviours {
		if in(work) {
			return behaviours{{0.04, 0.95}, {0.06, 0.1}, cold}
		}
		return steady(work)
	}
}

// programs make a model, given a number from 0 to 1 that varies it.
var programs = map[string]func(u float64) model{
	"steady":              func(float64) model { return model{behave: steady} },
	"steady, dear":        func(float64) model { return model{behave: steady, price: 0.15} },
	"steady, mostly idle": func(float64) model { return model{behave: steady, busy: 0.1} },
	"tight loop":          func(float64) model { return model{behave: tight, price: 0.001} },
	"tight loop, slowed":  func(float64) model { return model{behave: tight, chained: 1.5} },
	"one change":          func(u float64) model { return model{behave: during(func(w float64) bool { return w > u*10*second })} },
	"a different beginning": func(u float64) model {
		return model{behave: during(func(w float64) bool { return w < u*50*millisecond })}
	},
	"one short phase": func(u float64) model {
		return model{behave: during(func(w float64) bool { return math.Abs(w-(1+8*u)*second) < 60*millisecond })}
	},
	"periodic": func(u float64) model {
		period := (20 + 400*u) * millisecond
		return model{behave: during(func(w float64) bool { return math.Mod(w, period) < period/3 })}
	},
	"rare spikes": func(u float64) model {
		return model{behave: during(func(w float64) bool { return math.Mod(w, (200+300*u)*millisecond) < 8*millisecond })}
	},
	"hot only later": func(u float64) model {
		return model{behave: func(w float64) behaviours {
			if w < (2+7*u)*second {
				return behaviours{{1e-5, 0.9}, {0.05, 0.5}, cold}
			}
			return steady(w)
		}}
	},
}

func watch(t *testing.T, m *model, share float64, seed uint64) branch.Counts {
	t.Helper()
	if m.length == 0 {
		m.length = 10 * time.Second
	}
	if m.price == 0 {
		m.price = 0.05
	}
	if m.busy == 0 {
		m.busy = 1
	}
	counts, err := m.watch(share, seed)
	if err != nil {
		t.Fatal(err)
	}
	return counts
}

func inWilson(truth, share, trials float64) bool {
	return math.Abs(share-truth) <= normal*math.Sqrt(truth*(1-truth)/trials)
}

func TestIntervalsCoverAndTheBudgetHolds(t *testing.T) {
	for name, program := range programs {
		t.Run(name, func(t *testing.T) {
			var sums, shares, ratio, margin, width, cost float64
			random, n := rand.New(rand.NewPCG(1, 2)), float64(*windows)
			for seed := range *windows {
				m := program(random.Float64())
				functions := watch(t, &m, 0.01, uint64(seed)).Files[0].Functions
				if f := functions[2]; f.Evidence != branch.Exact || f.Calls != uint64(m.truth[6]) || f.Decisions[0].Evidence != branch.Exact {
					t.Fatalf("the cold function has %d %s calls of %.0f", f.Calls, f.Evidence, m.truth[6])
				}
				d := functions[0].Decisions[0]
				if d.Evidence != branch.Burst {
					t.Fatalf("the hot function is %s", d.Evidence)
				}
				sum, o, truth := float64(d.Outcomes[0].Count+d.Outcomes[1].Count), d.Observed[0], m.truth[1]/m.truth[0]
				count := func(covered *float64, in bool) {
					if in {
						*covered += 1 / n
					}
				}
				count(&sums, math.Abs(sum-m.truth[0]) <= float64(d.Margin))
				count(&shares, inWilson(truth, float64(d.Outcomes[0].Count)/sum, o.Effective))
				ratio, margin, cost = ratio+sum/m.truth[0]/n, margin+float64(d.Margin)/sum/n, cost+m.lost/m.cpu/n
				width += normal * math.Sqrt(truth*(1-truth)/o.Effective) / n
			}
			t.Logf("%s: covered: sums %.3f, shares %.3f; sum %.3f of the truth ± %.3f; share ± %.3f; cost %.4f", name, sums, shares, ratio, margin, width, cost)
			if least := 0.95 - 2*math.Sqrt(0.95*0.05/n); min(sums, shares) < least {
				t.Errorf("95%% intervals covered less than %.2f of the time", least)
			}
			if math.Abs(ratio-1) > 0.08 || cost > 0.01 {
				t.Errorf("sums are %.3f of the truth on average, at a cost of %.4f", ratio, cost)
			}
			if name == "steady" && width > 0.05 {
				t.Errorf("a steady share is known only to %.3f", width)
			}
		})
	}
}

func TestLinesAndCallsAreScaledLikeOutcomes(t *testing.T) {
	m := model{behave: steady}
	file := watch(t, &m, 0.01, 1).Files[0]
	f := file.Functions[0]
	d := f.Decisions[0]
	if file.Lines[0].Count != d.Outcomes[0].Count || f.Evidence != branch.Burst || math.Abs(float64(f.Calls)-m.truth[0]) > float64(f.Margin) {
		t.Errorf("line %d, outcome %d; %s calls %d ± %d of %.0f", file.Lines[0].Count, d.Outcomes[0].Count, f.Evidence, f.Calls, f.Margin, m.truth[0])
	}
	if raw := total(d.Observed[0].Counts); raw > m.values[0] || raw < 0.99*m.values[0] {
		t.Errorf("%.0f observations of %.0f", raw, m.values[0])
	}
}

func TestAWindowWithoutABurstClaimsLittle(t *testing.T) {
	m := model{behave: during(func(w float64) bool { return w > 100*millisecond }), length: 500 * time.Millisecond}
	counts := watch(t, &m, 0.0001, 1)
	d := counts.Files[0].Functions[0].Decisions[0]
	if sum := d.Outcomes[0].Count + d.Outcomes[1].Count; d.Margin < sum || d.Observed[0].Effective > 2 || !strings.Contains(counts.Notes[0].String(), "in 0 bursts") {
		t.Errorf("%d ± %d, worth %.1f trials; notes: %q", sum, d.Margin, d.Observed[0].Effective, counts.Notes)
	}
}

func TestAnOverrideIsCountedAndNotScaled(t *testing.T) {
	m := model{behave: steady, overridden: func(time.Duration) bool { return true }}
	if f := watch(t, &m, 0.01, 1).Files[0].Functions[0]; f.Evidence != branch.Exact || f.Calls != uint64(m.truth[0]) {
		t.Errorf("overridden throughout: %d %s calls of %.0f", f.Calls, f.Evidence, m.truth[0])
	}
	// The program behaves differently for just that time, which must not pass for the rest.
	m = model{overridden: func(at time.Duration) bool { return at > 2*time.Second && at < 5*time.Second }}
	m.behave = during(func(float64) bool { return m.wall > 2.1*second && m.wall < 4.9*second })
	d := watch(t, &m, 0.01, 1).Files[0].Functions[0].Decisions[0]
	if got := float64(d.Outcomes[0].Count); math.Abs(got/m.truth[1]-1) > 0.03 {
		t.Errorf("overridden for a while: %.0f of %.0f", got, m.truth[1])
	}
}

func TestSwitchesThatFailWidenTheInterval(t *testing.T) {
	m := model{behave: during(func(w float64) bool { return w > 4*second })}
	m.refuses = func(at time.Duration) bool { return at > 3*time.Second && !m.on[0] }
	counts := watch(t, &m, 0.01, 1)
	d := counts.Files[0].Functions[0].Decisions[0]
	if sum := float64(d.Outcomes[0].Count + d.Outcomes[1].Count); math.Abs(sum-m.truth[0]) > float64(d.Margin) || !strings.Contains(counts.Notes.String(), "a debugger has it") {
		t.Errorf("%.0f ± %d of %.0f; notes: %q", sum, d.Margin, m.truth[0], counts.Notes)
	}
}

func TestCallsInFlightAreNotScaledIntoExecutions(t *testing.T) {
	m := model{behave: func(float64) behaviours { return behaviours{{0.1, 0}, {}, cold} }, derived: true}
	file := watch(t, &m, 0.01, 1).Files[0]
	d := file.Functions[0].Decisions[0]
	if d.Observed[0].Counts[0] == 0 {
		t.Fatal("no call was in flight")
	}
	if d.Evidence != branch.Burst || d.Outcomes[0].Count > file.Bound || file.Lines[0].Count > file.Bound {
		t.Errorf("an outcome that never ran has %s %d, and its line %d, with a bound of %d", d.Evidence, d.Outcomes[0].Count, file.Lines[0].Count, file.Bound)
	}
}

// A service that wakes for a piece of work begins each one alike. A burst that falls
// due in one piece must not slip into the idle time after it, and so to the next one's start.
func TestBurstsDoNotFavourTheWorkAfterAnIdleTime(t *testing.T) {
	const spell, start = 120 * millisecond, 12 * millisecond
	for _, cores := range []float64{1, 2, 4} {
		var share, truth, cost float64
		for seed := range *windows {
			m := model{busy: cores, spell: spell, length: 40 * time.Second, behave: during(func(w float64) bool { return math.Mod(w, spell) < start })}
			o := watch(t, &m, 0.01, uint64(seed)).Files[0].Functions[1].Decisions[0].Outcomes
			share += float64(o[0].Count) / float64(o[0].Count+o[1].Count) / float64(*windows)
			truth += m.truth[4] / m.truth[3] / float64(*windows)
			cost += m.lost / m.cpu / float64(*windows)
		}
		if math.Abs(share-truth) > 0.05 || cost > 0.01 {
			t.Errorf("on %v cores a share of %.3f is given as %.3f, at a cost of %.4f", cores, truth, share, cost)
		}
	}
}

// On a full machine branchd gets a CPU soonest when the target goes idle. So a burst often begins
// just there, and sees the start of the next piece of work, which here runs no counted code.
func TestSumsOnAFullMachineAreNotTooLow(t *testing.T) {
	const spell, lull = 120 * millisecond, 16 * millisecond
	var ratio float64
	for seed := range *windows {
		m := model{busy: 2, crowded: true, spell: spell, length: 40 * time.Second, behave: func(w float64) behaviours {
			if math.Mod(w, spell) < lull {
				return behaviours{}
			}
			return behaviours{{0.05, 0.5}, {}, cold}
		}}
		ratio += float64(watch(t, &m, 0.02, uint64(seed)).Files[0].Functions[0].Calls) / m.truth[0] / float64(*windows)
	}
	if t.Logf("sums are %.3f of the truth", ratio); math.Abs(ratio-1) > 0.06 {
		t.Fail()
	}
}

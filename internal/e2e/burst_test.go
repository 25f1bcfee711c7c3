package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
)

var (
	burstWindows = flag.Int("burst-windows", 0, "windows for each program in TestBurstIntervalsCover")
	burstFlags   = flag.String("burst-flags", "", "flags of `branchd go` for the program that bursts are tested on")
)

var phasesBuild struct {
	sync.Once
	path string
}

// A spinner is testdata/programs/phases.
type spinner struct {
	*service
	process *process.Process
}

func newSpinner(t *testing.T) spinner {
	phasesBuild.Do(func() {
		dir := newModule(t, map[string]string{"main.go": readFile(t, "testdata/programs/phases/main.go")})
		path := filepath.Join(sharedDir, "phases")
		succeed(t, command(dir, branchd, append(append([]string{"go"}, strings.Fields(*burstFlags)...), "build", "-o", path, ".")...))
		phasesBuild.path = path
	})
	return watchService(t, startService(t, exec.Command(phasesBuild.path)))
}

func watchService(t *testing.T, s *service) spinner {
	p, err := process.Open(s.cmd.Process.Pid)
	check(t, err)
	t.Cleanup(p.Close)
	return spinner{s, p}
}

func (s spinner) open() *engine.Counters {
	counters, err := record.OpenCounters(s.process)
	check(s.t, err)
	s.t.Cleanup(counters.Close)
	return counters[0]
}

// generous is a share that gives some bursts in a short test.
const generous = 0.1

func (s spinner) burst(share float64) *engine.Lease {
	lease, err := s.open().LeaseInBursts(share)
	check(s.t, err)
	return lease
}

// work waits until the process has used that much more CPU time, however loaded the machine is.
func (s spinner) work(d time.Duration) {
	start, err := s.process.CPUTime()
	check(s.t, err)
	eventually(s.t, "the work", func() bool {
		now, err := s.process.CPUTime()
		check(s.t, err)
		return now-start >= d
	})
}

// awaitHotOff returns once some sites are off and some on.
func (s spinner) awaitHotOff() {
	counters := s.open()
	eventually(s.t, "hot functions to go off", func() bool {
		status, err := counters.Status()
		check(s.t, err)
		return status.Mixed
	})
}

// A truth is what the program counted for itself.
type truth struct{ trues, falses, rounds uint64 }

func (s spinner) stop() (t truth) {
	fmt.Fprintln(s.input, "stop")
	s.output.Scan()
	_, err := fmt.Sscan(s.output.Text(), &t.trues, &t.falses, &t.rounds)
	check(s.t, err)
	return t
}

func (a truth) plus(b truth) truth {
	return truth{a.trues + b.trues, a.falses + b.falses, a.rounds + b.rounds}
}

func (s spinner) spin(d time.Duration) truth {
	s.do("spin 0")
	s.work(d)
	return s.stop()
}

func endLease(t *testing.T, lease *engine.Lease) branch.Counts {
	lease.End()
	counts, err := lease.Counts()
	check(t, err)
	return counts
}

func functionIn(t *testing.T, counts branch.Counts, name string) branch.Function {
	t.Helper()
	for _, file := range counts.Files {
		for _, f := range file.Functions {
			if strings.TrimPrefix(f.Name, "main.") == name {
				return f
			}
		}
	}
	t.Fatalf("no function is called %s; notes: %q", name, counts.Notes)
	panic("unreachable")
}

func wantCounted(t *testing.T, counts branch.Counts, function string, trues, falses uint64) {
	t.Helper()
	d := functionIn(t, counts, function).Decisions[0]
	if d.Evidence != branch.Exact && (*burstFlags == "" || d.Evidence != branch.Derived) || d.Outcomes[0].Count != trues || d.Outcomes[1].Count != falses {
		t.Errorf("%s: got %s %d %d, want exact %d %d; notes: %q", function, d.Evidence, d.Outcomes[0].Count, d.Outcomes[1].Count, trues, falses, counts.Notes)
	}
}

// errorsOf gives how far marked's sum and share are off, each in halves of its own 95% interval.
func errorsOf(t *testing.T, counts branch.Counts, want truth) (sumError, shareError float64) {
	t.Helper()
	d := functionIn(t, counts, "marked").Decisions[0]
	if d.Evidence != branch.Burst || len(d.Observed) != 1 {
		t.Fatalf("marked is %s, with observations %v; notes: %q", d.Evidence, d.Observed, counts.Notes)
	}
	sum, trueSum := float64(d.Outcomes[0].Count+d.Outcomes[1].Count), float64(want.trues+want.falses)
	share, trueShare := float64(d.Outcomes[0].Count)/sum, float64(want.trues)/trueSum
	width := 1.96 * math.Sqrt(trueShare*(1-trueShare)/d.Observed[0].Effective)
	t.Logf("sum %.3f of the truth ± %.3f, share %.3f for %.3f ± %.3f; %s", sum/trueSum, float64(d.Margin)/trueSum, share, trueShare, width, counts.Notes)
	return math.Abs(sum-trueSum) / float64(d.Margin), math.Abs(share-trueShare) / width
}

// wantBurst allows twice the interval, so that chance does not fail it.
func wantBurst(t *testing.T, counts branch.Counts, want truth) {
	t.Helper()
	wantCounted(t, counts, "rare", (want.rounds+3)/4, want.rounds-(want.rounds+3)/4)
	if sumError, shareError := errorsOf(t, counts, want); sumError > 2 || shareError > 2 {
		t.Errorf("the sum is off by %.1f margins, and the share by %.1f", sumError, shareError)
	}
}

func TestBurstsSwitchALongLoopAndInlinedCopies(t *testing.T) {
	s := newSpinner(t)
	lease := s.burst(generous)
	s.do("spin 900")
	s.awaitHotOff()
	s.work(700 * time.Millisecond)
	want := s.stop()
	counts := endLease(t, lease)
	wantBurst(t, counts, want)
	wantText(t, s.counters("status"), "are off")

	// Had either copy stayed on, it would have counted a third of this, or more.
	marked := functionIn(t, counts, "marked")
	if raw := marked.Decisions[0].Observed[0].Counts; raw[0]+raw[1] > (want.trues+want.falses)/2 {
		t.Errorf("%v of %d executions were counted", raw, want.trues+want.falses)
	}
	if loop := functionIn(t, counts, "spin"); loop.Evidence != branch.Burst || marked.Evidence != branch.Burst || marked.Margin == 0 {
		t.Errorf("spin's calls are %s, and marked's %s ± %d", loop.Evidence, marked.Evidence, marked.Margin)
	}
}

// It takes two minutes with -burst-windows 20. Package burst has its quick twin, in simulated time.
func TestBurstIntervalsCover(t *testing.T) {
	s, random := newSpinner(t), rand.New(rand.NewPCG(1, 2))
	// Without the flag, a short window of each at a larger share keeps the test itself working.
	n, share, length, allowed := *burstWindows, 0.02, 2*time.Second, 1.0
	if n == 0 {
		n, share, length, allowed = 1, generous, 300*time.Millisecond, 2
	}
	for name, period := range map[string]func() int{
		"steady":       func() int { return 0 },
		"short phases": func() int { return 100 + random.IntN(2000) },
		"long phases":  func() int { return 10_000 + random.IntN(30_000) },
	} {
		sums, shares := 0, 0
		for range n {
			lease := s.burst(share)
			s.do(fmt.Sprint("spin ", period()))
			s.awaitHotOff()
			s.work(length)
			want := s.stop()
			sumError, shareError := errorsOf(t, endLease(t, lease), want)
			if sumError <= allowed {
				sums++
			}
			if shareError <= allowed {
				shares++
			}
		}
		t.Logf("%s: %d sums and %d shares of %d were covered", name, sums, shares, n)
		if least := 0.95*float64(n) - 2*math.Sqrt(0.95*0.05*float64(n)); float64(min(sums, shares)) < least {
			t.Errorf("%s: fewer than %.0f were covered", name, least)
		}
	}
}

func TestAFullLeaseOrAPinOverridesBursts(t *testing.T) {
	s := newSpinner(t)
	bursts := s.burst(generous)
	// Each spin begins again at round 0, so rare's truth is summed apart.
	var all truth
	var quarters uint64
	spin := func(d time.Duration) truth {
		part := s.spin(d)
		all, quarters = all.plus(part), quarters+(part.rounds+3)/4
		return part
	}
	darken := func() {
		s.do("spin 0")
		s.awaitHotOff()
		s.work(100 * time.Millisecond)
		part := s.stop()
		all, quarters = all.plus(part), quarters+(part.rounds+3)/4
	}
	darken()
	full, err := s.open().Lease()
	check(t, err)
	want := spin(150 * time.Millisecond)
	wantCounted(t, endLease(t, full), "marked", want.trues, want.falses)
	darken()

	wantText(t, s.counters("on"), "are on, pinned and leased")
	spin(100 * time.Millisecond)
	wantText(t, s.counters("status"), "are on, pinned and leased")
	wantText(t, s.counters("off"), "on, leased")
	darken()

	// This one outlasts the bursts.
	full, err = s.open().Lease()
	check(t, err)
	want = spin(50 * time.Millisecond)
	counts := endLease(t, bursts)
	wantCounted(t, counts, "rare", quarters, all.rounds-quarters)
	if sumError, shareError := errorsOf(t, counts, all); sumError > 2 || shareError > 2 {
		t.Errorf("the sum is off by %.1f margins, and the share by %.1f", sumError, shareError)
	}
	want = want.plus(spin(50 * time.Millisecond))
	wantCounted(t, endLease(t, full), "marked", want.trues, want.falses)
	wantText(t, s.counters("status"), "are off")
}

func TestShortLeasesAmongBurstsAreExact(t *testing.T) {
	s := newSpinner(t)
	bursts, counters := s.burst(0.3), s.open()
	s.do("spin 0")
	s.awaitHotOff()
	for i := range 60 {
		full, err := counters.Lease()
		check(t, err)
		time.Sleep(time.Duration(i%4) * time.Millisecond)
		if counts := endLease(t, full); functionIn(t, counts, "marked").Evidence == branch.Partial {
			t.Fatalf("lease %d is partial: %q", i, counts.Notes)
		}
		time.Sleep(time.Duration(i%7) * time.Millisecond)
	}
	want := s.stop()
	wantBurst(t, endLease(t, bursts), want)
}

func TestBurstsUnderAPinAreExact(t *testing.T) {
	s := newSpinner(t)
	s.counters("on")
	lease := s.burst(0.01)
	want := s.spin(150 * time.Millisecond)
	wantCounted(t, endLease(t, lease), "marked", want.trues, want.falses)
	wantText(t, s.counters("status"), "are on, pinned")
}

func TestTwoHoldersBurstAtOnce(t *testing.T) {
	s := newSpinner(t)
	first, second := s.burst(generous), s.burst(generous/2)
	s.do("spin 600")
	s.awaitHotOff()
	s.work(600 * time.Millisecond)
	want := s.stop()
	wantBurst(t, endLease(t, first), want)
	wantText(t, s.counters("status"), "on, leased")

	// This one can afford to keep on what the second has found hot.
	third := s.burst(1)
	s.do("dawdle 0")
	s.work(200 * time.Millisecond)
	short := s.stop()
	wantCounted(t, endLease(t, third), "marked", short.trues, short.falses)
	counts := endLease(t, second)
	wantCounted(t, counts, "rare", (want.rounds+3)/4+(short.rounds+3)/4, want.rounds-(want.rounds+3)/4+short.rounds-(short.rounds+3)/4)
	if sumError, shareError := errorsOf(t, counts, want.plus(short)); sumError > 2 || shareError > 2 {
		t.Errorf("the sum is off by %.1f margins, and the share by %.1f", sumError, shareError)
	}
	wantText(t, s.counters("status"), "are off")
}

func TestBurstsWithASiteSwitchedOffBehindTheirBackAreNotExact(t *testing.T) {
	s := newSpinner(t)
	lease := s.burst(generous)
	want := s.spin(100 * time.Millisecond)
	memory, err := os.OpenFile("/proc/"+s.pid+"/mem", os.O_RDWR, 0)
	check(t, err)
	defer memory.Close()
	// The program waits for input, so no thread is at a site. The last of them is in main.
	var start, end int64
	_, err = fmt.Sscanf(readFile(t, "/proc/"+s.pid+"/maps"), "%x-%x", &start, &end)
	check(t, err)
	code := make([]byte, end-start)
	_, err = memory.ReadAt(code, start)
	check(t, err)
	site := start + int64(bytes.LastIndex(code, []byte{0x65, 0x48, 0xff, 0x05})) // INCQ %gs:d32(%rip)
	off := []byte{0x0f, 0x1f, 0x05}                                              // NOPL
	if site%4096 == 4094 {
		off = []byte{0x48, 0xf7, 0xc0} // TESTQ
	}
	_, err = memory.WriteAt(off, site+1)
	check(t, err)
	wantPartial(t, endLease(t, lease), want)
}

func wantPartial(t *testing.T, counts branch.Counts, want truth) {
	t.Helper()
	marked, rare := functionIn(t, counts, "marked"), functionIn(t, counts, "rare")
	if marked.Evidence != branch.Partial || rare.Evidence != branch.Partial || marked.Calls > want.trues+want.falses {
		t.Errorf("marked has %s %d calls of %d, and rare's are %s", marked.Evidence, marked.Calls, want.trues+want.falses, rare.Evidence)
	}
	wantText(t, counts.Notes.String(), "switched or changed mid-window")
}

func TestBurstsOutliveAKilledTarget(t *testing.T) {
	s := newSpinner(t)
	lease := s.burst(generous)
	s.do("spin 0")
	s.awaitHotOff()
	s.work(200 * time.Millisecond)
	want := s.stop()
	check(t, s.cmd.Process.Kill())
	<-s.process.Exited()
	wantBurst(t, endLease(t, lease), want)
}

package sampler

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/testenv"
)

func TestSampleCostsTheGapThatItFallsIn(t *testing.T) {
	tr := &trial{costs: map[Trigger][]time.Duration{}}
	for i, length := range []uint64{6000, 8000, 10_000, 6000, 8000, 10_000, 4_000_000} { // in the last, it lost the CPU
		at := uint64(i+1) * 1e7
		tr.gaps = []gap{{at - 900_000, at - 800_000}, {at, at + length}} // the first has another cause
		tr.Sample(Sample{Time: at + 3000})
		tr.Sample(Sample{Time: at + 5e6}) // taken while nobody watched
	}
	if got, err := tr.price(); err != nil || got.of(taken{ofTime: 3, ofBranches: 1}) != 32*time.Microsecond {
		t.Errorf("got %+v, %v; want 8µs each", got, err)
	}
}

// settle charges a meter, and waits for its trial.
func settle(c *Sampler, m *Meter) time.Duration {
	before := m.Total()
	for c.Charge(m); m.Total() == before; {
		time.Sleep(10 * time.Millisecond)
	}
	return m.Total() - before
}

func TestEverySampleIsChargedOnceAtTheMeasuredPrice(t *testing.T) {
	mockHardware(t, func(_ unix.PerfEventAttr, cpu int) (int, error) { return cpu, nil })
	got, meter := new(counter), new(Meter)
	c := followSelf(t, 500, got)
	for range 2 { // the second time, the price is known
		burn(100 * time.Millisecond)
		c.Cut()
		seen := taken{got.samples, uint64(len(got.others))}
		settle(c, meter)
		each := meter.accountOf(setup{c.clock, true}).price
		if each.ofTime <= 0 || each.ofTime == unmeasured {
			t.Fatalf("the trial gave %+v", each)
		}
		if total := meter.Total(); seen.ofBranches == 0 || total < each.of(seen) || total != each.of(c.charged) {
			t.Errorf("%+v samples were seen and %+v charged, for %v at %+v", seen, c.charged, total, each)
		}
		c.Resume()
	}
}

// bpfRingBytes adds up this process's eBPF rings, each of which has several descriptors.
func bpfRingBytes(t *testing.T) (total int) {
	infos, err := filepath.Glob("/proc/self/fdinfo/*")
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	isRing := regexp.MustCompile(`(?s)map_type:\t27\n.*max_entries:\t(\d+).*map_id:\t(\d+)`)
	for _, path := range infos {
		info, _ := os.ReadFile(path) // that of the listing has gone
		if found := isRing.FindStringSubmatch(string(info)); found != nil && !seen[found[2]] {
			size, _ := strconv.Atoi(found[1])
			seen[found[2]], total = true, total+size
		}
	}
	return total
}

func TestTargetsShareTheirRings(t *testing.T) {
	testenv.NeedRoot(t)
	mockHardware(t, func(_ unix.PerfEventAttr, cpu int) (int, error) { return cpu, nil })
	busy := new(counter)
	self := followSelf(t, 200, busy)
	if self.inbox == nil {
		t.Skip("needs eBPF")
	}
	one := bpfRingBytes(t)
	var others []*Sampler
	for range 3 {
		cmd := exec.Command("sleep", "600")
		testenv.Start(t, cmd)
		p, err := process.Open(cmd.Process.Pid)
		if err != nil {
			t.Fatal(err)
		}
		defer p.Close()
		c, err := Attach([]*process.Process{p}, Options{Frequency: 200, Continuous: true}, new(counter))
		if err != nil {
			t.Fatal(err)
		}
		others = append(others, c)
	}
	if all := bpfRingBytes(t); one == 0 || all != one {
		t.Errorf("one target has %d bytes of rings, and four have %d", one, all)
	}
	window(self, busy)
	burn(300 * time.Millisecond)
	for _, c := range others { // they read the ring first, and leave
		c.Cut()
		c.Close()
	}
	_, sampled := window(self, busy)
	wantAbout(t, sampled, 300*time.Millisecond)
	if self.Close(); bpfRingBytes(t) != 0 {
		t.Error("a ring outlives its last target")
	}
}

func TestContinuousRingsOfChangesStaySmall(t *testing.T) {
	for cpus, want := range map[int]int{2: changePages, 16: 16, 64: 4, 256: 4} {
		s := &Sampler{Options: Options{Continuous: true}, cpus: cpuSet{list: make([]int, cpus)}}
		if got := s.changeRingPages(); got != want {
			t.Errorf("each of %d CPUs gets %d pages, want %d", cpus, got, want)
		}
	}
}

package sampler

import (
	"encoding/binary"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// These kernels refuse what Linux does in arch/x86/events: amd/brs.c, amd/lbr.c and core.c.
type kernel func(unix.PerfEventAttr) error

func wantsRecords(a unix.PerfEventAttr) bool { return a.Sample_type&unix.PERF_SAMPLE_BRANCH_STACK != 0 }

func withoutPMU(unix.PerfEventAttr) error { return unix.ENOENT }

func withoutRecords(a unix.PerfEventAttr) error {
	if wantsRecords(a) {
		return unix.EOPNOTSUPP
	}
	return nil
}

// anyKernel has the rules for an ordinary user, and for an event that gets an eBPF program.
func anyKernel(a unix.PerfEventAttr) error {
	switch {
	case a.Bits&unix.PerfBitExcludeKernel == 0, a.Branch_sample_type&(unix.PERF_SAMPLE_BRANCH_KERNEL|unix.PERF_SAMPLE_BRANCH_HV) != 0:
		return unix.EACCES
	case a.Bits&(unix.PerfBitPreciseIPBit1|unix.PerfBitPreciseIPBit2) != 0:
		return unix.EPROTO
	case wantsRecords(a) && a.Branch_sample_type&^unix.PERF_SAMPLE_BRANCH_PLM_ALL == 0:
		return unix.EINVAL
	}
	return nil
}

func withBRS(a unix.PerfEventAttr) error {
	isBRS := a.Type == unix.PERF_TYPE_RAW && a.Config == 0xc4 && a.Bits&unix.PerfBitFreq == 0 && a.Sample > 16
	if wantsRecords(a) && (!isBRS || a.Branch_sample_type&^unix.PERF_SAMPLE_BRANCH_PLM_ALL != unix.PERF_SAMPLE_BRANCH_ANY) {
		return unix.EINVAL
	}
	return anyKernel(a)
}

func withLbrExtV2(a unix.PerfEventAttr) error {
	const refused = unix.PERF_SAMPLE_BRANCH_CALL_STACK | unix.PERF_SAMPLE_BRANCH_NO_FLAGS | unix.PERF_SAMPLE_BRANCH_NO_CYCLES
	switch {
	case wantsRecords(a) && a.Sample == 0:
		return unix.EINVAL
	case a.Branch_sample_type&refused != 0:
		return unix.EOPNOTSUPP
	}
	return anyKernel(a)
}

func words(values ...uint64) (body []byte) {
	for _, value := range values {
		body = binary.NativeEndian.AppendUint64(body, value)
	}
	return body
}

func TestChoiceOfEvent(t *testing.T) {
	const intel, amd = "GenuineIntel", "AuthenticAMD"
	const skylake = 0x55
	always := func(unix.PerfEventAttr) bool { return true }
	for _, c := range []struct {
		name, vendor string
		kernel       kernel
		records      func(unix.PerfEventAttr) bool
		event        string
		config       uint64
		doctor       string
	}{
		{"Skylake", intel, anyKernel, always, "Intel LBR", 0x20c4, "Intel LBR gives"},
		{"a core that is deaf to the raw event", intel, anyKernel, func(a unix.PerfEventAttr) bool { return a.Type != unix.PERF_TYPE_RAW }, "Intel LBR", unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "Intel LBR gives"},
		{"Zen 3", amd, withBRS, always, "AMD BRS", 0xc4, "AMD BRS gives branch bias for any native code, but no mispredictions"},
		{"Zen 4", amd, withLbrExtV2, always, "AMD LbrExtV2", 0xc4, "AMD LbrExtV2 gives"},
		{"Zen 2", amd, withoutRecords, nil, "branch-misses", unix.PERF_COUNT_HW_BRANCH_MISSES, "offers no branch records); samples of branch-misses"},
		{"a VM with counters", intel, withoutRecords, nil, "branch-misses", unix.PERF_COUNT_HW_BRANCH_MISSES, "offers no branch records"},
		{"a VM that records nothing", intel, anyKernel, func(unix.PerfEventAttr) bool { return false }, "branch-misses", unix.PERF_COUNT_HW_BRANCH_MISSES, "gives none"},
		{"another maker", "", anyKernel, nil, "branch-misses", unix.PERF_COUNT_HW_BRANCH_MISSES, "Intel and AMD processors only"},
		{"a VM without counters", amd, withoutPMU, nil, "", 0, "no hardware counters"},
		{"a policy", intel, func(unix.PerfEventAttr) error { return unix.EACCES }, nil, "", 0, "not permitted"},
	} {
		machine := pmu{processor: processor{c.vendor, 6, skylake, []core{{}}}, open: c.kernel, sample: func(a unix.PerfEventAttr, _ core) ([]byte, error) {
			if c.records(a) {
				return words(1, 2, 3, 4, 1, 0x401000, 0x401020, 0), c.kernel(a)
			}
			return words(1, 2, 3, 4, 0), c.kernel(a)
		}}
		for _, interval := range []time.Duration{time.Second, time.Second / maxFrequency} {
			got, _ := chooseBranchEvent(machine, clock{interval: interval})
			if got == nil {
				got = &branchEvent{codes: []code{{}}}
			} else if err := c.kernel(got.attr(got.codes[0])); err != nil || got.period < 20_000 {
				t.Errorf("%s: its event has a period of %d, and gives %v", c.name, got.period, err)
			}
			if got.name != c.event || got.codes[0].config != c.config {
				t.Errorf("%s: got %+v, want %s with event %#x", c.name, got, c.event, c.config)
			}
		}
		check := probeRecords(machine, clock{})
		if !strings.Contains(check.Detail, c.doctor) || check.OK != (check.Remedy == "") || check.OK != strings.HasPrefix(c.doctor, c.event+" gives") {
			t.Errorf("%s: doctor says %+v, want %q", c.name, check, c.doctor)
		}
	}
}

func TestSampleWithRecords(t *testing.T) {
	const mispredicted, predicted, wrongPath, rightPath = 1, 2, 1 << 24, 3 << 24
	body := words(0x401000, 7|8<<32, 99, 5, 3, 1, 2, mispredicted|rightPath, 3, 4, wrongPath, 5, 6, predicted|0xffff<<4)
	sample := branchEvent{trigger: ByBranches, branchTypes: userBranches}.decode(body)
	want := []BranchRecord{{From: 1, To: 2, Mispredicted: true}, {From: 5, To: 6, Predicted: true}}
	if !slices.Equal(sample.Branches, want) || sample.IP != 0x401000 || sample.PID != 7 || sample.Thread != 8 || sample.Time != 99 || sample.ID != 5 {
		t.Errorf("got %+v", sample)
	}
}

// standIn is an event that any machine has: it samples each 250 µs in user code.
var standIn = branchEvent{"a stand-in", ByMisses, []code{{unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK}}, 250_000, 0}

func TestFirstSample(t *testing.T) {
	body, err := firstSample(standIn.attr(standIn.codes[0]), core{})
	if sample := standIn.decode(body); err != nil || sample.PID != os.Getpid() || runtime.FuncForPC(uintptr(sample.IP)) == nil {
		t.Errorf("got %+v, %v", sample, err)
	}
}

func sampleSelf(t *testing.T, r *branchEvent) (*counter, *Sampler) {
	t.Helper()
	self, err := process.Open(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	defer self.Close()
	got := new(counter)
	s, err := newSampler(Options{Frequency: 1000}, got)
	if err != nil {
		t.Fatal(err)
	}
	s.branches.event = r
	if err := s.attachTo(self); err != nil {
		t.Fatal(err)
	}
	clear(s.threads.seen) // as if every thread had been born mid-round
	s.openRound(s.roots)
	s.startPolling()
	burn(300 * time.Millisecond)
	result := finish(s)
	wantAbout(t, time.Duration(got.samples)*result.Period, 300*time.Millisecond)
	if result.Branches.Source != r.name || !strings.Contains(result.Event, " + "+r.name+" (") {
		t.Errorf("the source is %q and the event %q, with notes %q", result.Branches.Source, result.Event, result.Notes)
	}
	return got, s
}

func TestSecondEventLeavesTimeRight(t *testing.T) {
	got, s := sampleSelf(t, &standIn)
	inSpin := 0
	for _, sample := range got.others {
		if strings.HasSuffix(runtime.FuncForPC(uintptr(sample.Stack[0])).Name(), ".spin") && sample.Trigger == ByMisses {
			inSpin++
		}
	}
	wantAbout(t, time.Duration((uint64(inSpin)+s.summed.lostBranches)*standIn.period), 300*time.Millisecond)
}

func TestSecondEventOfALaunchedCommand(t *testing.T) {
	got := new(counter)
	s, err := newSampler(Options{Frequency: 1000}, got)
	if err != nil {
		t.Fatal(err)
	}
	s.branches.event = &standIn
	cmd := exec.Command("sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done")
	if err := s.launch(func() { err = cmd.Start() }); err != nil {
		t.Fatal(err)
	}
	if err != nil || cmd.Wait() != nil {
		t.Fatal("the command failed: ", err)
	}
	result := finish(s)
	if len(got.others) < int(got.samples) || got.samples == 0 || got.others[0].PID != cmd.Process.Pid || result.Branches.Source != standIn.name {
		t.Errorf("%d samples of time and %d of %q", got.samples, len(got.others), result.Branches.Source)
	}
}

func TestLiveBranchRecords(t *testing.T) {
	r, err := chooseBranchEvent(thisPMU(), clock{interval: time.Millisecond})
	if r == nil {
		t.Skip("needs a PMU: ", err)
	}
	got, _ := sampleSelf(t, r)
	if err != nil {
		t.Skip("needs hardware that records branches: ", err)
	}
	var all, loops int
	for _, sample := range got.others {
		for _, record := range sample.Branches {
			if all++; record.To < record.From && strings.HasSuffix(runtime.FuncForPC(uintptr(record.From)).Name(), ".spin") {
				loops++
			}
		}
	}
	if loops < 1000 || loops < all/2 {
		t.Errorf("%d of %d records are of the loop", loops, all)
	}
}

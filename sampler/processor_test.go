package sampler

import (
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestTakenBranchesByModel(t *testing.T) {
	const raw, atom, lowPower = unix.PERF_TYPE_RAW, 10, 11
	const all = unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS
	plain, hybrid := []core{{}}, []core{{name: "cpu_core", kind: raw}, {name: "cpu_atom", kind: atom}}
	for _, c := range []struct {
		name, family, model string
		cores               []core
		want                []code
	}{
		{"Westmere", "6", "44", plain, []code{{0, all}}},
		{"Granite Rapids", "6", "173", plain, []code{{raw, 0x20c4}}},
		{"Goldmont", "6", "92", plain, []code{{raw, 0x80c4}}},
		{"Sierra Forest", "6", "175", plain, []code{{raw, 0xc0c4}}},
		{"Alder Lake with big cores only", "6", "151", plain, []code{{raw, 0x20c4}}},
		{"Raptor Lake", "6", "183", hybrid, []code{{raw, 0x20c4}, {atom, 0xc0c4}}},
		{"Arrow Lake H", "6", "197", append(hybrid, core{name: "cpu_lowpower", kind: lowPower}), []code{{raw, 0x20c4}, {atom, 0xc0c4}, {lowPower, 0xc0c4}}},
		{"Panther Lake", "6", "204", hybrid, []code{{raw, 0xfbc4}, {atom, 0xfbc4}}},
		{"Clearwater Forest", "6", "221", plain, []code{{raw, 0xfbc4}}},
		{"Nova Lake", "18", "1", hybrid, []code{{0, raw<<32 | all}, {0, atom<<32 | all}}},
		{"a later family that reuses a model's number", "19", "85", plain, []code{{0, all}}},
	} {
		machine := pmu{open: anyKernel, sample: func(a unix.PerfEventAttr, on core) ([]byte, error) {
			if on.name != "" && a.Type != on.kind && uint32(a.Config>>32) != on.kind {
				return nil, nil
			}
			return words(1, 2, 3, 4, 1, 0x401000, 0x401020, 0), nil
		}}
		machine.processor = parseCPUInfo("processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: " + c.family + "\nmodel\t\t: " + c.model + "\nmodel name\t: 7\n")
		machine.cores = c.cores
		if got, err := chooseBranchEvent(machine, clock{}); err != nil || !slices.Equal(got.codes, c.want) {
			t.Errorf("%s: got %+v, %v; want %#x", c.name, got, err, c.want)
		}
	}
}

// mockHybrid has a big CPU 0 and a small CPU 1, and the rules of x86_pmu_event_init.
func mockHybrid(t *testing.T, smallCounts bool) {
	needCPUs(t)
	write := mockFolder(t, &pmuFolder)
	for name, text := range map[string]string{"cpu_core/type": "4", "cpu_core/cpus": "0", "cpu_atom/type": "10", "cpu_atom/cpus": "1"} {
		write(name, text)
	}
	mockHardware(t, func(attr unix.PerfEventAttr, cpu int) (int, error) {
		own := 0
		if attr.Config>>32 == 10 {
			own = 1
		}
		if cpu != anyCPU && cpu != own || own == 1 && !smallCounts {
			return 0, unix.ENOENT
		}
		return own, nil
	})
}

func TestHybridProcessorSamplesBranchesOnBothKinds(t *testing.T) {
	mockHybrid(t, true)
	for cpu, name := range []string{"0", "1"} {
		got, result, used := launchOn(t, name, func() {}, false)
		wantAbout(t, time.Duration(len(got.others))*time.Duration(standIn.period), used)
		if !strings.HasPrefix(result.Event, "cpu-clock") || result.Branches.Source != "branch-misses" || missedTime(t, result, " missed ") > 0 {
			t.Errorf("a command on CPU %d has the event %q, and the notes %q", cpu, result.Event, result.Notes)
		}

		s, got := attachToSelf(t, Options{Frequency: 1000})
		s.startPolling()
		burnOn(t, cpu, 200*time.Millisecond)
		finish(s)
		wantAbout(t, time.Duration((uint64(len(got.others))+s.summed.lostBranches)*standIn.period), 200*time.Millisecond)
	}
}

func TestCoreWithoutTheEventCostsOnlyItsOwnBranches(t *testing.T) {
	mockHybrid(t, false)
	got, _, used := launchOn(t, "0", func() {}, false)
	wantAbout(t, time.Duration(len(got.others))*time.Duration(standIn.period), used)

	s, _ := attachToSelf(t, Options{Frequency: 1000})
	s.startPolling()
	burnOn(t, 1, 300*time.Millisecond)
	wantAbout(t, missedTime(t, finish(s), "branch-misses missed"), 300*time.Millisecond)
}

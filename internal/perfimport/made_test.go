package perfimport

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/perfimport/perfdata"
	"github.com/branchd/branchd/internal/perfimport/perfdata/perftest"
	"github.com/branchd/branchd/internal/report/feedback"
)

const loopID, recordedPath = "0123456789abcdef", "/elsewhere/loop"

// A loop is testdata/loop.c, built, and where its labels are when it is loaded.
type loop struct {
	path          string
	at            map[string]uint64
	start, offset uint64 // of its code's mapping
}

func buildLoop(t *testing.T) *loop {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("needs x86-64")
	}
	l := &loop{path: filepath.Join(t.TempDir(), "loop"), at: map[string]uint64{}}
	perftest.Run(t, "gcc", "-g", "-no-pie", "-Wl,--build-id=0x"+loopID, "-o", l.path, "testdata/loop.c")
	file, err := elf.Open(l.path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, _ := file.Symbols() // without them every test fails
	for _, s := range symbols {
		l.at[s.Name] = s.Value
	}
	code := file.Progs[slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Flags&elf.PF_X != 0 })]
	l.start, l.offset = code.Vaddr&^0xfff, code.Off&^0xfff
	return l
}

// record makes 100 samples at 2 GHz, each of four turns in which the jump is taken thrice.
func (l *loop) record(filter uint64) *perftest.Made {
	const mispredicted, predicted = 1, 2
	choice := func(flags uint64) []uint64 { return []uint64{l.at["choice"], l.at["join"], flags} }
	back := []uint64{l.at["back"], l.at["top"], predicted}
	stack := slices.Concat([]uint64{8}, back, back, choice(mispredicted), back, choice(predicted), back, choice(predicted), back)
	m := perftest.Cycles(filter).BuildID(recordedPath, loopID).Map(7, 1, l.start, 0x1000, l.offset, 11, recordedPath)
	for i := range uint64(100) {
		m.Sample(7, 1e9+i*1e6+i/10*5e6, l.at["top"], 2e6, stack...) // it sleeps after each tenth
	}
	return m
}

func TestBranchRecordsReachTheProfileAndLLVM(t *testing.T) {
	l := buildLoop(t)
	p := importFile(t, perftest.Write(t, "perf.data", l.record(unix.PERF_SAMPLE_BRANCH_ANY).File()), filepath.Dir(l.path))
	b := p.Samples.Branches
	if len(b.Jumps) != 1 || b.Records != 800 || b.Source == "" {
		t.Fatalf("got %+v, and notes %q", b, p.Notes)
	}
	j := b.Jumps[0]
	if j.At.Address != l.at["choice"] || j.At.Location.Frames[0].Line != 6 ||
		!slices.Equal(j.Observed.Counts, []uint64{300, 100}) || j.Observed.Mispredicts[0] != 100 {
		t.Errorf("got %+v in %+v", j, j.At.Location)
	}
	if cpu := under(p, "main"); cpu != 100*time.Millisecond {
		t.Errorf("main has %v, want 100ms; notes %q", cpu, p.Notes)
	}

	for _, binary := range []string{"", l.path} {
		var text strings.Builder
		if _, err := feedback.AutoFDO(&text, p, feedback.Options{Binary: binary}); err != nil {
			t.Fatal(err)
		}
		lines := perftest.Run(t, "llvm-profgen-14", "--binary", l.path, "--format", "text", "--output", "-",
			"--unsymbolized-profile", perftest.Write(t, "ranges.txt", []byte(text.String())))
		// Its lines count from the function's own.
		if !regexp.MustCompile(`(?s)^main:.* 2: 400\n 3: 400\n 4: 100\n 5: 400\n 6: 400\n`).Match(lines) {
			t.Errorf("llvm-profgen made\n%s\nof\n%s", lines, &text)
		}
	}

	var fdata strings.Builder
	if _, err := feedback.BOLT(&fdata, p, feedback.Options{Binary: l.path}); err != nil {
		t.Fatal(err)
	}
	edge := func(from, to string, counts string) string {
		return fmt.Sprintf("1 main %x 1 main %x %s\n", l.at[from]-l.at["main"], l.at[to]-l.at["main"], counts)
	}
	if want := edge("choice", "rare", "0 100") + edge("choice", "join", "100 300") + edge("rare", "join", "0 100") + edge("back", "top", "0 500"); fdata.String() != want {
		t.Errorf("got\n%swant\n%s", &fdata, want)
	}
	// Its labels would be further entries.
	perftest.Run(t, "strip", "-w", "-N", "top", "-N", "choice", "-N", "rare", "-N", "join", "-N", "back", l.path)
	log := perftest.Run(t, "llvm-bolt-19", l.path, "-data", perftest.Write(t, "loop.fdata", []byte(fdata.String())), "-o", l.path+".bolt", "-dyno-stats")
	if !regexp.MustCompile(`\s800 : taken branches`).Match(log) || strings.Contains(string(log), "stale") {
		t.Errorf("llvm-bolt says:\n%s", log)
	}
}

func TestSystemTimeAndNamesAreAsInALiveProfile(t *testing.T) {
	m := perftest.Cycles(0)
	m.Attr.Bits &^= unix.PerfBitExcludeKernel
	name := func(time uint64, thread int, text string) {
		m.Change(unix.PERF_RECORD_COMM, 0, time, perftest.Words(perftest.Pair(7, thread)), []byte((text + "\x00\x00\x00\x00\x00\x00\x00\x00")[:8]))
	}
	name(1, 7, "server")
	name(2, 8, "worker")
	m.Change(unix.PERF_RECORD_FORK, 0, 3, perftest.Words(perftest.Pair(9, 7), perftest.Pair(9, 7), 3))
	m.Sample(9, 4, 0x1000, 2e6)
	m.Add(unix.PERF_RECORD_SAMPLE, unix.PERF_RECORD_MISC_KERNEL, perftest.Words(0xffffffff81000000, perftest.Pair(7, 8), 5, 2e6))
	got := importFile(t, perftest.Write(t, "perf.data", m.File()), "").Samples
	if len(got.Stacks) != 2 || !got.SystemKnown {
		t.Fatalf("got %+v", got)
	}
	if s := got.Stacks[0]; s.InKernel() || !reflect.DeepEqual(s.Task, &branch.Task{PID: 9, Process: "server", Thread: "server"}) {
		t.Errorf("the child has %+v of %+v", s, s.Task)
	}
	if s := got.Stacks[1]; !slices.Equal(s.Kernel, []string{branch.KernelFrame}) || s.Marker() != branch.KernelFrame || s.Locations[0].Address != 0 ||
		!reflect.DeepEqual(s.Task, &branch.Task{PID: 7, Process: "server", Thread: "worker"}) {
		t.Errorf("the worker has %+v of %+v", s, s.Task)
	}
}

func TestRecordsThatWouldGiveWrongBiasAreLeftOut(t *testing.T) {
	l := buildLoop(t)
	symfs := filepath.Dir(l.path)
	p := importFile(t, perftest.Write(t, "perf.data", l.record(unix.PERF_SAMPLE_BRANCH_COND).File()), symfs)
	if p.Samples.Branches.Records != 0 || len(p.Samples.Stacks) != 1 {
		t.Errorf("filtered: got %+v", p.Samples)
	}
	wantNote(t, p, "filtered by kind")

	misses := l.record(unix.PERF_SAMPLE_BRANCH_ANY)
	misses.Attr.Config = unix.PERF_COUNT_HW_BRANCH_MISSES
	p = importFile(t, perftest.Write(t, "perf.data", misses.Pipe()), symfs)
	if b := p.Samples.Branches; b.Records != 0 || len(b.Misses) != 1 || b.Misses[0].Count != 100 || len(p.Samples.Stacks) != 0 {
		t.Errorf("on misses: got %+v", p.Samples)
	}
	wantNote(t, p, "only the ways to a miss")
}

// perf reads the build id at a path when it ends, which says nothing of an earlier file there.
func TestBinaryThatWasReplacedIsNotNamedFromItsSuccessor(t *testing.T) {
	l := buildLoop(t)
	m := l.record(unix.PERF_SAMPLE_BRANCH_ANY).Map(8, 2e9, l.start, 0x1000, l.offset, 12, recordedPath).Sample(8, 3e9, l.at["top"], 2e6, 0)
	p := importFile(t, perftest.Write(t, "perf.data", m.File()), filepath.Dir(l.path))
	if cpu := under(p, "main"); cpu != time.Millisecond || len(p.Samples.Branches.Jumps) != 0 {
		t.Errorf("main has %v and %d jumps, want the last sample alone", cpu, len(p.Samples.Branches.Jumps))
	}
	wantNote(t, p, "replaced while perf ran")
}

func TestPathsThatAreNoBinariesAreNotOpened(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := unix.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	m := perftest.Cycles(0).BuildID(fifo, loopID).Map(7, 1, 0x1000, 0x1000, 0, 1, fifo).Sample(7, 2, 0x1000, 1).Sample(7, 3, 0x9000, 1)
	p := importFile(t, perftest.Write(t, "perf.data", m.File()), filepath.Dir(fifo))
	wantNote(t, p, "no file with build id "+loopID+" was found")
	wantNote(t, p, "2 of 2 samples have no name; 1 lie in no file")
}

func TestNoSamplesIsAnError(t *testing.T) {
	file, err := os.Open(perftest.Write(t, "perf.data", perftest.Cycles(0).Round().File()))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := Import(file, Options{}); err == nil || !strings.Contains(err.Error(), "no samples") {
		t.Errorf("got %v", err)
	}
}

// Each kind of core runs for 100 ms, the big one at 5 GHz and the small one at 2.
func TestHybridCoresAddUpAtTheirOwnSpeeds(t *testing.T) {
	l := buildLoop(t)
	m := perftest.Cycles(0).BuildID(recordedPath, loopID)
	m.Attr.Sample_type |= unix.PERF_SAMPLE_ID
	m.Attr.Bits &^= unix.PerfBitSampleIDAll
	kinds := []struct {
		name, at      string
		pmu           uint32
		period, start uint64
	}{{"cpu_core/cycles/", "top", unix.PERF_TYPE_RAW, 5e6, 1e9}, {"cpu_atom/cycles/", "join", 10, 2e6, 2e9}}
	var events []perftest.Event
	m.Map(7, 0, l.start, 0x1000, l.offset, 11, recordedPath)
	for id, kind := range kinds {
		events = append(events, perftest.Event{Name: kind.name, Type: kind.pmu, Config: 0x3c})
		for i := range uint64(100) {
			m.Sample(7, kind.start+i*1e6, l.at[kind.at], uint64(id), kind.period) // the id comes before the period
		}
	}
	p := importFile(t, perftest.Write(t, "perf.data", m.PipeOf(events)), filepath.Dir(l.path))
	if len(p.Samples.Stacks) != 2 || p.Samples.Period != time.Millisecond {
		t.Fatalf("got %+v, and notes %q", p.Samples, p.Notes)
	}
	for _, stack := range p.Samples.Stacks {
		if stack.CPU != 100*time.Millisecond {
			t.Errorf("%#x has %v, want 100ms", stack.Locations[0].Address, stack.CPU)
		}
	}
	wantNote(t, p, "cpu_core/cycles/ at 5.00 GHz")
	wantNote(t, p, "cpu_atom/cycles/ at 2.00 GHz")
}

func TestWhichEventsGiveTheStacks(t *testing.T) {
	known := map[string]perfdata.Event{
		"cycles":                                {User: true, Kernel: true},
		"cycles:u":                              {User: true},
		"cycles:k":                              {Kernel: true},
		"cpu_core/cycles/":                      {Config: 4 << 32, User: true},
		"cpu_atom/cycles/":                      {Config: 8 << 32, User: true},
		"cpu/cpu-cycles/":                       {Type: unix.PERF_TYPE_RAW, Config: 0x3c},
		"cpu_core/cpu-cycles/":                  {Type: unix.PERF_TYPE_RAW, Config: 0x3c, User: true},
		"cpu_atom/cpu-cycles/":                  {Type: 10, Config: 0x3c, User: true},
		"cpu_atom/cpu-cycles/k":                 {Type: 10, Config: 0x3c, Kernel: true},
		"cpu_lowpower/cpu_clk_unhalted.core/":   {Type: 11, Config: 0x200, User: true},
		"cpu_core/br_inst_retired.near_taken/u": {Type: unix.PERF_TYPE_RAW, Config: 0x20c4, User: true},
		"cpu_atom/br_inst_retired.near_taken/u": {Type: 10, Config: 0xc0c4, User: true},
		"cpu_atom/inst_retired.any/":            {Type: 10, Config: 0xc0, User: true},
		"armv8_pmuv3_0/cpu_cycles/":             {Type: 8, Config: 0x11, User: true},
		"armv8_pmuv3_1/cpu_cycles/":             {Type: 9, Config: 0x11, User: true},
		"stalled-cycles":                        {Config: unix.PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
		"branch-misses":                         {Config: unix.PERF_COUNT_HW_BRANCH_MISSES},
		"dummy":                                 {Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY},
		"cpu-clock":                             {Type: unix.PERF_TYPE_SOFTWARE},
		"task-clock":                            {Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_TASK_CLOCK},
	}
	for given, want := range map[string]string{
		"cycles task-clock cpu-clock":           "task-clock",
		"cycles cycles:u":                       "cycles",
		"cycles:u cycles:k":                     "cycles:u cycles:k",
		"cpu_atom/cycles/ cpu_core/cycles/":     "cpu_atom/cycles/ cpu_core/cycles/",
		"cpu_core/cycles/ cpu_core/cpu-cycles/": "cpu_core/cycles/",
		"cycles cpu_core/cycles/":               "cycles",
		"cycles cpu_atom/cpu-cycles/":           "cycles cpu_atom/cpu-cycles/",
		"cycles armv8_pmuv3_0/cpu_cycles/":      "cycles",

		"armv8_pmuv3_0/cpu_cycles/ armv8_pmuv3_1/cpu_cycles/":             "armv8_pmuv3_0/cpu_cycles/ armv8_pmuv3_1/cpu_cycles/",
		"cpu_atom/cpu-cycles/ cpu_atom/cpu-cycles/k cpu_core/cpu-cycles/": "cpu_atom/cpu-cycles/ cpu_atom/cpu-cycles/k cpu_core/cpu-cycles/",
		"cpu_core/cycles/ cpu_lowpower/cpu_clk_unhalted.core/":            "cpu_core/cycles/ cpu_lowpower/cpu_clk_unhalted.core/",

		"cpu_core/br_inst_retired.near_taken/u cpu_atom/inst_retired.any/ cpu_atom/br_inst_retired.near_taken/u": "cpu_core/br_inst_retired.near_taken/u cpu_atom/br_inst_retired.near_taken/u",

		"stalled-cycles cpu/cpu-cycles/":     "cpu/cpu-cycles/",
		"dummy branch-misses stalled-cycles": "stalled-cycles",
	} {
		var events []*perfdata.Event
		for name := range strings.FieldsSeq(given) {
			e := known[name]
			e.Name, e.Frequency = name, 99
			events = append(events, &e)
		}
		var got []string
		for _, r := range assign(events) {
			if r.stacks {
				got = append(got, r.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("of %s: got %q, want %s", given, got, want)
		}
	}
}

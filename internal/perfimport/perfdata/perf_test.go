package perfdata

import (
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/perfimport/perfdata/perftest"
)

// script gives perf's own reading, a line for each sample, with single spaces.
func script(t *testing.T, path string, args ...string) (lines []string) {
	t.Helper()
	for line := range strings.Lines(string(perftest.Run(t, "perf", append([]string{"script", "-i", path}, args...)...))) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func sameLines(t *testing.T, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d is %q, want %q", i+1, got[i], want[i])
		}
	}
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("got %d lines, want %d and at least 1", len(got), len(want))
	}
}

func TestSamplesAreThoseThatPerfScriptPrints(t *testing.T) {
	work := perftest.Work(t)
	kernelAddress := regexp.MustCompile(` ffff[0-9a-f]{12}$`)
	for _, c := range []struct {
		options string
		check   func(*log) bool
	}{
		{"-e cpu-clock -g -k monotonic", func(l *log) bool {
			deep := slices.ContainsFunc(l.samples, func(s *Sample) bool { return len(s.Stack) >= 3 })
			return deep && time.Since(l.Start).Abs() < time.Hour && l.Duration > 10*time.Millisecond
		}},
		{"-o - -e cpu-clock -e page-faults/period=1/ --sample-cpu -d", func(l *log) bool { return len(l.Events) == 2 }},
		{"-e task-clock -e page-faults/call-graph=dwarf,period=20/ --buildid-mmap", func(l *log) bool {
			return slices.ContainsFunc(l.mappings, func(m Mapping) bool { return m.Path == work && len(m.BuildID) == 40 })
		}},
		{"-e cpu-clock:u -c 500000 -R -I --switch-events", func(l *log) bool { return len(l.BuildIDs[work]) == 1 }},
	} {
		t.Run(c.options, func(t *testing.T) {
			path := perftest.Record(t, append(strings.Fields(c.options), work, "10")...)
			l := mustRead(t, contentOf(t, path))
			var got []string
			for _, s := range l.samples {
				line := fmt.Sprintf("%d/%d %d.%09d: %d %s:", s.PID, s.Thread, s.Time/1e9, s.Time%1e9, s.Period, s.Event.Name)
				if !s.InKernel {
					line += fmt.Sprintf(" %x", s.Stack[0])
				}
				got = append(got, line)
			}
			want := script(t, path, "--ns", "-G", "-F", "pid,tid,time,period,event,ip")
			for i := range want {
				want[i] = kernelAddress.ReplaceAllString(want[i], "")
			}
			sameLines(t, got, want)

			var story []string
			for _, line := range l.lines {
				if verb, _, _ := strings.Cut(line, " "); verb == "exec" || verb == "fork" || verb == "exit" {
					story = append(story, verb)
				}
			}
			sameLines(t, story, []string{"exec", "fork", "exit", "exit"}) // the thread is none of these
			if !c.check(l) || l.Late != 0 {
				t.Errorf("start %v, %v long, %d late, build ids %v, mappings %v", l.Start, l.Duration, l.Late, l.BuildIDs, l.mappings)
			}
		})
	}
}

// With a ring of one page and samples of two, the kernel can only drop them.
func TestLossesAreCountedOnce(t *testing.T) {
	// On one CPU, the record of the last exit brings word of all that was dropped before it.
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	path := perftest.Record(t, "-B", "-e", "cpu-clock:u", "-m", "1", "--call-graph", "dwarf,8192", "taskset", "-c", fmt.Sprint(cpu), perftest.Work(t), "10")
	var told uint64
	for _, line := range script(t, path, "--show-lost-events", "-F", "pid") {
		var pid, n uint64
		_, _ = fmt.Sscanf(line, "%d PERF_RECORD_LOST lost %d", &pid, &n) // other lines leave n at 0
		told += n
	}
	if lost := mustRead(t, contentOf(t, path)).Lost; told == 0 || lost < told || lost >= 2*told {
		t.Errorf("got %d lost, and the rings told of %d", lost, told)
	}
}

func TestWhatPerfWritesAndCannotBeReadIsRefused(t *testing.T) {
	stat := filepath.Join(t.TempDir(), "stat.data")
	for _, c := range []struct {
		path string
		want error
	}{
		{perftest.Record(t, "-z", "-B", "-e", "cpu-clock", "true"), errCompressed},
		{perftest.Record(t, "-z", "-o", "-", "-e", "cpu-clock", "true"), errCompressed},
		{filepath.Join(perftest.Record(t, "--threads", "-B", "-e", "cpu-clock", "true"), "data"), errDirectory},
		{stat, errStat},
	} {
		if c.path == stat {
			perftest.Run(t, "perf", "stat", "record", "-e", "task-clock", "-o", stat, "true")
		}
		if _, err := read(contentOf(t, c.path)); err != c.want { //nolint:errorlint // nothing may be added to it
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}

var recordings = flag.String("recordings", "", "a glob of `perf record -b` files to compare with perf script")

func TestBranchesAreThoseThatPerfScriptPrints(t *testing.T) {
	const mispredicted, predicted, cycles = 1, 2, 77 << 4
	made := perftest.Cycles(unix.PERF_SAMPLE_BRANCH_ANY|unix.PERF_SAMPLE_BRANCH_HW_INDEX).
		Sample(7, 10, 0x1000, 1, 2, 31, 0x10, 0x20, predicted|cycles, 0xffffffff81000000, 0x40, mispredicted).
		Sample(7, 20, 0x1000, 1, 1, 0, 0x50, 0x60, 0)
	paths, _ := filepath.Glob(*recordings) // a bad pattern matches nothing
	if *recordings != "" && len(paths) == 0 {
		t.Fatalf("no file matches %s", *recordings)
	}
	unread := regexp.MustCompile(`(/[MP-])/\S*`)
	for _, path := range append(paths, perftest.Write(t, "made.data", made.File())) {
		var got []string
		records := 0
		for _, s := range mustRead(t, contentOf(t, path)).samples {
			var line []string
			for _, b := range s.Branches {
				flag := map[[2]bool]string{{true, false}: "P", {false, true}: "M", {}: "-"}[[2]bool{b.Predicted, b.Mispredicted}]
				line = append(line, fmt.Sprintf("%#x/%#x/%s", b.From, b.To, flag))
			}
			got, records = append(got, strings.Join(line, " ")), records+len(line)
		}
		want := script(t, path, "-F", "brstack")
		for i := range want {
			want[i] = unread.ReplaceAllString(want[i], "$1")
		}
		sameLines(t, got, want)
		t.Logf("%s: %d records in %d samples", filepath.Base(path), records, len(got))
	}
}

package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

func TestAttachCountsOnlyItsWindow(t *testing.T) {
	s := newService(t)
	s.do("threads 2 4000")
	for _, n := range []int{400_000, 8000} {
		w := s.attach()
		s.do(fmt.Sprint("threads 4 ", n))
		wantMarked(t, w.interrupt(), 4*n)
		wantText(t, s.counters("status"), "are off")
		s.do("threads 2 4000")
	}
}

func TestThreadsCallbacksAndForks(t *testing.T) {
	s := newService(t)
	for _, test := range []struct {
		requests []string
		want     int
	}{
		{[]string{"threads 1000 40000"}, 1000 * 40_000},
		{[]string{"threads 900 400", "threads 900 400", "threads 900 400", "threads 900 400", "threads 900 400"}, 4500 * 400}, // more than there are slabs
		{[]string{"callbacks 16 1000000", "callbacks 16 1000000"}, 32_000_000},
		{[]string{"fork 2000000"}, 2_000_000},
		{[]string{"cfork 2000000"}, 2_000_000},
	} {
		w := s.attach()
		for _, request := range test.requests {
			s.do(request)
		}
		t.Log(test.requests[0])
		wantMarked(t, w.interrupt(), test.want)
	}
}

func TestCountsPastTheMemoryCapAreNotExact(t *testing.T) {
	// The region must fit the file size limit too, which leaves room for some dozens of threads.
	s := startService(t, exec.Command("sh", "-c", "ulimit -f 10000 && exec "+serviceBinary(t)))
	w := s.attach()
	s.do("threads 200 4000")
	report := w.interrupt()
	if d := markedIn(t, report); d.Evidence != "partial" || d.Outcomes[0].Count > 200*1000 || d.Outcomes[0].Count == 0 {
		t.Errorf("got %s %v, want a partial count of up to 200000", d.Evidence, d)
	}
	wantText(t, strings.Join(report.Notes, "\n"), "more threads than")
}

func TestProgramRunsWhenItCanHaveNoRegion(t *testing.T) {
	s := startService(t, exec.Command("sh", "-c", "ulimit -f 1 && exec "+serviceBinary(t)))
	s.do("threads 4 4000")
	wantText(t, run(t, command("", branchd, "counters", "on", s.pid)).stderr, "has no counters")
}

func TestOverlappingAttachments(t *testing.T) {
	s := newService(t)
	first := s.attach()
	s.do("threads 1 4")
	second := s.attach()
	s.do("threads 1 40")
	wantText(t, s.counters("off"), "are on", "leased")
	wantMarked(t, first.interrupt(), 44)
	s.do("threads 1 400")
	wantMarked(t, second.interrupt(), 440)
	wantText(t, s.counters("status"), "are off")
}

func TestPinOutlastsAnAttachment(t *testing.T) {
	s := newService(t)
	wantText(t, s.counters("on"), "are on, pinned")
	s.do("threads 1 4000")
	w := s.attach()
	s.do("threads 1 40")
	wantMarked(t, w.interrupt(), 40)
	wantText(t, s.counters("status"), "are on, pinned")
	wantText(t, s.counters("off"), "are off")
}

func TestAttachInsideRunLeavesItsCountsWhole(t *testing.T) {
	profile := filepath.Join(openDir(t), "run.pb.gz")
	s := startService(t, exec.Command(branchd, "run", "-o", profile, "--", "sh", "-c", "echo ready; echo $$; exec "+serviceBinary(t)))
	s.output.Scan()
	s.pid = s.output.Text()
	s.expect("ready")
	eventually(t, "run's lease", func() bool { return strings.Contains(s.counters("status"), "leased") })
	s.do("threads 1 4")
	w := s.attach()
	s.do("threads 1 40")
	wantMarked(t, w.interrupt(), 40)
	s.do("threads 1 400")

	check(t, s.cmd.Process.Signal(syscall.SIGTERM))
	if _ = s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != 128+int(syscall.SIGTERM) {
		t.Errorf("run ended with %v, not as its command did", s.cmd.ProcessState)
	}
	wantMarked(t, readReport(t, profile), 444)
}

func TestCountsOutliveAKilledTarget(t *testing.T) {
	s := newService(t)
	w := s.attach()
	s.do("threads 4 400000")
	check(t, s.cmd.Process.Kill())
	report := w.finish()
	wantMarked(t, report, 1_600_000)
	wantText(t, strings.Join(report.Notes, "\n"), "exited after")
}

func TestTargetThatExecsIsLeftAlone(t *testing.T) {
	s := newService(t)
	w := s.attach()
	s.do("threads 1 40")
	fmt.Fprintln(s.input, "exec")
	eventually(t, "the exec", func() bool { return readFile(t, "/proc/"+s.pid+"/comm") == "cat\n" })
	report := w.interrupt()
	wantMarked(t, report, 40)
	wantText(t, strings.Join(report.Notes, "\n"), "another program")
	s.do("ok")
}

func TestTargetInOtherNamespacesWithItsBinaryStrippedAndDeleted(t *testing.T) {
	binary := filepath.Join(openDir(t), "stripped")
	succeed(t, command("", testenv.NeedProgram(t, "strip"), "-o", binary, serviceBinary(t)))
	cmd := exec.Command(binary)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS}
	s := startService(t, cmd)
	check(t, os.Remove(binary))
	s.do("closefds")
	w := s.attach()
	s.do("threads 2 200000000")
	wantMarked(t, w.interrupt(), 400_000_000)
	wantText(t, succeed(t, command("", "go", "tool", "pprof", "-top", "-sample_index=path", w.profile)), "main.work", "[range body] example.com/case/main.go:")
}

// The samples were built from testdata/programs/sample.go, all but the first with treeAndValues.
func TestBinaryOfFormat1(t *testing.T) { checkSample(t, "format1.gz") }

func TestBinaryOfFormat3(t *testing.T) {
	report := checkSample(t, "format3.gz")
	if len(report.Values) != 1 || report.Values[0].Values[0].Value != "40" {
		t.Errorf("got the values %+v, want a loop of 40 trips", report.Values)
	}
	if !slices.ContainsFunc(report.Decisions, func(d decision) bool { return d.Evidence == "derived" && d.Bound > 0 }) {
		t.Errorf("nothing is derived in %+v", report.Decisions)
	}
}

func TestBinaryOfFormat4(t *testing.T) {
	for _, d := range checkSample(t, "format4.gz").Decisions {
		if d.Evidence != "exact" {
			t.Errorf("with nothing in flight, line %d is %s", d.Line, d.Evidence)
		}
	}
}

func checkSample(t *testing.T, name string) jsonReport {
	packed, err := gzip.NewReader(strings.NewReader(readFile(t, "testdata/binaries/"+name)))
	check(t, err)
	program, err := io.ReadAll(packed)
	check(t, err)
	dir := openDir(t)
	check(t, os.WriteFile(filepath.Join(dir, "sample"), program, 0o755))

	cmd := command(dir, branchd, "run", "--", "./sample")
	cmd.Stdin = strings.NewReader("\n\n")
	succeed(t, cmd)
	wantCounts(t, readReport(t, filepath.Join(dir, "branchd.pb.gz")), "sample.go", readFile(t, "testdata/programs/sample.go"))

	s := startService(t, command(dir, "./sample"))
	w := s.attach()
	s.do("")
	report := w.interrupt()
	wantMarked(t, report, 40)
	return report
}

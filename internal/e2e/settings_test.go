//go:build vm

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

// These tests hold the table of docs/requirements.md to the settings with which vm/plan boots.

func TestSettingOfProcMemHolds(t *testing.T) {
	s := startService(t, exec.Command(buildUnprepared(t, "g++", "-O2", "-pthread", "-static", "hostile.cc")))
	memory, err := os.OpenFile("/proc/"+s.pid+"/mem", os.O_RDWR, 0)
	check(t, err)
	defer memory.Close()
	const readOnlyHeader = 0x400000
	_, err = memory.WriteAt([]byte("\x7fELF"), readOnlyHeader)
	if refused := errors.Is(err, syscall.EIO); refused != strings.Contains(readFile(t, "/proc/cmdline"), "proc_mem.force_override=ptrace") {
		t.Errorf("a write by one who is no tracer gave %v", err)
	}
	wantText(t, succeed(t, command("", branchd, "doctor")), "yes ptrace", "yes sampling by a timer on each CPU")
}

// wantLevelNamed checks that a user is told of the level if, and only if, it forbids samples.
func wantLevelNamed(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(strings.Join(strings.Fields(text), " "), "perf_event_paranoid is 3") != (testenv.Paranoid() == 3) {
		t.Errorf("at level %d, got:\n%s", testenv.Paranoid(), text)
	}
}

func TestSettingOfParanoidHoldsForTheDaemonSet(t *testing.T) {
	wantLevelNamed(t, run(t, confined(t, openDir(t), daemonSetCapabilities(t), "doctor")).stdout)
}

func TestSettingsKeepAUserFromSwitchingGo(t *testing.T) {
	s := startService(t, asNobody(exec.Command(smallService(t))))
	end := run(t, asNobody(briefAttach(t, s.pid)))
	if gotNothing := testenv.Paranoid() > 2; (end.status != 0) != gotNothing {
		t.Errorf("got %v", end)
	}
	wantText(t, end.stdout+end.stderr, "sudo")
	wantLevelNamed(t, end.stdout+end.stderr)
	doctor := run(t, asNobody(command("/", branchd, "doctor", s.pid))).stdout
	wantText(t, doctor, "no ptrace Yama", "no counters")
	wantLevelNamed(t, doctor)
	wantText(t, s.counters("status"), "are off")
	s.do("work 400")
}

func TestSettingsLetAUserSwitchJavaScript(t *testing.T) {
	node := ownCopy(t, testenv.JavaScript(t, "node-26"), "node")
	dir, name := copyFixture(t, "testdata/fixtures/service.cjs")
	s := startService(t, asNobody(withEnv(command(dir, branchd, "exec", "--", node, name), "XDG_CACHE_HOME="+dir, "HOME="+dir)))
	w := s.attachBy(asNobody(command("/", branchd, "attach", s.pid)))
	s.do("work 400")
	report := w.interrupt()
	wantMarked(t, report, 400)
	wantLevelNamed(t, strings.Join(report.Notes, "\n"))
}

func runAsNobody(t *testing.T, args ...string) (profile string) {
	cmd := asNobody(command(openDir(t), branchd, append([]string{"run"}, args...)...))
	cmd.Stdin = strings.NewReader("work 400\n")
	wantText(t, succeed(t, cmd), "ready ok")
	return filepath.Join(cmd.Dir, "branchd.pb.gz")
}

func TestSettingsLetAUserRunGo(t *testing.T) {
	report := readReport(t, runAsNobody(t, smallService(t)))
	wantMarked(t, report, 400)
	wantLevelNamed(t, strings.Join(report.Notes, "\n"))
}

func TestSettingsLetAUserRunExactBelowYama2(t *testing.T) {
	r := readExact(t, runAsNobody(t, "--exact", hostileCxx(t).Path))
	if testenv.Yama() < 2 {
		r.wantWork(t, 1, 400)
	} else {
		wantText(t, strings.Join(r.Notes, "\n"), "no counts of machine code", "Yama's ptrace_scope is 2")
	}
}

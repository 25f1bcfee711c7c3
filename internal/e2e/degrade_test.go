package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/testenv"
)

func briefAttach(t *testing.T, pid string, flags ...string) *exec.Cmd {
	return command(openDir(t), branchd, append([]string{"attach", pid, "-d", "300ms"}, flags...)...)
}

func wantFailure(t *testing.T, cmd *exec.Cmd, parts ...string) {
	t.Helper()
	end := run(t, cmd)
	if end.status != 1 {
		t.Errorf("status %d, want 1: %v", end.status, end)
	}
	wantText(t, end.stderr, parts...)
	if left, _ := os.ReadDir(cmd.Dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestKernelThreadIsRefused(t *testing.T) {
	if name, _ := os.ReadFile("/proc/2/comm"); string(name) != "kthreadd\n" {
		testenv.Missing(t, "needs the machine's own pid namespace")
	}
	wantFailure(t, briefAttach(t, "2"), "is a kernel thread")
}

func TestZombieIsRefused(t *testing.T) {
	zombie := exec.Command("true")
	testenv.Start(t, zombie)
	check(t, unix.Waitid(unix.P_PID, zombie.Process.Pid, nil, unix.WEXITED|unix.WNOWAIT, nil))
	wantFailure(t, briefAttach(t, strconv.Itoa(zombie.Process.Pid)), "is a zombie")
}

func TestThreadIDIsRefused(t *testing.T) {
	s := newService(t)
	threads, err := os.ReadDir("/proc/" + s.pid + "/task")
	check(t, err)
	for _, thread := range threads {
		if thread.Name() != s.pid {
			wantFailure(t, briefAttach(t, thread.Name()), "is a thread of process "+s.pid)
			return
		}
	}
	t.Error("the service has one thread")
}

func TestAnotherUsersProcessIsRefused(t *testing.T) {
	s := newService(t)
	wantFailure(t, asNobody(briefAttach(t, s.pid)), "cannot profile process "+s.pid, "sudo")
}

func TestUnwritableOutputIsRefusedBeforeTheWindow(t *testing.T) {
	s := newService(t)
	wantFailure(t, command(openDir(t), branchd, "attach", s.pid, "-d", "1h", "-o", "missing/out.pb.gz"), "missing")
	wantText(t, s.counters("status"), "are off")
}

func TestTracedProcessGivesSamplesAlone(t *testing.T) {
	s := newService(t)
	s.do("load")
	// The tracer is this thread, which ends with the test. The main thread only waits
	// for input, so it takes no signal that would stop it.
	runtime.LockOSThread()
	check(t, unix.PtraceSeize(s.cmd.Process.Pid))
	wantText(t, succeed(t, briefAttach(t, s.pid)), "no counts", "already traced", "Hottest functions")
	wantText(t, s.counters("status"), "are off")
	check(t, s.cmd.Process.Kill())
}

func TestStoppedProcessStaysStopped(t *testing.T) {
	s := newService(t)
	check(t, s.cmd.Process.Signal(syscall.SIGSTOP))
	stopped := func() bool { return strings.Trim(s.threadStates(), "T") == "" }
	eventually(t, "the stop", stopped)
	w := s.attach()
	eventually(t, "the stop to hold", stopped)
	check(t, s.cmd.Process.Signal(syscall.SIGCONT))
	s.do("threads 1 40")
	report := w.interrupt()
	wantMarked(t, report, 40)
	wantText(t, strings.Join(report.Notes, "\n"), "was stopped")
}

func TestProcessWithoutCountersGivesCPUAndAdvice(t *testing.T) {
	testenv.NeedRoot(t)
	busy := exec.Command("sh", "-c", "while :; do :; done")
	testenv.Start(t, busy)
	wantText(t, succeed(t, briefAttach(t, strconv.Itoa(busy.Process.Pid))), "Hottest functions", "branchd go build")
}

func TestNoCountersNeverPauses(t *testing.T) {
	s := newService(t)
	// An idle thread that is paused wakes up, which would show here.
	switches := func() string {
		_, tail, _ := strings.Cut(readFile(t, "/proc/"+s.pid+"/status"), "voluntary_ctxt_switches")
		return tail
	}
	eventually(t, "the service to idle", func() bool { return strings.Trim(s.threadStates(), "S") == "" })
	before, cmd := switches(), briefAttach(t, s.pid, "--no-counters")
	succeed(t, cmd)
	if after := switches(); after != before || len(readReport(t, filepath.Join(cmd.Dir, "branchd.pb.gz")).Decisions) > 0 {
		t.Errorf("it has decisions, or the target ran: %q, then %q", before, after)
	}
}

func TestDemo(t *testing.T) {
	dir := openDir(t)
	check(t, os.Mkdir(filepath.Join(dir, "tmp"), 0o777))
	check(t, os.Chmod(filepath.Join(dir, "tmp"), 0o777))
	cmd := withEnv(command(dir, branchd, "demo", "-d", "1s"), "TMPDIR="+filepath.Join(dir, "tmp"))
	asDemoUser(t, cmd)
	wantText(t, succeed(t, cmd), "Hottest functions", "main.quote", "Hot path", "if offer < best", "Not seen in 1", "branchd report branchd.pb.gz")
	if left, _ := os.ReadDir(filepath.Join(dir, "tmp")); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/testenv"
)

// serviceBinary builds testdata/programs/service, with enough sites to span many
// pages and to have some lie across their edges.
func serviceBinary(t *testing.T) string {
	testenv.NeedProgram(t, "gcc")
	return sharedProgram(t, "service", func(path string) {
		var steps, calls strings.Builder
		for f := range 200 {
			fmt.Fprintf(&steps, "func step%d(n uint64) uint64 {\n", f)
			for i := range 40 {
				fmt.Fprintf(&steps, "if n>>%d&1 == 0 { n = n*%d + 1 }\n", 8+i, 3+2*f*i*i)
			}
			steps.WriteString("return n\n}\n")
			fmt.Fprintf(&calls, "n = step%d(n)\n", f)
		}
		dir := newModule(t, map[string]string{"steps.go": fmt.Sprintf("package main\n%sfunc checksum() (n uint64) {\n%sreturn n\n}\n", &steps, &calls)})
		check(t, os.CopyFS(dir, os.DirFS("testdata/programs/service")))
		succeed(t, command(dir, branchd, "go", "build", "-o", path, "."))
	})
}

type service struct {
	t      *testing.T
	cmd    *exec.Cmd
	pid    string
	input  io.Writer
	output *bufio.Scanner
}

func newService(t *testing.T) *service { return startService(t, exec.Command(serviceBinary(t))) }

func startService(t *testing.T, cmd *exec.Cmd) *service {
	t.Helper()
	testenv.NeedRoot(t) // Yama would keep a sibling from pausing it
	input, err := cmd.StdinPipe()
	check(t, err)
	output, err := cmd.StdoutPipe()
	check(t, err)
	cmd.Stderr = os.Stderr
	testenv.Start(t, cmd)
	s := &service{t, cmd, strconv.Itoa(cmd.Process.Pid), input, bufio.NewScanner(output)}
	s.expect("ready")
	return s
}

func (s *service) expect(answer string) {
	s.t.Helper()
	if s.output.Scan(); s.output.Text() != answer {
		s.t.Fatalf("the service said %q, not %q", s.output.Text(), answer)
	}
}

func (s *service) do(request string) {
	s.t.Helper()
	fmt.Fprintln(s.input, request)
	s.expect("ok")
}

func (s *service) counters(verb string) string {
	s.t.Helper()
	return succeed(s.t, command("", branchd, "counters", verb, s.pid))
}

// threadStates returns the letter of each thread's state.
func (s *service) threadStates() (states string) {
	files, _ := filepath.Glob("/proc/" + s.pid + "/task/*/stat")
	for _, file := range files {
		if stat, err := os.ReadFile(file); err == nil && len(stat) > 0 {
			states += string(stat[strings.LastIndexByte(string(stat), ')')+2])
		}
	}
	return states
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testenv.Patience(30 * time.Second)); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// A window is a running `branchd attach`.
type window struct {
	t       *testing.T
	cmd     *exec.Cmd
	wait    func() ending
	profile string
}

// attach returns once the window has begun.
func (s *service) attach() *window {
	s.t.Helper()
	return s.attachBy(command("", branchd, "attach", s.pid))
}

// attachBy is attach for any command that takes a lease on the service.
func (s *service) attachBy(cmd *exec.Cmd) *window {
	s.t.Helper()
	w := &window{t: s.t, cmd: cmd, profile: filepath.Join(openDir(s.t), "out.pb.gz")}
	cmd.Args = append(cmd.Args, "-d", "5m", "-o", w.profile)
	w.wait = begin(s.t, w.cmd)
	eventually(s.t, "the lease", func() bool {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", w.cmd.Process.Pid))
		for _, file := range files {
			if info, _ := os.ReadFile(file); strings.Contains(string(info), " READ ") {
				return true
			}
		}
		return false
	})
	// That may have been another process's. This also waits for its turn to end.
	eventually(s.t, "the counters", func() bool {
		status := s.counters("status")
		return strings.Contains(status, "are on") && strings.Contains(status, "leased")
	})
	return w
}

func (w *window) interrupt() jsonReport {
	w.t.Helper()
	check(w.t, w.cmd.Process.Signal(syscall.SIGINT))
	return w.finish()
}

func (w *window) finish() jsonReport {
	w.t.Helper()
	if end := w.wait(); end.status != 0 {
		w.t.Fatalf("attach: %v", end)
	}
	return readReport(w.t, w.profile)
}

func markedIn(t *testing.T, report jsonReport) decision {
	t.Helper()
	for _, d := range report.Decisions {
		if strings.TrimPrefix(d.Function, "main.") == "marked" {
			return d
		}
	}
	t.Fatalf("the report has no marked decision; notes: %q", report.Notes)
	panic("unreachable")
}

// wantMarked checks that the marked decision was counted exactly, and n times.
func wantMarked(t *testing.T, report jsonReport, n int) {
	t.Helper()
	if d, want := markedIn(t, report), fmt.Sprintf("if %d %d", n/4, n-n/4); d.String() != want || d.Evidence != "exact" {
		t.Errorf("got %s %v, want exact %s; notes: %q", d.Evidence, d, want, report.Notes)
	}
}

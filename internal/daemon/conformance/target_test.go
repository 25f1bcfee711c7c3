package conformance

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// branchd is the command's path. The first test that needs it builds it.
var branchd string

func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "conformance"))
	defer os.RemoveAll(dir)
	branchd = filepath.Join(dir, "branchd")
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func run(t *testing.T, dir string, words ...string) string {
	t.Helper()
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", words, err, output)
	}
	return string(output)
}

func start(t *testing.T, cmd *exec.Cmd) {
	must(0, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// A target is a prepared Go program, named shop. It writes a byte when it waits, and works once it reads one.
type target struct {
	t        *testing.T
	dir, pid string
	input    io.Writer
	output   *bufio.Reader
}

func startTarget(t *testing.T, source string) *target {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	if _, err := os.Stat(branchd); err != nil {
		run(t, "../../..", "go", "build", "-buildvcs=false", "-o", branchd, "./cmd/branchd")
	}
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/case\n\ngo 1.26\n"), 0o600))
	must(0, os.WriteFile(filepath.Join(dir, "main.go"), []byte(source), 0o600))
	run(t, dir, branchd, "go", "build", "-o", "shop", ".")
	cmd := exec.Command(filepath.Join(dir, "shop"))
	cmd.Env = []string{}
	input, output := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	start(t, cmd)
	must(output.ReadByte())
	return &target{t, dir, fmt.Sprint(cmd.Process.Pid), input, output}
}

func (g *target) work() {
	must(g.input.Write([]byte("\n")))
	must(g.output.ReadByte())
}

// serve starts a daemon with just that environment, and returns once it counts.
func (g *target) serve(environment []string, flags ...string) *exec.Cmd {
	daemon := exec.Command(branchd, append([]string{"serve", "--state-dir=state", "--socket=none", "--pid", g.pid, "--max-cpu=100%"}, flags...)...)
	daemon.Dir, daemon.Env, daemon.Stderr = g.dir, append([]string{}, environment...), g.t.Output()
	start(g.t, daemon)
	eventually(g.t, "the lease", func() bool { return strings.Contains(run(g.t, g.dir, branchd, "counters", "status", g.pid), "are on") })
	return daemon
}

func stop(daemon *exec.Cmd) {
	must(0, daemon.Process.Signal(syscall.SIGTERM))
	must(0, daemon.Wait())
}

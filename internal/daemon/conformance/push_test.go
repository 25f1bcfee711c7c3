package conformance

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"connectrpc.com/connect"
	googlev1 "github.com/grafana/pyroscope/api/gen/proto/go/google/v1"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
)

// The target takes each of its decisions once each way, which is too many samples for one push.
const functions, decisionsEach = 500, 40

func program() string {
	var text, calls strings.Builder
	text.WriteString("package main\nimport \"os\"\nvar sum int\n")
	for f := range functions {
		fmt.Fprintf(&text, "func f%d(b bool) {\n%s}\n", f, strings.Repeat("if b { sum++ }\n", decisionsEach))
		fmt.Fprintf(&calls, "f%d(true); f%[1]d(false)\n", f)
	}
	const line = "os.Stdout.WriteString(\"\\n\"); os.Stdin.Read(make([]byte, 1))\n"
	return text.String() + "func main() {\n" + line + calls.String() + line + "}\n"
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

func TestPushesMeetPyroscopesLimits(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	dir := t.TempDir()
	branchd := filepath.Join(dir, "branchd")
	run(t, "../../..", "go", "build", "-buildvcs=false", "-o", branchd, "./cmd/branchd")
	must(0, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/case\n\ngo 1.26\n"), 0o600))
	must(0, os.WriteFile(filepath.Join(dir, "main.go"), []byte(program()), 0o600))
	run(t, dir, branchd, "go", "build", "-o", "shop", ".")
	target := exec.Command(filepath.Join(dir, "shop"))
	input, output := must(target.StdinPipe()), bufio.NewReader(must(target.StdoutPipe()))
	start(t, target)
	must(output.ReadByte())
	pid := fmt.Sprint(target.Process.Pid)

	r := &receiver{
		troubles: []connect.Code{connect.CodeResourceExhausted, connect.CodeInternal, connect.CodeUnavailable},
		stored:   map[string]*googlev1.Profile{},
	}
	mux := http.NewServeMux()
	mux.Handle(pushv1connect.NewPusherServiceHandler(r))
	server := httptest.NewServer(mux)
	defer server.Close()
	daemon := exec.Command(branchd, "serve", "--state-dir", filepath.Join(dir, "state"), "--socket=none", "--pid", pid,
		"--window=1s", "--max-cpu=100%", "--push-url", server.URL, "--push-tenant=shop", "--label=env=test")
	daemon.Stderr = os.Stderr
	start(t, daemon)
	eventually(t, "the lease", func() bool { return strings.Contains(run(t, dir, branchd, "counters", "status", pid), "are on") })
	must(input.Write([]byte("\n")))
	must(output.ReadByte())

	const want = 2 * functions * decisionsEach
	eventually(t, "the pushes", func() bool { return r.total("branches") >= want })
	must(0, daemon.Process.Signal(syscall.SIGTERM))
	must(0, daemon.Wait())
	if got, calls := r.total("branches"), r.total("calls"); got != want || calls != 2*functions || len(r.stored) < 3 || len(r.faults) > 0 {
		t.Errorf("%d pushes hold %d branches of %d, and %d calls; refused: %v", len(r.stored), got, want, calls, r.faults)
	}
}

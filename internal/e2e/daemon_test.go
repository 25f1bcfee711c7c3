package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/testenv"
)

const daemonToken = "0123456789abcdef0123"

// A daemon is a running `branchd serve`, with its state, its socket and its log in one folder.
type daemon struct {
	t      *testing.T
	cmd    *exec.Cmd
	dir    string
	client *http.Client
}

// serveArgs never leave a path at its default. Windows are short, and the budget does not bind.
func serveArgs(dir string, args ...string) []string {
	return append([]string{
		"serve", "--state-dir", filepath.Join(dir, "state"), "--socket", filepath.Join(dir, "socket"),
		"--window=200ms", "--scan-interval=50ms", "--max-cpu=1000%", "--host=here",
	}, args...)
}

func newDaemon(t *testing.T, args ...string) *daemon {
	t.Helper()
	return daemonIn(t, openDir(t), args...)
}

func daemonIn(t *testing.T, dir string, args ...string) *daemon {
	t.Helper()
	return startDaemon(t, dir, command(dir, branchd, serveArgs(dir, args...)...))
}

func startDaemon(t *testing.T, dir string, cmd *exec.Cmd) *daemon {
	t.Helper()
	testenv.NeedRoot(t)
	log, err := os.Create(filepath.Join(dir, "log"))
	check(t, err)
	defer log.Close()
	cmd.Stderr = log
	testenv.Start(t, withEnv(cmd, "BRANCHD_TOKEN="+daemonToken))
	d := &daemon{t, cmd, dir, clientOfSocket(filepath.Join(dir, "socket"))}
	t.Cleanup(func() {
		if d.client.CloseIdleConnections(); t.Failed() {
			t.Log(d.log())
		}
	})
	eventually(t, "the daemon to listen", func() bool {
		if log := d.log(); strings.Contains(log, "branchd: ") {
			t.Fatal(log)
		}
		return strings.Contains(d.log(), "msg=listening")
	})
	return d
}

func clientOfSocket(path string) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		},
	}}
}

func (d *daemon) log() string { return readFile(d.t, filepath.Join(d.dir, "log")) }

// address is the one that `--listen 127.0.0.1:0` got.
func (d *daemon) address() (address string) {
	eventually(d.t, "the port", func() bool {
		address = regexp.MustCompile(`listening address=127\.0\.0\.1:\d+\n`).FindString(d.log())
		return address != ""
	})
	return strings.TrimSpace(strings.TrimPrefix(address, "listening address="))
}

// call makes a request such as "GET /targets" on the Unix socket. A failure has status 0.
func (d *daemon) call(request string) (status int, body string) {
	method, path, _ := strings.Cut(request, " ")
	r, _ := http.NewRequest(method, "http://localhost"+path, nil)
	return answerTo(d.client, r)
}

func answerTo(client *http.Client, r *http.Request) (status int, body string) {
	response, err := client.Do(r)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

func (d *daemon) want(request string, status int, parts ...string) string {
	d.t.Helper()
	got, body := d.call(request)
	if got != status {
		d.t.Fatalf("%s: status %d, want %d: %.300s", request, got, status, body)
	}
	wantText(d.t, body, parts...)
	return body
}

type daemonTarget struct {
	PID                int
	Labels             map[string]string
	Sampling, Counting bool
}

func (d *daemon) targets() []daemonTarget {
	d.t.Helper()
	var list struct{ Targets []daemonTarget }
	check(d.t, json.Unmarshal([]byte(d.want("GET /targets", 200)), &list))
	return list.Targets
}

// awaitTargets waits until just these are sampled, and counted if they have counters.
func (d *daemon) awaitTargets(counting bool, services ...*service) {
	d.t.Helper()
	eventually(d.t, "the targets", func() bool {
		ready := map[string]bool{}
		for _, target := range d.targets() {
			ready[strconv.Itoa(target.PID)] = target.Sampling && target.Counting == counting
		}
		for _, s := range services {
			if !ready[s.pid] {
				return false
			}
		}
		return len(ready) == len(services)
	})
}

func (d *daemon) metric(name string) (value float64) {
	d.t.Helper()
	_, rest, _ := strings.Cut(d.want("GET /metrics", 200), "\n"+name+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		d.t.Fatalf("no metric %s: %v", name, err)
	}
	return value
}

// awaitMore waits until a metric has risen by n.
func (d *daemon) awaitMore(name string, n float64) {
	d.t.Helper()
	goal := d.metric(name) + n
	slowly(d.t, name, func() bool { return d.metric(name) >= goal })
}

// slowly is eventually, for a question that is dear to ask.
func slowly(t *testing.T, what string, done func() bool) {
	t.Helper()
	eventually(t, what, func() bool {
		if done() {
			return true
		}
		time.Sleep(40 * time.Millisecond)
		return false
	})
}

func (d *daemon) stop() {
	d.t.Helper()
	check(d.t, d.cmd.Process.Signal(syscall.SIGTERM))
	check(d.t, d.cmd.Wait())
}

func (d *daemon) kill() {
	check(d.t, d.cmd.Process.Kill())
	_ = d.cmd.Wait()
}

func (d *daemon) files(service string) []string {
	files, _ := filepath.Glob(filepath.Join(d.dir, "state/profiles", service, "*.pb.gz"))
	return files
}

func sumOfFiles(t *testing.T, files []string) (report jsonReport) {
	t.Helper()
	check(t, json.Unmarshal([]byte(succeed(t, command("", branchd, append([]string{"report", "--format", "json"}, files...)...))), &report))
	return report
}

// reportOf reads the body of an answer as a profile.
func reportOf(t *testing.T, body string) jsonReport {
	t.Helper()
	path := filepath.Join(openDir(t), "answer.pb.gz")
	writeFile(t, path, body)
	return readReport(t, path)
}

// smallService builds testdata/programs/selected, whose windows cost far less than the service's.
func smallService(t *testing.T) string {
	return sharedProgram(t, "selected", func(path string) {
		dir := newModule(t, map[string]string{"main.go": readFile(t, "testdata/programs/selected/main.go")})
		succeed(t, command(dir, branchd, "go", "build", "-o", path, "."))
	})
}

func newSmallService(t *testing.T) *service { return startService(t, exec.Command(smallService(t))) }

// ownCopy copies a program to a path that only the calling test runs.
func ownCopy(t *testing.T, program, name string) string {
	path := filepath.Join(openDir(t), name)
	// By another process, as a descriptor open for writing here could pass to a child and make the file busy.
	succeed(t, command("", "cp", program, path))
	return path
}

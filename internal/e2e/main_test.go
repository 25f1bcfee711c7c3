package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// branchd is the binary under test, in a folder that every user can read.
var branchd, sharedDir string

func TestMain(m *testing.M) {
	if runtime.GOARCH != "amd64" {
		fmt.Println("skipped: counters need amd64")
		return
	}
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	var err error
	if sharedDir, err = os.MkdirTemp("", "branchd-e2e"); err == nil {
		defer os.RemoveAll(sharedDir)
		programsDir = cmp.Or(os.Getenv("BRANCHD_TEST_PROGRAMS"), sharedDir)
		branchd = filepath.Join(programsDir, "branchd")
		if err = os.Chmod(sharedDir, 0o755); err == nil && !exists(branchd) {
			err = buildBranchd(branchd)
		}
	}
	if err != nil {
		fmt.Println(err)
		return 1
	}
	return m.Run()
}

func buildBranchd(path string, flags ...string) error {
	// Without the commit in it, it keeps its build id, and so go's cache of prepared packages.
	cmd := exec.Command("go", append(append([]string{"build", "-buildvcs=false", "-o", path}, flags...), "../../cmd/branchd")...)
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building branchd: %w\n%s", err, output)
	}
	return nil
}

// openDir returns a temporary folder that every user can write.
func openDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp(sharedDir, "")
	check(t, err)
	check(t, os.Chmod(dir, 0o777))
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// newModule returns a folder with the given files. All such modules have one path,
// so that they share the runtime and library that the first one compiled.
func newModule(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := openDir(t)
	writeFile(t, filepath.Join(dir, "go.mod"), "module example.com/case\n\ngo 1.26\n")
	for name, text := range files {
		writeFile(t, filepath.Join(dir, name), text)
	}
	return dir
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func command(dir, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	return cmd
}

func withEnv(cmd *exec.Cmd, env ...string) *exec.Cmd {
	cmd.Env = append(cmd.Environ(), env...)
	return cmd
}

const nobody = 65534

func asNobody(cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd
}

// An ending is what a command printed, and its status as a shell gives it.
type ending struct {
	stdout, stderr string
	status         int
}

// begin starts a command, and returns the function that waits for it.
func begin(t *testing.T, cmd *exec.Cmd) func() ending {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return func() ending {
		_ = cmd.Wait()
		status := cmd.ProcessState.ExitCode()
		if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
			status = 128 + int(wait.Signal())
		}
		return ending{stdout.String(), stderr.String(), status}
	}
}

func run(t *testing.T, cmd *exec.Cmd) ending {
	t.Helper()
	return begin(t, cmd)()
}

// succeed runs a command that must succeed, and without a warning from branchd.
func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	end := run(t, cmd)
	if end.status != 0 || strings.Contains(end.stderr, "branchd: warning") {
		t.Fatalf("%v: status %d\n%s%s", cmd.Args, end.status, end.stdout, end.stderr)
	}
	return end.stdout
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	text = strings.Join(strings.Fields(text), " ") // notes are wrapped
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

type decision struct {
	File, Function, Kind, Evidence string
	Line, Column                   int
	Bound                          uint64
	Outcomes                       []struct {
		Name  string
		Count uint64
	}
}

// String gives the decision as a want comment has it.
func (d decision) String() string {
	text := d.Kind
	for _, o := range d.Outcomes {
		text += fmt.Sprint(" ", o.Count)
	}
	return text
}

type jsonReport struct {
	Decisions []decision
	Functions []struct {
		Function string
		Calls    uint64
	}
	Values []struct {
		File   string
		Line   int
		Count  uint64
		Values []struct {
			Value string
			Share float64
		}
	}
	Notes []string
}

func readReport(t *testing.T, profile string) jsonReport {
	t.Helper()
	var report jsonReport
	check(t, json.Unmarshal([]byte(succeed(t, command("", branchd, "report", "--format", "json", profile))), &report))
	return report
}

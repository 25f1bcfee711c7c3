package stacks

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/testenv"
)

// fixturesVariable hands the built programs to a copy of the tests run as nobody.
const fixturesVariable = "BRANCHD_TEST_FIXTURES"

var fixtures = os.Getenv(fixturesVariable)

var fast = Options{Frequency: 1000, Hooks: Hooks{
	IsHelper: func(function string) bool { return strings.Contains(function, "_branchd_") },
	IsTool: func(program string, startedByTool bool) bool {
		name := filepath.Base(program)
		return name == "go" || startedByTool && name != "spin" && name != "tested.test"
	},
}}

func TestMain(m *testing.M) {
	if fixtures == "" {
		var err error
		if fixtures, err = os.MkdirTemp("", "stacks"); err != nil {
			panic(err)
		}
		defer os.RemoveAll(fixtures)
	}
	m.Run()
}

// fixture builds a program once.
func fixture(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(fixtures, name)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	build := map[string][]string{
		"spin":      {"go", "build", "-ldflags=-s -w", "-o", path, "./testdata/spin"},
		"target":    {"gcc", "-g", "-pthread", "-no-pie", "-o", path, "testdata/target.c", "-ldl"},
		"frames":    {"gcc", "-O2", "-fomit-frame-pointer", "-fno-builtin", "-pthread", "-o", path, "testdata/frames.c"},
		"musl":      {"musl-gcc", "-O2", "-fno-builtin", "-o", path, "testdata/frames.c"},
		"cgo":       {"go", "build", "-o", path, "./testdata/cgo"},
		"names":     {"gcc", "-O2", "-g", "-Wl,-z,separate-code,-z,max-page-size=0x200000,--build-id=0x" + namesID, "-o", path, "testdata/names.c"},
		"runtime":   {"gcc", "-O2", "-o", path, "testdata/runtime.c"},
		"plugin.so": {"gcc", "-s", "-shared", "-fPIC", "-o", path, "testdata/plugin.c"},
	}[name]
	if out, err := exec.Command(testenv.NeedProgram(t, build[0]), build[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", build, err, out)
	}
	return path
}

func copyFile(t *testing.T, from, to string) string {
	t.Helper()
	// By another process, or a fork here could hold the copy open and make it busy.
	if out, err := exec.Command("cp", from, to).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return to
}

// A target is a fixture that is ready, and waits to be let go.
type target struct {
	cmd     *exec.Cmd
	input   io.Closer
	process *process.Process
}

func start(t *testing.T, cmd *exec.Cmd) *target {
	t.Helper()
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	testenv.Start(t, cmd)
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	p, err := process.Open(cmd.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return &target{cmd, input, p}
}

// record samples the target until it exits.
func (x *target) record(t *testing.T) branch.Samples {
	t.Helper()
	return x.recordWith(t, fast)
}

func (x *target) recordWith(t *testing.T, o Options) branch.Samples {
	t.Helper()
	r, err := Attach([]*process.Process{x.process}, o)
	if err != nil {
		t.Fatal(err)
	}
	x.input.Close()
	if err := x.cmd.Wait(); err != nil {
		t.Error(err)
	}
	samples := r.Finish()
	if want := map[bool]string{true: "(eBPF)", false: "(perf ring)"}[Probe()[1].OK]; !strings.HasSuffix(samples.Event, want) {
		t.Errorf("the event is %q, want %s", samples.Event, want)
	}
	if total := timeIn(samples, "") - unsampled(samples); time.Duration(r.Count())*samples.Period != total || samples.Lost != 0 {
		t.Errorf("Count is %d and Lost %d, for %v of stacks", r.Count(), samples.Lost, total)
	}
	return samples
}

func names(stack branch.Stack) (names []string) {
	for _, location := range stack.Locations {
		for _, frame := range location.Frames {
			names = append(names, frame.Function)
		}
	}
	return names
}

// timeIn sums the stacks that hold a function, or all of them for "".
func timeIn(samples branch.Samples, function string) (total time.Duration) {
	for _, stack := range samples.Stacks {
		if function == "" || slices.Contains(names(stack), function) {
			total += stack.CPU
		}
	}
	return total
}

// unsampled is the time in the kernel that an ordinary user is only told of.
func unsampled(samples branch.Samples) (total time.Duration) {
	for _, stack := range samples.Stacks {
		if stack.Count == 0 {
			total += stack.CPU
		}
	}
	return total
}

// wantTime checks the time in a function that burns so much CPU by its own clock.
// The bounds catch a thread that is missed or sampled twice, and allow for a host
// that steals time.
func wantTime(t *testing.T, samples branch.Samples, function string, ms time.Duration) {
	t.Helper()
	if got, want := timeIn(samples, function), ms*time.Millisecond; got < want*6/10 || got > want*16/10 {
		t.Errorf("%v in %q, want about %v; %v in all, notes %q", got, function, want, timeIn(samples, ""), samples.Notes)
	}
}

// rerun runs some of these tests as nobody, under limits that the shell sets.
func rerun(t *testing.T, tests, limits string, env ...string) {
	t.Helper()
	testenv.NeedRoot(t)
	for _, name := range []string{"spin", "target", "plugin.so"} {
		fixture(t, name)
	}
	if err := os.Chmod(fixtures, 0o755); err != nil {
		t.Fatal(err)
	}
	self := copyFile(t, os.Args[0], filepath.Join(fixtures, "tests"))
	cmd := exec.Command("sh", "-c", fmt.Sprintf(`%s && exec "$0" -test.v -test.run "$1"`, limits), self, tests)
	cmd.Dir = fixtures
	cmd.Env = append(os.Environ(), append(env, fixturesVariable+"="+fixtures, "TMPDIR=/tmp")...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Fatalf("%v\n%s", err, out)
	}
}

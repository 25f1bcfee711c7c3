package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

// Even a machine with no PMU is asked for hardware events, so what branchd asks for shows the flag at work.
func TestHardwareEventsCanBeTurnedOff(t *testing.T) {
	testenv.NeedRoot(t)
	strace := testenv.NeedProgram(t, "strace")
	sleeper := exec.Command("sleep", "600")
	testenv.Start(t, sleeper)
	pid := strconv.Itoa(sleeper.Process.Pid)
	traced := func(dir string, args ...string) *exec.Cmd {
		return command(dir, strace, append([]string{"-Df", "--seccomp-bpf", "-e", "trace=perf_event_open", "-o", "calls", branchd}, args...)...)
	}
	finish := func(args ...string) func(string) {
		return func(dir string) { succeed(t, traced(dir, args...)) }
	}
	serve := func(settings string, env ...string) func(string) {
		return func(dir string) {
			writeFile(t, filepath.Join(dir, "branchd.yaml"), "no-counters: true\n"+settings)
			d := startDaemon(t, dir, withEnv(traced(dir, serveArgs(dir, "--pid", pid, "--config", "branchd.yaml")...), env...))
			d.awaitMore("branchd_windows_total", 1)
			d.stop()
		}
	}
	for _, c := range []struct {
		name     string
		do       func(dir string)
		hardware bool
	}{
		{"attach", finish("attach", pid, "-d", "10ms"), true},
		{"attach with the flag", finish("attach", pid, "-d", "10ms", "--probe", "--no-hardware-events"), false},
		{"run with the flag", finish("run", "--no-hardware-events", "true"), false},
		{"serve", serve(""), true},
		{"serve with the key", serve("no-hardware-events: true\n"), false},
		{"serve with the variable", serve("", "BRANCHD_NO_HARDWARE_EVENTS=true"), false},
	} {
		dir := openDir(t)
		c.do(dir)
		calls := readFile(t, filepath.Join(dir, "calls"))
		wantText(t, calls, "PERF_COUNT_SW_CPU_CLOCK")
		if asked := regexp.MustCompile(`PERF_TYPE_(HARDWARE|RAW)`).MatchString(calls); asked != c.hardware {
			t.Errorf("%s asked for hardware events: %v, want %v", c.name, asked, c.hardware)
		}
	}
}

func TestServeChargesItsSamples(t *testing.T) {
	busy := exec.Command("sh", "-c", "while :; do :; done")
	testenv.Start(t, busy)
	d := newDaemon(t, "--pid", strconv.Itoa(busy.Process.Pid), "-F=500")
	slowly(t, "samples to be charged", func() bool { return d.metric("branchd_sampling_cost_seconds") > 0 })
}

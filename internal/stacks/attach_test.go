package stacks

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/testenv"
)

func TestAttachCoversThreadsButNotChildren(t *testing.T) {
	for _, idle := range []string{"0", "1100"} {
		t.Run(idle+" idle threads", func(t *testing.T) {
			t.Setenv("IDLE", idle)
			samples := start(t, exec.Command(fixture(t, "target"), "threads")).record(t)
			wantTime(t, samples, "in_old_thread", 200)
			wantTime(t, samples, "in_new_thread", 200)
			wantTime(t, samples, "in_child", 0)
			if ring := strings.Contains(samples.Event, "ring"); ring != (len(samples.Notes) == 1) || len(samples.Notes) > 1 {
				t.Errorf("with %s the notes are %q", samples.Event, samples.Notes)
			}
		})
	}
}

func TestAttachAfterMainThreadExited(t *testing.T) {
	wantTime(t, start(t, exec.Command(fixture(t, "target"), "orphan")).record(t), "in_new_thread", 200)
}

func TestAttachFollowsExec(t *testing.T) {
	// Both programs are linked at the same address.
	samples := start(t, exec.Command(fixture(t, "target"), "exec", fixture(t, "spin"))).record(t)
	wantTime(t, samples, "in_main", 200)
	wantTime(t, samples, "main.main", 200)
}

func TestAttachSeesLateLibrary(t *testing.T) {
	// With so many threads, mappings are polled for rather than reported.
	for _, idle := range []int{0, 4200 / runtime.NumCPU()} {
		t.Run(strconv.Itoa(idle)+" idle threads", func(t *testing.T) {
			t.Setenv("IDLE", strconv.Itoa(idle))
			samples := start(t, exec.Command(fixture(t, "target"), "dlopen", fixture(t, "plugin.so"))).record(t)
			if idle == 0 {
				wantTime(t, samples, "in_plugin", 500)
			} else if timeIn(samples, "in_plugin") == 0 {
				t.Errorf("the library was never seen; notes %q", samples.Notes)
			}
		})
	}
}

func TestAttachNamesVDSO(t *testing.T) {
	samples := start(t, exec.Command(fixture(t, "target"), "vdso")).record(t)
	seen := false
	for _, stack := range samples.Stacks {
		if leaf := stack.Locations[0]; leaf.Mapping != nil && leaf.Mapping.File == vdsoName {
			if seen = true; len(leaf.Frames) == 0 {
				t.Errorf("no name at %#x", leaf.Address)
			}
		}
	}
	if !seen {
		t.Error("no sample in the vdso")
	}
}

func TestAttachToReplacedProgram(t *testing.T) {
	program := copyFile(t, fixture(t, "target"), filepath.Join(t.TempDir(), "program"))
	x := start(t, exec.Command(program, "burn"))
	if err := os.Rename(copyFile(t, fixture(t, "spin"), program+".new"), program); err != nil {
		t.Fatal(err)
	}
	wantTime(t, x.record(t), "in_main", 200)
}

func TestGoStacks(t *testing.T) {
	own := filepath.Join(t.TempDir(), "own.pprof")
	samples := start(t, exec.Command(fixture(t, "spin"), own)).record(t)
	whole := []string{"main.frameless", "main.framed", "main.inlined", "main.generic[go.shape.int]", "main.worker.work", "main.main", "runtime.main"}
	startLines, leaves := map[string]int{}, map[string]bool{}
	for _, stack := range samples.Stacks {
		got := names(stack)
		if strings.Contains(strings.Join(got, " "), "_branchd_") {
			t.Errorf("a helper shows in %v", got)
		}
		if len(got) == 0 || !slices.Contains(whole[:4], got[0]) {
			continue
		}
		leaves[got[0]] = true
		if want := whole[slices.Index(whole, got[0]):]; !slices.Equal(got, want) {
			t.Errorf("at %#x:\n got %v\nwant %v", stack.Locations[0].Address, got, want)
		}
		for _, location := range stack.Locations {
			for _, frame := range location.Frames {
				startLines[frame.Function] = frame.StartLine
			}
		}
	}
	if !leaves["main.frameless"] || !leaves["main.inlined"] {
		t.Errorf("leaves: %v", leaves)
	}

	// go build -pgo matches by these two.
	data, err := os.ReadFile(own)
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := profile.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range whole {
		if !slices.ContainsFunc(theirs.Function, func(f *profile.Function) bool { return f.Name == name && int(f.StartLine) == startLines[name] }) {
			t.Errorf("runtime/pprof has no %s that starts at line %d", name, startLines[name])
		}
	}
}

func TestContainer(t *testing.T) {
	testenv.NeedRoot(t)
	// The program lies on a file system that only its own mount namespace has.
	cmd := exec.Command("sh", "-c", `mount -t tmpfs none "$1" && cp "$2" "$1/p" && exec "$1/p" threads`, "sh", t.TempDir(), fixture(t, "target"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	samples := start(t, cmd).record(t)
	wantTime(t, samples, "in_new_thread", 200)
	wantTime(t, samples, "in_child", 0)
}

func TestInsideOwnPIDNamespace(t *testing.T) {
	testenv.NeedRoot(t)
	fixture(t, "target")
	cmd := exec.Command(testenv.NeedProgram(t, "unshare"), "--pid", "--fork", "--mount-proc", os.Args[0], "-test.run=^TestContainer$|^TestLaunchFollows")
	cmd.Env = append(os.Environ(), fixturesVariable+"="+fixtures)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestUnprivileged(t *testing.T) {
	x := start(t, exec.Command(fixture(t, "target"), "burn"))
	rerun(t, "^Test(Attach(After|Covers|Follows|Names|ToReplaced)|GoStacks|LaunchFollows|LaunchKeeps|Probe)|^TestAttachSeesLateLibrary$/^0|^TestLimits$",
		"ulimit -l 64", "FOREIGN_PID="+strconv.Itoa(x.process.PID()))
}

// TestLimits checks what an ordinary user is told.
func TestLimits(t *testing.T) {
	pid, err := strconv.Atoi(os.Getenv("FOREIGN_PID"))
	if err == nil {
		foreign, err := process.Open(pid)
		if err != nil {
			t.Fatal(err)
		}
		defer foreign.Close()
		if _, err := Attach([]*process.Process{foreign}, fast); err == nil || !strings.Contains(err.Error(), "sudo") {
			t.Errorf("attaching to root's process: %v", err)
		}
	}

	t.Setenv("IDLE", "400")
	x := start(t, exec.Command(fixture(t, "target"), "burn"))
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) }()
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: uint64(250 + 3*runtime.NumCPU()), Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	samples := x.record(t)
	wantTime(t, samples, "in_main", 200)
	if strings.Contains(samples.Event, "eBPF") {
		return // whose timers need no descriptor for each thread
	}
	if notes := samples.Notes.String(); !strings.Contains(notes, "threads were not sampled") || !strings.Contains(notes, "ulimit") {
		t.Errorf("with too few descriptors the notes are %q", notes)
	}
}

func TestProbe(t *testing.T) {
	checks := Probe()
	for i, name := range []string{"PMU", "eBPF", "perf events"} {
		if c := checks[i]; c.Name != name || c.Detail == "" || !c.OK && c.Remedy == "" {
			t.Errorf("check %d is %+v", i, c)
		}
	}
	if ebpf := checks[1]; ebpf.OK != (os.Geteuid() == 0) || !ebpf.OK && ebpf.Detail != "not permitted" {
		t.Errorf("as user %d: %+v", os.Geteuid(), ebpf)
	}
}

func TestNothingLeaks(t *testing.T) {
	target := fixture(t, "target")
	open := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(entries)
	}
	both := func(t *testing.T) {
		start(t, exec.Command(target, "burn")).record(t)
		launch(t, exec.Command(target, "burn"))
	}
	before := open()
	t.Run("record", both)
	if after := open(); after > before+2 { // the runtime's poller may have started
		t.Errorf("%d descriptors before, %d after", before, after)
	}
}

package e2e

import (
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
	"github.com/branchd/branchd/internal/testenv"
	"github.com/branchd/branchd/merge"
	"github.com/branchd/branchd/pprofexport"
)

type countedFunction struct {
	Binary, Function, Evidence string
	Calls, Bound               uint64
	Jumps                      []countedJump
}

type countedJump struct {
	Taken    uint64
	NotTaken uint64 `json:"not_taken"`
}

type exactReport struct {
	Functions []countedFunction `json:"machine_functions"`
	Skipped   []struct{ File, Reason string }
	Notes     []string
	Samples   int
	Broken    int `json:"broken_samples"`
}

func readExact(t *testing.T, profiles ...string) (r exactReport) {
	t.Helper()
	check(t, json.Unmarshal([]byte(succeed(t, command("", branchd, append([]string{"report", "--format", "json"}, profiles...)...))), &r))
	return r
}

func (r exactReport) function(name string) (f countedFunction) {
	if i := slices.IndexFunc(r.Functions, func(f countedFunction) bool { return strings.TrimPrefix(f.Function, "main.") == name }); i >= 0 {
		return r.Functions[i]
	}
	return f
}

// splits counts the jumps that went one way so often, and the other way so often.
func (f countedFunction) splits(one, other uint64) (n int) {
	for _, j := range f.Jumps {
		if j.Taken == one && j.NotTaken == other || j.Taken == other && j.NotTaken == one {
			n++
		}
	}
	return n
}

// wantWork is for the requests "work N" that add up to n.
func (r exactReport) wantWork(t *testing.T, requests, n uint64) {
	t.Helper()
	if f := r.function("known"); f.Evidence != "exact" || f.Calls != 4*requests || f.splits(n, 3*n) != 1 {
		t.Errorf("known has %+v, not %d calls and a jump of %d to %d; notes: %q", f, 4*requests, n, 3*n, r.Notes)
	}
}

func (s *service) attachExact(args ...string) *window {
	s.t.Helper()
	return s.attachBy(command("", branchd, slices.Concat([]string{"attach", "--exact", s.pid}, s.ownCode(), args)...))
}

// ownCode spares a test the seconds that it takes to describe all of Go's library.
func (s *service) ownCode() []string {
	if _, err := buildinfo.ReadFile(s.cmd.Path); err == nil {
		return []string{"--include", "main"}
	}
	return nil
}

func (w *window) endExact() exactReport {
	w.t.Helper()
	w.interrupt()
	return readExact(w.t, w.profile)
}

func eachHostile(t *testing.T, test func(*testing.T, *service)) {
	t.Run("c++", func(t *testing.T) { test(t, startService(t, hostileCxx(t))) })
	for goCommand := range strings.SplitSeq(*goCommands, ",") {
		t.Run("go", func(t *testing.T) { test(t, startService(t, hostileGo(t, goCommand))) })
	}
}

func TestExactUnderThreadsSignalsFaultsAndForks(t *testing.T) {
	eachHostile(t, func(t *testing.T, s *service) {
		s.do("signals 1000")
		s.do("load 109") // in C++, not the jobs whose counters move the stack pointer
		w := s.attachExact("-F", "999")
		s.do("work 40000000")
		s.do("work 400")
		r := w.endExact()
		r.wantWork(t, 2, 40000400)
		if r.Broken > r.Samples/20 {
			t.Errorf("%d of %d stacks are broken", r.Broken, r.Samples)
		}
		wantText(t, succeed(t, command("", branchd, "report", "--function", "known", w.profile)), "Hottest functions")
		wantAsItWas(t, s.cmd.Process.Pid)
	})
}

// Half of the calls end in mid-function, by a fault whose handler never returns there.
func TestExactWhenAFaultEndsAFunction(t *testing.T) {
	test := func(t *testing.T, s *service) {
		w := s.attachExact()
		s.do("faults 4000")
		if f := w.endExact().function("faulting"); f.Evidence != "exact" || f.Calls != 4000 || f.splits(1000, 3000)+f.splits(1000, 1000) == 0 || f.splits(0, 4000) > 1 {
			t.Errorf("got %+v", f)
		}
	}
	eachHostile(t, test)
	test(t, startService(t, hostileCxx(t, "uncounted-handler")))
}

// The windows begin and end within a loop that never calls, and so hold just what the loop did in all.
func TestExactWindowsOfARunningLoopAddUp(t *testing.T) {
	eachHostile(t, func(t *testing.T, s *service) {
		p, err := process.Open(s.cmd.Process.Pid)
		check(t, err)
		defer p.Close()
		recorder, settings := record.New(p, record.Options{Chosen: pattern.Set{Include: s.ownCode()[min(1, len(s.ownCode())):]}}), record.Settings{Exact: true, NoSamples: true}
		defer recorder.Close()
		s.do("signals 1000")
		check(t, recorder.Start(settings))
		done := make(chan struct{})
		go func() { defer close(done); s.do("work 100000000") }()
		var sum merge.Sum
		for running := true; running; {
			select {
			case <-done:
				running = false
			case <-time.After(20 * time.Millisecond):
			}
			sum.Add(recorder.Cut(settings)(true).Profile)
		}
		file, err := os.Create(filepath.Join(openDir(t), "sum.pb.gz"))
		check(t, err)
		check(t, pprofexport.Write(file, sum.Profile()))
		check(t, file.Close())
		readExact(t, file.Name()).wantWork(t, 1, 100000000)
	})
}

func TestExactCountsALoopThatIsAlreadyRunning(t *testing.T) {
	eachHostile(t, func(t *testing.T, s *service) {
		fmt.Fprintln(s.input, "work 4000000000000")
		profile := filepath.Join(openDir(t), "out.pb.gz")
		succeed(t, command("", branchd, append([]string{"attach", "--exact", s.pid, "-d", "100ms", "-o", profile}, s.ownCode()...)...))
		f := readExact(t, profile).function("known")
		// Each of the four threads is within one round of the loop at each end.
		even := slices.ContainsFunc(f.Jumps, func(j countedJump) bool {
			rare, common := int64(min(j.Taken, j.NotTaken)), int64(max(j.Taken, j.NotTaken))
			return rare > 1000 && max(3*rare-common, common-3*rare) <= 12
		})
		if f.Evidence != "exact" || f.Calls != 0 || !even {
			t.Errorf("got %+v", f)
		}
	})
}

func TestExactAttachmentsShare(t *testing.T) {
	s := startService(t, hostileCxx(t))
	first := s.attachExact()
	s.do("work 400")
	second := s.attachExact()
	s.do("work 4000")
	plain := succeed(t, command(openDir(t), branchd, "attach", s.pid, "-d", "10ms"))
	first.endExact().wantWork(t, 2, 4400)
	wantText(t, s.counters("status"), "are on")
	s.do("work 40000")
	second.endExact().wantWork(t, 2, 44000)
	wantText(t, plain, "attach with --exact")
	wantAsItWas(t, s.cmd.Process.Pid)
}

func TestExactHandlersSeeTheOriginalStack(t *testing.T) {
	s := startService(t, hostileCxx(t))
	s.do("signals 1000")
	w := s.attachExact()
	s.do("traces 30")
	// Many of its signals come amid an increment that keeps the flags.
	s.do("compare 2000")
	if f := w.endExact().function("comparing"); f.Calls != 2000 || f.splits(21429*2000, 28571*2000) != 1 || f.splits(7143*2000, 21428*2000) != 1 {
		t.Errorf("got %+v", f)
	}
}

func TestExactRestoresAnOrphan(t *testing.T) {
	s := startService(t, hostileCxx(t))
	w := s.attachExact()
	fmt.Fprintln(s.input, "orphan 0")
	s.output.Scan()
	orphan, err := strconv.Atoi(s.output.Text())
	check(t, err)
	defer func() { _ = syscall.Kill(orphan, syscall.SIGKILL) }()
	s.expect("ok")
	if differenceIn(orphan) == "" {
		t.Fatal("the orphan was never patched")
	}
	s.do("work 400")
	w.endExact().wantWork(t, 1, 400)
	wantAsItWas(t, orphan)
	check(t, syscall.Kill(orphan, 0))
}

func TestExactWhenALibraryIsUnloaded(t *testing.T) {
	s := startService(t, hostileCxx(t))
	s.do("load 128")
	s.do("verify 128")
	w := s.attachExact()
	s.do("verify 128")
	s.do("reload 1")
	s.do("verify 128")
	s.do("work 400")
	r := w.endExact()
	r.wantWork(t, 1, 400)
	if f := r.function("plugged"); f.Evidence != "partial" || f.Calls == 0 {
		t.Errorf("got %+v", f)
	}
	wantText(t, strings.Join(r.Notes, " "), "plugin was unloaded")
}

func TestExactCountsOutliveTheTarget(t *testing.T) {
	s := startService(t, hostileCxx(t))
	w := s.attachExact()
	s.do("work 400")
	check(t, s.cmd.Process.Kill())
	w.finish()
	if f := readExact(t, w.profile).function("known"); f.Evidence != "derived" || f.Bound == 0 || f.splits(400, 1200) != 1 {
		t.Errorf("got %+v", f)
	}
}

func TestExactChoosesCode(t *testing.T) {
	for _, c := range []struct {
		cmd            *exec.Cmd
		flags          string
		counted, other string
	}{
		{hostileCxx(t), "--include kno*", "known", "faulting"},
		{hostileCxx(t), "--exclude known", "faulting", "known"},
		{hostileCxx(t), "--include libstdc++", "__cxa_throw", "known"},
		{hostileGo(t, "go"), "--include encoding/... --include main.known --exclude encoding/json", "known", "encoding/json.Marshal"},
	} {
		s, profile := startService(t, c.cmd), filepath.Join(openDir(t), "out.pb.gz")
		succeed(t, command("", branchd, append(strings.Fields(c.flags+" --exclude nonesuch -d 10ms"), "attach", "--exact", s.pid, "-o", profile)...))
		r := readExact(t, profile)
		if r.function(c.counted).Evidence != "exact" || r.function(c.other).Evidence != "" {
			t.Errorf("%s: %s has %+v, and %s %+v", c.flags, c.counted, r.function(c.counted), c.other, r.function(c.other))
		}
		wantText(t, strings.Join(r.Notes, " "), "--exclude nonesuch matches no code")
	}
}

func TestExactRefusesWhatIsNotKnownToBeSafe(t *testing.T) {
	breakpoint := startService(t, exec.Command(buildUnprepared(t, "g++", "-O2", "-pthread", "-static", "hostile.cc")))
	memory, err := os.OpenFile("/proc/"+breakpoint.pid+"/mem", os.O_RDWR, 0)
	check(t, err)
	defer memory.Close()
	const firstCode = 0x401000 // _init, which has run
	_, err = memory.WriteAt([]byte{0xcc}, firstCode)
	check(t, err)
	future := filepath.Join(openDir(t), "future")
	check(t, os.WriteFile(future, []byte(strings.ReplaceAll(readFile(t, hostileGo(t, "go").Path), runtime.Version()[:6], "go1.99")), 0o755))
	sequences := buildUnprepared(t, "g++", "-pthread", "-DSEQUENCES", "hostile.cc")
	node := exec.Command(testenv.JavaScript(t, "node-24"), "-e", "console.log('ready'); process.stdin.on('data', () => console.log('ok'))")
	for _, c := range []struct {
		target *service
		reason string
	}{
		{startService(t, hostileCxx(t, "seccomp-kill")), "its seccomp filter does not allow"},
		{startService(t, hostileCxx(t, "gs")), "it uses the GS register"},
		{startService(t, hostileCxx(t, "shares")), "another process shares its memory"},
		{startService(t, hostileCxx(t, "jit")), "it generates code and handles faults"},
		{startService(t, exec.Command(buildUnprepared(t, "g++", "-pthread", "-DCANCELS", "hostile.cc"))), "it cancels threads"},
		{startService(t, exec.Command(sequences)), "restartable sequences"},
		{startService(t, exec.Command(future)), "only the runtimes of go1.18"},
		{startService(t, exec.Command(buildUnprepared(t, "g++", "-pthread", "-DLIKE_GO", "hostile.cc"))), "does not say which Go built it"},
		{breakpoint, "its code differs from its file"},
		{startService(t, node), "it runs V8"},
	} {
		before := readFile(t, "/proc/"+c.target.pid+"/maps")
		wantText(t, succeed(t, command(openDir(t), branchd, "attach", "--exact", c.target.pid, "-d", "10ms")), "no counts", c.reason)
		if after := readFile(t, "/proc/"+c.target.pid+"/maps"); strings.Count(after, "/dev/zero") != strings.Count(before, "/dev/zero") {
			t.Errorf("%s: it was written to:\n%s", c.reason, after)
		}
		c.target.do("work 4")
	}
	locked := startService(t, hostileCxx(t, "locked"))
	wantText(t, succeed(t, command(openDir(t), branchd, "attach", "--exact", locked.pid, "-d", "10ms")), "it locks all its memory")
	wantAsItWas(t, locked.cmd.Process.Pid)
}

func TestExactUnderAFilterThatAllowsItAndAStop(t *testing.T) {
	s := startService(t, hostileCxx(t, "seccomp-log"))
	check(t, s.cmd.Process.Signal(syscall.SIGSTOP))
	w := s.attachExact()
	if states := s.threadStates(); states != "T" {
		t.Errorf("its threads are %s", states)
	}
	check(t, s.cmd.Process.Signal(syscall.SIGCONT))
	s.do("work 400")
	w.endExact().wantWork(t, 1, 400)
}

func TestExactLeavesAPreparedProgramToItsOwnCounters(t *testing.T) {
	s := newService(t)
	w := s.attachExact()
	s.do("threads 2 400")
	wantMarked(t, w.interrupt(), 800)
}

func TestExactRunNeedsNoRoot(t *testing.T) {
	testenv.NeedRoot(t)
	dir := openDir(t)
	cmd := asNobody(command(dir, branchd, "run", "--exact", "--", hostileCxx(t).Path))
	cmd.Stdin = strings.NewReader("work 400\n")
	succeed(t, cmd)
	readExact(t, filepath.Join(dir, "branchd.pb.gz")).wantWork(t, 1, 400)
}

func TestServeExactInBursts(t *testing.T) {
	s := startService(t, hostileCxx(t))
	d := newDaemon(t, "--pid", s.pid, "--exact", "--burst=20%", "--window=700ms")
	for d.metric("branchd_files_written_total") < 3 {
		s.do("work 20000000")
	}
	d.stop()
	wantAsItWas(t, s.cmd.Process.Pid)
	readExact(t, d.files("hostile")...).wantBurstsOfWork(t)
}

// wantBurstsOfWork is for estimates from the requests "work N".
func (r exactReport) wantBurstsOfWork(t *testing.T) {
	t.Helper()
	f := r.function("known")
	if f.Evidence != "burst" || !slices.ContainsFunc(f.Jumps, func(j countedJump) bool {
		share := float64(min(j.Taken, j.NotTaken)) / float64(j.Taken+j.NotTaken)
		return share > 0.24 && share < 0.26
	}) {
		t.Errorf("got %+v; notes: %q", f, r.Notes)
	}
}

func TestExactRunThatIsKilledLetsItsCommandGo(t *testing.T) {
	cmd := command(openDir(t), branchd, "run", "--exact", "--", hostileGo(t, "go").Path)
	output, err := os.Create(filepath.Join(cmd.Dir, "output"))
	check(t, err)
	defer output.Close()
	cmd.Stdout = output
	testenv.Start(t, cmd)
	held := 0
	eventually(t, "the command to be held", func() bool {
		for _, pid := range familyOf(cmd.Process.Pid) {
			if strings.Contains(readOrEmpty(fmt.Sprintf("/proc/%d/stat", pid)), ") T ") {
				held = pid
			}
		}
		return held != 0
	})
	p, err := os.FindProcess(held)
	check(t, err)
	defer func() { _ = p.Kill() }() // it ends by itself if all is well
	// In an orphaned group the kernel would resume it, but this group has the test in it.
	check(t, cmd.Process.Kill())
	eventually(t, "the command to run", func() bool { return readFile(t, output.Name()) == "ready\n" })
}

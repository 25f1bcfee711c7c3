package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
	"github.com/branchd/branchd/pprofexport"
)

func storedProfile(t *testing.T, path string) *branch.Profile {
	t.Helper()
	p, err := pprofexport.Read(strings.NewReader(readFile(t, path)))
	check(t, err)
	return p
}

func TestServeLosesNothingBetweenWindows(t *testing.T) {
	s := newSmallService(t)
	d := newDaemon(t, "--pid", s.pid, "--window=100ms", "-F=999", "--label=env=test")
	d.awaitTargets(true, s)
	programs := func() (ids []string) {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", d.cmd.Process.Pid))
		for _, file := range files {
			info, _ := os.ReadFile(file)
			if _, id, found := strings.Cut(string(info), "prog_id:"); found {
				ids = append(ids, strings.Fields(id)[0])
			}
		}
		return ids
	}
	d.awaitMore("branchd_windows_total", 3)
	before := programs()
	s.do("trickle 200000000")
	// A request cuts the daemon's own windows, and spans several.
	answer := reportOf(t, d.want("GET /debug/pprof/profile?seconds=0.35&pid="+s.pid, 200))
	wantMarked(t, answer, 0)
	d.awaitMore("branchd_windows_total", 2)
	if after := programs(); len(before) == 0 || fmt.Sprint(before) != fmt.Sprint(after) {
		t.Errorf("the eBPF programs were %v, and are %v", before, after)
	}
	taken := d.metric("branchd_samples_total")
	d.stop()
	wantText(t, s.counters("status"), "are off")

	files := d.files("selected")
	wantMarked(t, sumOfFiles(t, files), 200_000_000)
	var end time.Time
	var samples uint64
	var named int
	for _, file := range files {
		p := storedProfile(t, file)
		if gap := p.Start.Sub(end).Abs(); !end.IsZero() && gap > 20*time.Millisecond || p.Samples.Lost > 0 {
			t.Errorf("%s begins %v from the last one's end, and lost %d samples", file, gap, p.Samples.Lost)
		}
		end = p.Start.Add(p.Duration)
		inWork := false
		for _, stack := range p.Samples.Stacks {
			samples += stack.Count
			inWork = inWork || strings.Contains(fmt.Sprint(stack.Locations[0].Frames), "main.work")
		}
		if inWork {
			named++
		}
	}
	if float64(samples) < taken || float64(samples) > taken+100 || named < 3 {
		t.Errorf("%d windows hold %d samples of %v, and %d of them name main.work", len(files), samples, taken, named)
	}
	tags := succeed(t, command("", "go", append([]string{"tool", "pprof", "-tags"}, files...)...))
	wantText(t, tags, "service_name:", "selected", "host:", "here", "env:", "test")
}

func TestServeJavaScript(t *testing.T) {
	inRuntimes(t, []string{"node-26", "bun"}, func(t *testing.T, runtime string) {
		s := newScriptService(t, runtime)
		d := newDaemon(t, "--pid", s.pid, "-F=999")
		d.awaitTargets(true, s)
		for range 3 {
			s.do("work 40000000")
			d.awaitMore("branchd_files_written_total", 1)
		}
		check(t, s.cmd.Process.Kill())
		d.awaitTargets(true)
		d.stop()
		files := d.files("service")
		wantMarked(t, sumOfFiles(t, files), 120_000_000)
		named := 0
		for _, file := range files {
			for _, stack := range storedProfile(t, file).Samples.Stacks {
				if strings.Contains(fmt.Sprint(stack.Locations[0].Frames), "work") {
					named++
					break
				}
			}
		}
		if named < 2 {
			t.Errorf("%d of %d windows name the function work", named, len(files))
		}
	})
}

func TestServeFollowsStartsExecsAndExits(t *testing.T) {
	program, other := ownCopy(t, smallService(t), "shop"), ownCopy(t, smallService(t), "other")
	d := newDaemon(t, "--exe", filepath.Dir(program)+"/s*", "--max-targets=2")
	descriptors := func() int {
		entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", d.cmd.Process.Pid))
		return len(entries)
	}
	// The first target starts the guard, which stays.
	earliest := startService(t, exec.Command(program))
	d.awaitTargets(true, earliest)
	check(t, earliest.cmd.Process.Kill())
	eventually(t, "its end", func() bool { return strings.Contains(d.log(), "no longer profiling") })
	d.awaitTargets(true)
	idle := descriptors()

	late := startService(t, exec.Command(other))
	first := startService(t, exec.Command(program))
	d.awaitTargets(true, first)
	late.do("exec " + program)
	late.expect("ready")
	d.awaitTargets(true, first, late)
	third := startService(t, exec.Command(program))
	slowly(t, "the third to wait", func() bool { return d.metric("branchd_targets_waiting") == 1 })
	first.do("work 4")
	late.do("work 40")
	check(t, first.cmd.Process.Kill())
	d.awaitTargets(true, late, third)

	third.do("work 400")
	third.do("exec " + program) // the same program, with new counters
	third.expect("ready")
	slowly(t, "the new counters", func() bool { return strings.Contains(third.counters("status"), "are on") })
	third.do("work 4000")
	third.do("exec " + other)
	check(t, late.cmd.Process.Kill())
	d.awaitTargets(true)
	eventually(t, "every descriptor to be closed", func() bool { return descriptors() <= idle })
	d.stop()
	wantMarked(t, sumOfFiles(t, d.files("shop")), 4444)
	if left, _ := os.ReadDir(filepath.Join(d.dir, "state/switched")); len(left) > 0 {
		t.Errorf("the journal still has %v", left)
	}
}

// The daemon is the first process of a pid namespace, whose /proc shows only what the script starts.
func TestServeEveryPreparedProcess(t *testing.T) {
	testenv.NeedRoot(t)
	dir := openDir(t)
	script := `sleep 1000 | "$PROGRAM" >/dev/null & exec "$@"`
	cmd := command(dir, testenv.NeedProgram(t, "unshare"), append(
		[]string{"--pid", "--mount-proc", "--kill-child", "sh", "-c", script, "sh", branchd}, serveArgs(dir, "--prepared")...)...)
	d := startDaemon(t, dir, withEnv(cmd, "PROGRAM="+smallService(t)))
	d.awaitMore("branchd_files_written_total", 2)
	if targets := d.targets(); len(targets) != 1 || targets[0].Labels["service_name"] != "selected" || !targets[0].Counting {
		t.Errorf("got %+v, want the prepared program alone", targets)
	}
}

func TestServeRecoversOnlyWhatItSwitched(t *testing.T) {
	abandoned, pinned, leased, foreign := newSmallService(t), newSmallService(t), newSmallService(t), newSmallService(t)
	d := newDaemon(t, "--pid", abandoned.pid, "--pid", pinned.pid, "--pid", leased.pid)
	d.awaitTargets(true, abandoned, pinned, leased)
	pinned.counters("on")
	w := leased.attach()
	leased.do("work 4")
	killed := foreign.attach()
	killWithGuard(t, killed.cmd.Process)
	killed.wait()

	second := run(t, command("", branchd, serveArgs(d.dir)...))
	wantText(t, second.stderr, "another `branchd serve` uses")
	killWithGuard(t, d.cmd.Process)
	_ = d.cmd.Wait()
	abandoned.do("work 4")
	wantText(t, abandoned.counters("status"), "held by nobody")

	d = daemonIn(t, d.dir)
	wantText(t, abandoned.counters("status"), "are off")
	wantText(t, pinned.counters("status"), "on, pinned")
	wantText(t, foreign.counters("status"), "held by nobody")
	leased.do("work 4")
	wantMarked(t, w.interrupt(), 8)
	if n := d.metric("branchd_recovered_targets_total"); n != 1 {
		t.Errorf("%v were recovered, not 1", n)
	}
}

func TestServeReloads(t *testing.T) {
	first, second := newSmallService(t), newSmallService(t)
	dir := openDir(t)
	file := filepath.Join(dir, "branchd.yaml")
	writeFile(t, file, "targets:\n- pid: "+first.pid+"\n  service: one\n")
	d := daemonIn(t, dir, "--config", file)
	reload := func(text, outcome string) {
		t.Helper()
		before := strings.Count(d.log(), outcome)
		writeFile(t, file, text)
		check(t, d.cmd.Process.Signal(syscall.SIGHUP))
		eventually(t, outcome, func() bool { return strings.Count(d.log(), outcome) > before })
	}
	d.awaitTargets(true, first)
	first.do("work 4")

	reload("windows: 1s\n", `branchd.yaml:1: unknown key \"windows\": did you mean window?`)
	reload("listen: 127.0.0.1:0\n", "a change of listen needs a restart")
	reload("frequency: 7\ntargets:\n- pid: "+first.pid+"\n  service: one\n", "reloaded")
	first.do("work 40")
	d.awaitMore("branchd_files_written_total", 3)
	files := d.files("one")
	if p := storedProfile(t, files[len(files)-1]); p.Samples.Period.Round(10*time.Millisecond) != 140*time.Millisecond && !strings.Contains(p.Samples.Event, "cycles") {
		t.Errorf("the period is %v at 7 Hz", p.Samples.Period)
	}

	reload("no-counters: true\ntargets:\n- pid: "+second.pid+"\n", "reloaded")
	d.awaitTargets(false, second)
	slowly(t, "the first to be switched back", func() bool { return strings.Contains(first.counters("status"), "are off") })
	wantText(t, second.counters("status"), "are off")
	d.stop()
	wantMarked(t, sumOfFiles(t, d.files("one")), 44)
}

func TestServeKeepsToItsBudget(t *testing.T) {
	s := newSmallService(t)
	d := newDaemon(t, "--pid", s.pid, "--max-cpu=0.01%", "--window=100ms", "-F=640")
	d.awaitTargets(true, s)
	s.do("work 4")
	slowly(t, "the slowdown", func() bool { return d.metric("branchd_slowdown") == 32 })
	s.do("work 40")
	d.want("GET /debug/pprof/profile?seconds=0.1&pid="+s.pid, 200) // the frequency changes at a cut
	d.stop()
	files := d.files("selected")
	wantMarked(t, sumOfFiles(t, files), 44)
	wantText(t, storedProfile(t, files[len(files)-1]).Notes.String(), "over its CPU budget")
}

func TestServeSelectsAndLabelsAPod(t *testing.T) {
	testenv.NeedRoot(t)
	mounts := regexp.MustCompile(`(?m)^\S+ (\S+) cgroup2 rw`).FindStringSubmatch(readFile(t, "/proc/self/mounts"))
	if mounts == nil {
		testenv.Missing(t, "needs a writable cgroup2")
	}
	own, id := fmt.Sprint("branchd-test-", os.Getpid()), strings.Repeat("c0", 32)
	group := mounts[1]
	for _, name := range []string{own, "kubepods-pod2c48913c_b29f_11e7_9350_020968147796.slice", "cri-containerd-" + id + ".scope"} {
		dir := filepath.Join(group, name)
		check(t, os.Mkdir(dir, 0o755))
		t.Cleanup(func() { os.Remove(dir) })
		group = dir
	}
	join := func(s *service) *service {
		check(t, os.WriteFile(filepath.Join(group, "cgroup.procs"), []byte(s.pid), 0))
		return s
	}
	const account = "/var/run/secrets/kubernetes.io/serviceaccount"
	script := `mount -t tmpfs tmpfs /var/run && mkdir -p ` + account + ` && printf shops >` + account + `/namespace && exec "$0"`
	inPod := join(startService(t, withEnv(exec.Command("unshare", "--mount", "sh", "-c", script, smallService(t)), "HOSTNAME=cart-7d9", "OTEL_SERVICE_NAME=cart")))
	join(startService(t, exec.Command("sh", "-c", "echo ready; read line"))) // not prepared
	newSmallService(t)                                                       // not in the cgroup

	d := newDaemon(t, "--cgroup", own, "--prepared")
	d.awaitTargets(true, inPod)
	got := d.targets()[0].Labels
	delete(got, "unit") // that of the tests, in another hierarchy
	want := map[string]string{
		"service_name": "cart", "host": "here", "container": id, "pod": "cart-7d9", "namespace": "shops", "pod_uid": "2c48913c-b29f-11e7-9350-020968147796",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestServeInBursts(t *testing.T) {
	s := newSmallService(t)
	d := newDaemon(t, "--pid", s.pid, "--burst=20%", "--window=300ms")
	d.awaitTargets(true, s)
	for d.metric("branchd_files_written_total") < 3 {
		s.do("work 40000000")
	}
	d.stop()
	wantText(t, s.counters("status"), "are off")
	marked := markedIn(t, sumOfFiles(t, d.files("selected")))
	if share := float64(marked.Outcomes[0].Count) / float64(marked.Outcomes[1].Count); marked.Evidence != "burst" || !(share > 0.33 && share < 0.34) {
		t.Errorf("got %s %v", marked.Evidence, marked)
	}
}

func TestAttachToTheDaemonFindsNoCounters(t *testing.T) {
	s := newSmallService(t)
	d := newDaemon(t, "--pid", s.pid)
	d.awaitTargets(true, s)
	summary := succeed(t, briefAttach(t, fmt.Sprint(d.cmd.Process.Pid)))
	if wantText(t, summary, "branchd go build"); strings.Contains(summary, "forked") {
		t.Errorf("it only holds its target's counters open, and yet:\n%s", summary)
	}
}

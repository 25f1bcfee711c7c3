package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/testenv"
)

var familyBuild sync.Once

// familyBinary builds testdata/programs/family.c.
func familyBinary(t *testing.T) string {
	path := filepath.Join(sharedDir, "family")
	gcc := testenv.NeedProgram(t, "gcc")
	familyBuild.Do(func() { succeed(t, command("", gcc, "-g", "-o", path, "testdata/programs/family.c")) })
	return path
}

func (s *service) doAll(requests ...string) {
	s.t.Helper()
	for _, request := range requests {
		s.do(request)
	}
}

// descendant stands for one of a family in calls that need only its pid.
func (s *service) descendant(generation int) *service {
	fmt.Fprintln(s.input, strings.Repeat(".", generation)+"pid")
	s.output.Scan()
	return &service{t: s.t, pid: s.output.Text()}
}

// wantWork checks how often each of the family's functions did its work in some profiles. The rest did none.
func wantWork(t *testing.T, want map[string]int, paths ...string) {
	t.Helper()
	const once = 200 * time.Millisecond
	got := map[string]time.Duration{}
	for _, path := range paths {
		for _, stack := range storedProfile(t, path).Samples.Stacks {
			for _, location := range stack.Locations {
				for _, frame := range location.Frames {
					got[frame.Function] += stack.CPU
				}
			}
		}
	}
	for _, name := range []string{"generation0", "generation1", "generation2", "passing"} {
		if times := time.Duration(want[name]); got[name] < times*once*6/10 || got[name] > times*once*14/10 {
			t.Errorf("%s has %v, want about %v", name, got[name], times*once)
		}
	}
}

// eachTransport runs a test as root, and as a user who may not use eBPF.
func eachTransport(t *testing.T, test func(t *testing.T, as func(*exec.Cmd) *exec.Cmd)) {
	t.Run("eBPF", func(t *testing.T) { test(t, func(cmd *exec.Cmd) *exec.Cmd { return cmd }) })
	t.Run("perf ring", func(t *testing.T) {
		needSamplesWith(t)
		test(t, asNobody)
	})
}

func TestAttachFollowsDescendantsUntilTheLastHasExited(t *testing.T) {
	eachTransport(t, func(t *testing.T, as func(*exec.Cmd) *exec.Cmd) {
		if asUser := as(new(exec.Cmd)).SysProcAttr != nil; asUser && testenv.Yama() > 0 {
			testenv.Missing(t, "needs a kernel.yama.ptrace_scope of 0")
		}
		family, counted := startService(t, as(exec.Command(familyBinary(t)))), startService(t, as(exec.Command(smallService(t))))
		family.do("child")
		w := counted.attachBy(as(command("", branchd, "attach", family.pid, counted.pid, counted.pid, "-F=499")))
		counted.do("work 400")
		check(t, counted.cmd.Process.Kill())
		family.doAll(".work", ".child", "..work", "passing", "exec "+ownCopy(t, familyBinary(t), "other"), "work", "detach")
		eventually(t, "the parent's exit", func() bool { return family.threadStates() == "Z" })
		family.doAll("work", "exit")
		report := w.finish()
		wantMarked(t, report, 400)
		wantText(t, strings.Join(report.Notes, "\n"), "process "+family.pid+" exited after", "process "+counted.pid+" exited after")
		wantWork(t, map[string]int{"generation0": 2, "generation1": 1, "generation2": 1, "passing": 1}, w.profile)
		if p := storedProfile(t, w.profile); p.Files[0].Watched > p.Duration-400*time.Millisecond {
			t.Errorf("code that ended early was watched for %v of %v", p.Files[0].Watched, p.Duration)
		}
	})
}

func TestAttachWithoutChildren(t *testing.T) {
	family, counted := startService(t, exec.Command(familyBinary(t))), newSmallService(t)
	family.do("child")
	if text := succeed(t, briefAttach(t, family.pid, "--no-children")); strings.Contains(text, "load it") || !strings.Contains(text, "--no-children") {
		t.Errorf("the advice for an idle parent is:\n%s", text)
	}
	w := counted.attachBy(command("", branchd, "attach", family.pid, counted.pid, "-F=499", "--no-children"))
	family.doAll("work", ".work", "passing")
	w.interrupt()
	wantWork(t, map[string]int{"generation0": 1}, w.profile)
}

// behind starts a service that is the only child of its wrapper's only child, and so on. The wrapper's pid is returned.
func behind(t *testing.T, wrapper *exec.Cmd) (s *service, pid string) {
	s = startService(t, wrapper)
	for pid = s.pid; len(childrenOf(t, s.pid)) > 0; {
		s.pid = childrenOf(t, s.pid)[0]
	}
	return s, pid
}

func childrenOf(t *testing.T, pid string) (children []string) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children = append(children, strings.Fields(readFile(t, list))...)
	}
	return children
}

func TestAttachCountsTheOnePreparedProcessBehindAWrapper(t *testing.T) {
	dir := openDir(t)
	// Like npm, it is given counters by `branchd exec`, and has no code that they are for.
	writeFile(t, dir+"/node_modules/launcher.js", `require('child_process').spawn('sh', ['-c', process.argv[2] + '; exit'], {stdio: 'inherit'});`)
	s, wrapper := behind(t, command(dir, branchd, "exec", "--", testenv.JavaScript(t, "node-26"), "node_modules/launcher.js", smallService(t)))
	w := s.attachBy(command("", branchd, "attach", wrapper))
	s.do("work 400")
	wantMarked(t, w.interrupt(), 400)
	wantText(t, s.counters("status"), "are off")
}

func TestAttachNamesSeveralPreparedChildrenAndSwitchesNone(t *testing.T) {
	// The first child has started once it has a line for the second.
	s := startService(t, exec.Command("sh", "-c", `exec 3<&0; "$0" <&3 | { read line; exec "$0" <&3; }; exit`, smallService(t)))
	children, cmd := childrenOf(t, s.pid), briefAttach(t, s.pid)
	text := succeed(t, cmd)
	wantText(t, text, "counters were left off", "(pid "+children[0]+")", "(pid "+children[1]+")", "`branchd attach "+s.pid+" "+children[0]+"`")
	if len(readReport(t, filepath.Join(cmd.Dir, "branchd.pb.gz")).Decisions) > 0 || strings.Contains(text, "No counters here") {
		t.Errorf("it has counts, or advises to get counters:\n%s", text)
	}
}

// newCgroup makes an empty one, and returns its name and its file of processes.
func newCgroup(t *testing.T) (name, procs string) {
	testenv.NeedRoot(t)
	mount := regexp.MustCompile(`(?m)^\S+ (\S+) cgroup2 rw`).FindStringSubmatch(readFile(t, "/proc/self/mounts"))
	if mount == nil {
		testenv.Missing(t, "needs a writable cgroup2")
	}
	dir, err := os.MkdirTemp(mount[1], "branchd-attach-")
	check(t, err)
	t.Cleanup(func() { eventually(t, "an empty cgroup", func() bool { return os.Remove(dir) == nil }) })
	return filepath.Base(dir), dir + "/cgroup.procs"
}

func TestAttachToACgroupThatHoldsBranchdToo(t *testing.T) {
	name, procs := newCgroup(t)
	counted, late, outside := newSmallService(t), startService(t, exec.Command(familyBinary(t))), startService(t, exec.Command(familyBinary(t)))
	late.do("child")
	writeFile(t, procs, counted.pid)
	w := counted.attachBy(command("", "sh", "-c", `echo $$ >"$0" && exec "$@"`, procs, branchd, "attach", "--cgroup", name+"*", "-F=499"))
	writeFile(t, procs, late.pid)
	eventually(t, "the newcomer to be held", func() bool {
		return strings.Contains(run(t, command("", "ls", "-l", fmt.Sprintf("/proc/%d/fd", w.cmd.Process.Pid))).stdout, "/proc/"+late.pid+"\n")
	})
	outside.do("passing")
	late.doAll("work", ".work")
	counted.do("work 400")
	wantMarked(t, w.interrupt(), 400)
	wantWork(t, map[string]int{"generation0": 1, "generation1": 1}, w.profile)
	wantOnlyProcesses(t, w.profile, counted.pid, late.pid, late.descendant(1).pid)
}

func wantOnlyProcesses(t *testing.T, path string, pids ...string) {
	t.Helper()
	for _, stack := range storedProfile(t, path).Samples.Stacks {
		if stack.Task == nil || !slices.Contains(pids, strconv.Itoa(stack.Task.PID)) {
			t.Fatalf("a sample is of %+v, not of one of %v", stack.Task, pids)
		}
	}
}

func TestAttachToItsOwnShellLeavesBranchdOut(t *testing.T) {
	// The guard starts within the window, for the service behind the shell.
	dir := openDir(t)
	s := startService(t, command(dir, "sh", "-c", `exec 3<&0; mkfifo up; "$0" <&3 >up & exec 4<up; read line <&4
		"$1" attach $$ -d 500ms -F 4999 >summary; echo ready; wait`, smallService(t), branchd))
	wantMarked(t, readReport(t, dir+"/branchd.pb.gz"), 0)
	wantOnlyProcesses(t, dir+"/branchd.pb.gz", append(childrenOf(t, s.pid), s.pid)...)
}

func TestServeGivesEachProcessToTheNearestTarget(t *testing.T) {
	eachTransport(t, func(t *testing.T, as func(*exec.Cmd) *exec.Cmd) {
		program, dir := ownCopy(t, familyBinary(t), "selected"), openDir(t)
		family := startService(t, as(exec.Command(program)))
		family.doAll("child", ".child", "..exec "+familyBinary(t))
		child := family.descendant(1)
		d := startDaemon(t, dir, as(command(dir, branchd, serveArgs(dir, "--exe", program, "--window=10m", "-F=499")...)))
		d.awaitTargets(false, family, child)
		// A request for a process takes nothing from the target above it.
		d.want("GET /debug/pprof/profile?seconds=0.1&pid="+family.descendant(2).pid, 200)
		family.doAll("work", ".work", "..work", "..passing", ".exec "+familyBinary(t))
		eventually(t, "the child's last window", func() bool { return len(d.files("selected")) == 1 })
		family.doAll(".work", "..work")
		d.stop()
		of := func(s *service) []string {
			return slices.DeleteFunc(d.files("selected"), func(path string) bool { return !strings.HasSuffix(path, "_"+s.pid+".pb.gz") })
		}
		wantWork(t, map[string]int{"generation1": 1, "generation2": 1, "passing": 1}, of(child)...)
		wantWork(t, map[string]int{"generation0": 1, "generation1": 1, "generation2": 1}, of(family)...)
		wantText(t, strings.Join(sumOfFiles(t, of(family)).Notes, "\n"), "profiles of their own")
	})
}

func TestServeGivesACallerNothingOfOthersOrOfTheKernel(t *testing.T) {
	family := startService(t, exec.Command(familyBinary(t)))
	family.doAll("child", ".child", "nobody", ".nobody")
	d := newDaemon(t, "--pid", family.pid, "--scrape-only", "-F=499")
	d.awaitTargets(false, family)
	root, user := syscall.Credential{}, syscall.Credential{Uid: nobody, Gid: nobody}
	want := func(caller syscall.Credential, present, absent []string) {
		t.Helper()
		answer := d.scrapeAs(caller, family.pid)
		for _, name := range slices.Concat(present, absent) {
			if strings.Contains(answer, name) != slices.Contains(present, name) {
				t.Errorf("user %d should get %q and not %q, but %s is otherwise", caller.Uid, present, absent, name)
			}
		}
	}
	want(root, nil, nil)
	want(user, nil, nil)
	family.doAll("work", ".work", "..work", "passing")
	want(root, []string{"generation0", "generation1", "generation2", "passing", "do_syscall_64"}, nil)
	want(user, []string{"generation0", "generation1", "passing", "[kernel]"}, []string{"generation2", "do_syscall_64"})

	secret := ownCopy(t, familyBinary(t), "unreadable")
	check(t, os.Chmod(secret, 0o711))
	family.do(".hide")
	want(user, nil, nil)
	family.do(".work")
	want(user, nil, []string{"generation1"})
	family.doAll(".exec "+secret, ".work", ".passing")
	want(user, nil, []string{"unreadable", "passing"})
}

const labelledSource = `package main

import (
	"context"
	"fmt"
	"os"
	"runtime/pprof"
	"time"
)

func main() {
	fmt.Println("ready")
	pprof.Do(context.Background(), pprof.Labels("customer", "confidential"), func(context.Context) {
		for len(os.Args) > 1 || time.Since(start) < 300*time.Millisecond {
		}
	})
}

var start = time.Now()
`

func TestGoLabelsAreKeptOnlyOnRequest(t *testing.T) {
	dir := newModule(t, map[string]string{"main.go": labelledSource})
	succeed(t, command(dir, "go", "build", "-o", "labelled", "."))
	s := startService(t, command(dir, "./labelled", "for ever"))
	for _, wanted := range []bool{false, true} {
		flags := []string{fmt.Sprint("--go-labels=", wanted), "-F=499"}
		d := newDaemon(t, flags...)
		writeFile(t, dir+"/serve.gz", d.want("GET /debug/pprof/profile?seconds=1&pid="+s.pid, 200))
		d.stop()
		succeed(t, command(dir, branchd, append([]string{"attach", s.pid, "-d=300ms", "-o=attach.gz"}, flags...)...))
		succeed(t, command(dir, branchd, slices.Concat([]string{"run", "-o=run.gz"}, flags, []string{"./labelled"})...))
		for _, file := range []string{"serve.gz", "attach.gz", "run.gz"} {
			if got := strings.Contains(succeed(t, command(dir, "gzip", "-dc", file)), "confidential"); got != wanted {
				t.Errorf("with %s, whether %s has the label is %v", flags[0], file, got)
			}
		}
	}
}

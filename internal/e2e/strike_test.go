package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/testenv"
)

var strikes = flag.Int("strikes", 120, "how often branchd is killed or stopped at a random moment")

// awaitOff fails on a torn site too.
func (s *service) awaitOff() {
	s.t.Helper()
	slowly(s.t, "the counters to go off", func() bool { return strings.Contains(s.counters("status"), "are off (") })
}

// paused reports whether the target's main thread is traced, as it is throughout a pause.
func (s *service) paused() bool {
	return !strings.Contains(readFile(s.t, "/proc/"+s.pid+"/status"), "TracerPid:\t0\n")
}

// awaitMoment returns at a random moment of branchd's short life or, half of the time, within a pause.
func (s *service) awaitMoment(random *rand.Rand) (midPause bool) {
	if random.IntN(2) == 0 {
		time.Sleep(time.Duration(random.Int64N(int64(80 * time.Millisecond))))
		return false
	}
	time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
	for deadline := time.Now().Add(100 * time.Millisecond); !midPause && time.Now().Before(deadline); {
		midPause = s.paused()
	}
	return midPause
}

func guardOf(t *testing.T, holder *os.Process) (pid int) {
	t.Helper()
	eventually(t, "the guard", func() bool {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", holder.Pid))
		for _, file := range files {
			children, _ := os.ReadFile(file)
			for _, child := range strings.Fields(string(children)) {
				if line, _ := os.ReadFile("/proc/" + child + "/cmdline"); string(line) == "counter-guard\x00" {
					pid, _ = strconv.Atoi(child)
				}
			}
		}
		return pid != 0
	})
	return pid
}

// killWithGuard does what the end of their container would.
func killWithGuard(t *testing.T, holder *os.Process) {
	t.Helper()
	guard := guardOf(t, holder)
	check(t, syscall.Kill(guard, syscall.SIGSTOP))
	check(t, holder.Kill())
	check(t, syscall.Kill(guard, syscall.SIGKILL))
	eventually(t, "the guard's end", func() bool {
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", guard))
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", guard))
		return len(open) == 0 && len(threads) <= 1
	})
}

// A stop takes seconds to be noticed, so each has an idle target of its own, and they overlap.
func TestBranchdKilledOrStoppedAtRandomMoments(t *testing.T) {
	const limit, stopsAtOnce = 10 * time.Second, 6
	random := rand.New(rand.NewPCG(1, 2))
	profile := filepath.Join(openDir(t), "out.pb.gz")
	var slowest time.Duration
	var stopped sync.WaitGroup
	var mutex sync.Mutex
	settle := func(s *service, struck time.Time) {
		for status := ""; !strings.Contains(status, "are off (") && !strings.Contains(status, "pinned"); time.Sleep(time.Since(struck) / 10) {
			if status = run(t, command("", branchd, "counters", "status", s.pid)).stdout; time.Since(struck) > 3*limit {
				t.Errorf("long after the strike: %q, and the threads are %s", status, s.threadStates())
				return
			}
		}
		mutex.Lock()
		defer mutex.Unlock()
		slowest = max(slowest, time.Since(struck))
	}

	loaded, idle := newService(t), make(chan *service, stopsAtOnce)
	loaded.do("load")
	for range stopsAtOnce {
		idle <- newService(t)
	}
	stops, midPauses := 0, 0
	for round := 0; (round < *strikes || midPauses < 5) && !t.Failed(); round++ {
		s, signal := loaded, syscall.SIGKILL
		if round%4 == 3 && len(idle) > 0 {
			s, signal, stops = <-idle, syscall.SIGSTOP, stops+1
		}
		args := [][]string{
			{"attach", s.pid, "-d", "10ms", "-o", profile}, {"attach", s.pid, "-d", "10ms", "--burst", "-o", profile},
			{"attach", s.pid, "-d", "300ms", "-o", profile}, {"counters", "on", s.pid}, {"counters", "off", s.pid},
		}[random.IntN(5)]
		if args[1] == "off" {
			s.counters("on")
		}
		cmd := command("", branchd, args...)
		wait := begin(t, cmd)
		if s.awaitMoment(random) {
			midPauses++
		}
		check(t, cmd.Process.Signal(signal))
		struck := time.Now()
		if signal == syscall.SIGKILL {
			wait()
			settle(s, struck)
			s.counters("off")
			continue
		}
		stopped.Go(func() {
			settle(s, struck)
			_ = cmd.Process.Signal(syscall.SIGCONT) // it may have gone on by itself, and ended
			if end := wait(); end.status != 0 {
				t.Errorf("%v after a stop: %v", args, end)
			}
			run(t, command("", branchd, "counters", "off", s.pid))
			idle <- s
		})
	}
	stopped.Wait()
	t.Logf("%d strikes were stops, and %d fell in a pause. The counters were off, or pinned, within %v", stops, midPauses, slowest)
	loaded.do("verify")
	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(profile), "*")); len(left) > 1 {
		t.Errorf("litter: %v", left)
	}
	for idle := append([]*service{loaded}, <-idle); len(idle) > 0; idle = idle[1:] {
		w := idle[0].attach()
		idle[0].do("threads 2 400")
		wantMarked(t, w.interrupt(), 800)
	}
}

func TestBranchdSuspendedInAPauseLetsTheTargetGo(t *testing.T) {
	s := newService(t)
	s.do("load")
	random := rand.New(rand.NewPCG(3, 4))
	for round, midPause := 0, 0; midPause < 5 && round < 1000; round++ {
		cmd := command("", branchd, "counters", []string{"on", "off"}[round%2], s.pid)
		wait := begin(t, cmd)
		if s.awaitMoment(random) {
			midPause++
		}
		check(t, cmd.Process.Signal(syscall.SIGSTOP))
		s.do("threads 1 4")
		check(t, cmd.Process.Signal(syscall.SIGCONT))
		if end := wait(); end.status != 0 {
			t.Fatal(end)
		}
	}
	s.do("verify")
}

// newFreezer makes a cgroup, and returns its cgroup.freeze and what starts a command in it.
func newFreezer(t *testing.T) (file string, inside *syscall.SysProcAttr) {
	var group string
	for line := range strings.Lines(readFile(t, "/proc/mounts")) {
		if fields := strings.Fields(line); fields[2] == "cgroup2" {
			group = filepath.Join(fields[1], fmt.Sprint("branchd-test-", os.Getpid()))
		}
	}
	if group == "" || os.Mkdir(group, 0o755) != nil {
		testenv.Missing(t, "needs a writable cgroup v2 hierarchy")
	}
	folder, err := os.Open(group)
	check(t, err)
	file = filepath.Join(group, "cgroup.freeze")
	t.Cleanup(func() {
		folder.Close()
		writeFile(t, file, "0")
		eventually(t, "the cgroup to empty", func() bool { return os.Remove(group) == nil })
	})
	return file, &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(folder.Fd())}
}

func TestBranchdFrozenInAPauseLetsTheTargetGo(t *testing.T) {
	s := newService(t)
	s.do("load")
	freezer, inside := newFreezer(t)
	freeze := func(state string) { writeFile(t, freezer, state) }
	for round, killed := 0, false; !killed; round++ {
		if round == 500 {
			t.Fatal("no freeze fell in a pause")
		}
		cmd := command(openDir(t), branchd, "attach", s.pid, "-d", "10ms")
		cmd.SysProcAttr = inside
		wait := begin(t, cmd)
		for deadline := time.Now().Add(200 * time.Millisecond); !s.paused() && time.Now().Before(deadline); {
		}
		freeze("1")
		time.Sleep(20 * time.Millisecond)
		eventually(t, "the pause to end", func() bool { return !s.paused() })
		s.do("threads 1 4")
		freeze("0")
		killed = wait().status == 128+int(syscall.SIGKILL)
		s.awaitOff()
	}
	s.do("verify")
}

func TestSuspendedAttachLosesItsLeaseAndSaysSo(t *testing.T) {
	s := newService(t)
	w := s.attach()
	s.do("threads 1 40")
	eventually(t, "the stop", func() bool {
		check(t, w.cmd.Process.Signal(syscall.SIGSTOP))
		time.Sleep(300 * time.Millisecond) // within its turn it would go on
		return strings.Contains(readFile(t, fmt.Sprintf("/proc/%d/stat", w.cmd.Process.Pid)), ") T ")
	})
	s.awaitOff()
	s.do("threads 1 400")
	check(t, w.cmd.Process.Signal(syscall.SIGCONT))
	report := w.interrupt()
	if d := markedIn(t, report); d.Evidence != "partial" || d.String() != "if 10 30" {
		t.Errorf("got %s %v, want what was counted as a lower bound", d.Evidence, d)
	}
	wantText(t, strings.Join(report.Notes, "\n"), "suspended")
}

func TestAKilledGuardIsReplaced(t *testing.T) {
	s := newService(t)
	w := s.attach()
	first := guardOf(t, w.cmd.Process)
	check(t, syscall.Kill(first, syscall.SIGKILL))
	eventually(t, "another guard", func() bool { return guardOf(t, w.cmd.Process) != first })
	eventually(t, "its orders", func() bool {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", guardOf(t, w.cmd.Process)))
		for _, link := range links {
			if name, _ := os.Readlink(link); strings.Contains(name, "memfd") {
				return true
			}
		}
		return false
	})
	check(t, w.cmd.Process.Kill())
	s.awaitOff()
}

func TestGuardLeavesOnWhatOthersHold(t *testing.T) {
	s := newService(t)
	survivor, victim := s.attach(), s.attach()
	guard := guardOf(t, victim.cmd.Process)
	check(t, victim.cmd.Process.Kill())
	victim.wait()
	eventually(t, "the guard to finish", func() bool {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", guard))
		return len(line) == 0
	})
	s.do("threads 1 40")
	wantMarked(t, survivor.interrupt(), 40)
	wantText(t, s.counters("status"), "are off")
}

func TestRecoveryAfterAttachAndItsGuardWereKilled(t *testing.T) {
	s := newService(t)
	w := s.attach()
	killWithGuard(t, w.cmd.Process)
	w.wait()
	wantText(t, s.counters("status"), "on, held by nobody", "branchd counters off "+s.pid)
	wantText(t, succeed(t, command("", branchd, "doctor", s.pid)), "remedy: run `branchd counters off "+s.pid)
	s.do("threads 1 4000")

	// The next attachment starts from the counts that it finds, and switches off.
	w = s.attach()
	s.do("threads 1 40")
	wantMarked(t, w.interrupt(), 40)
	wantText(t, s.counters("status"), "are off")
}

package e2e

import (
	"bytes"
	"debug/elf"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/attach"
	"github.com/branchd/branchd/internal/process"
)

func TestAThousandFlipsUnderLoad(t *testing.T) {
	s := newService(t)
	s.do("load")
	target, err := process.Open(s.cmd.Process.Pid)
	check(t, err)
	defer target.Close()
	counters, err := attach.OpenCounters(target)
	check(t, err)
	defer counters.Close()
	for range 1000 {
		check(t, counters.Pin())
		check(t, counters.Unpin())
	}
	s.do("verify")
	wantText(t, s.counters("status"), "are off")
}

// strike starts branchd, and signals it at a random moment or, half of the time,
// within the pause. It reports whether the target was seen stopped just before.
func (s *service) strike(random *rand.Rand, signal syscall.Signal, args ...string) (victim *os.Process, wait func() ending, midPause bool) {
	cmd := command("", branchd, args...)
	wait = begin(s.t, cmd)
	if random.IntN(2) == 0 {
		time.Sleep(time.Duration(random.Int64N(int64(60 * time.Millisecond))))
	} else {
		for deadline := time.Now().Add(100 * time.Millisecond); !midPause && time.Now().Before(deadline); {
			midPause = strings.Contains(readFile(s.t, "/proc/"+s.pid+"/stat"), ") t ")
		}
	}
	check(s.t, cmd.Process.Signal(signal))
	return cmd.Process, wait, midPause
}

func TestBranchdKilledAtRandomMoments(t *testing.T) {
	s := newService(t)
	s.do("load")
	random := rand.New(rand.NewPCG(1, 2))
	profile := filepath.Join(openDir(t), "out.pb.gz")
	commands := [][]string{{"counters", "on", s.pid}, {"counters", "off", s.pid}, {"attach", s.pid, "-d", "10ms", "-o", profile}}
	for round, midPause := 0, 0; round < 120 || midPause < 5; round++ {
		_, wait, hit := s.strike(random, syscall.SIGKILL, commands[round%3]...)
		if wait(); hit {
			midPause++
		}
		if states := s.threadStates(); strings.ContainsAny(states, "tT") || round > 3000 {
			t.Fatalf("after %d kills, %d of them in a pause, the threads are %s", round, midPause, states)
		}
		s.counters("status") // fails on a torn site
	}
	s.do("verify")
	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(profile), "*")); len(left) > 1 {
		t.Errorf("litter: %v", left)
	}
	wantText(t, s.counters("off"), "are off")
	w := s.attach()
	s.do("threads 2 400")
	wantMarked(t, w.interrupt(), 800)
}

func TestBranchdSuspendedInAPauseLetsTheTargetGo(t *testing.T) {
	s := newService(t)
	s.do("load")
	random := rand.New(rand.NewPCG(3, 4))
	for round, midPause := 0, 0; midPause < 5 && round < 1000; round++ {
		victim, wait, hit := s.strike(random, syscall.SIGSTOP, "counters", []string{"on", "off"}[round%2], s.pid)
		if hit {
			midPause++
		}
		eventually(t, "the target to go on", func() bool { return !strings.Contains(s.threadStates(), "t") })
		check(t, victim.Signal(syscall.SIGCONT))
		if end := wait(); end.status != 0 {
			t.Fatal(end)
		}
	}
	s.do("verify")
}

func TestRecoveryAfterAKilledAttach(t *testing.T) {
	s := newService(t)
	w := s.attach()
	check(t, w.cmd.Process.Kill())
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

func TestBreakpointOnASite(t *testing.T) {
	s := newService(t)
	w := s.attach()
	memory, err := os.OpenFile("/proc/"+s.pid+"/mem", os.O_RDWR, 0)
	check(t, err)
	defer memory.Close()
	// A site of a function that only the load runs.
	program, err := elf.Open(serviceBinary(t))
	check(t, err)
	defer program.Close()
	symbols, err := program.Symbols()
	check(t, err)
	start := int64(symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "main.step7" })].Value)
	code := make([]byte, 256)
	_, err = memory.ReadAt(code, start)
	check(t, err)
	site := start + int64(bytes.LastIndex(code, []byte{0x65, 0x48, 0xff, 0x05}))
	_, err = memory.WriteAt([]byte{0xcc}, site)
	check(t, err)

	if d := markedIn(t, w.interrupt()); d.Evidence != "partial" {
		t.Errorf("counts are %s, though a site could not count", d.Evidence)
	}
	wantText(t, s.counters("status"), "are off")
	wantText(t, run(t, command("", branchd, "counters", "on", s.pid)).stderr, "has a breakpoint")
	if _, err := memory.ReadAt(code[:1], site); err != nil || code[0] != 0xcc {
		t.Errorf("the breakpoint is now %#x (%v)", code[0], err)
	}
	_, err = memory.WriteAt([]byte{0x65}, site)
	check(t, err)
	s.do("load")
	wantText(t, s.counters("on"), "are on")
	s.do("verify")
}

func TestProgramThatUsesGSIsNotSwitchedOn(t *testing.T) {
	s := newService(t)
	s.do("gs")
	wantText(t, run(t, command("", branchd, "counters", "on", s.pid)).stderr, "uses the GS register")
	wantText(t, s.counters("status"), "are off")
	s.do("threads 2 400")
}

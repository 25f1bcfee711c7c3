package e2e

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
)

func TestAThousandFlipsUnderLoad(t *testing.T) {
	s := newService(t)
	s.do("load")
	target, err := process.Open(s.cmd.Process.Pid)
	check(t, err)
	defer target.Close()
	counters, err := record.OpenCounters(target)
	check(t, err)
	defer counters.Close()
	for range 1000 {
		check(t, counters[0].Pin())
		check(t, counters[0].Unpin())
	}
	s.do("verify")
	wantText(t, s.counters("status"), "are off")
}

func TestThousandsOfIdleThreadsAreLeftAsleep(t *testing.T) {
	s := newService(t)
	w := s.attach()
	s.do("idle 2000")
	s.do("threads 1 40")
	before := s.wakings()
	wantMarked(t, w.interrupt(), 40)
	if woken := s.wakings() - before; woken > 300 {
		t.Errorf("switching off woke threads %d times", woken)
	}
	wantText(t, s.counters("status"), "are off")
	wantText(t, s.counters("on"), "are on")
}

func TestThreadsThatCStartedAreNeverStopped(t *testing.T) {
	s := newService(t)
	s.do("spinInC")
	files, _ := filepath.Glob("/proc/" + s.pid + "/task/*/status")
	sleeps := func() (found string) {
		for _, file := range files {
			if status, _ := os.ReadFile(file); strings.HasPrefix(string(status), "Name:\tspinner\n") {
				_, tail, _ := strings.Cut(string(status), "\nvoluntary_ctxt_switches:")
				found, _, _ = strings.Cut(tail, "\n")
			}
		}
		return found
	}
	time.Sleep(100 * time.Millisecond) // for it to have paged its code in
	before := sleeps()
	wantText(t, s.counters("on"), "are on")
	wantText(t, s.counters("off"), "are off")
	if after := sleeps(); before == "" || after != before {
		t.Errorf("a thread that never waits had stopped %q times, and now %q", before, after)
	}
}

// wakings adds up how often the threads have gone back to sleep.
func (s *service) wakings() (total int) {
	files, _ := filepath.Glob("/proc/" + s.pid + "/task/*/status")
	for _, file := range files {
		status, _ := os.ReadFile(file)
		_, tail, _ := strings.Cut(string(status), "\nvoluntary_ctxt_switches:")
		var n int
		_, _ = fmt.Sscan(tail, &n) // the thread may have ended
		total += n
	}
	return total
}

// Threads past the memory cap have no place in the thread table, so all must be stopped, as in a program that has none.
func TestPausingEveryThreadHarmsNone(t *testing.T) {
	s := startService(t, exec.Command("sh", "-c", "ulimit -f 10000 && exec "+serviceBinary(t)))
	s.do("idle 3000")
	s.do("load")
	for range 3 {
		wantText(t, s.counters("on"), "are on")
		wantText(t, s.counters("off"), "are off")
	}
	s.do("verify")
}

func TestKernelThatLetsOnlyATracerWriteCode(t *testing.T) {
	s := newService(t)
	kernel := filepath.Join(openDir(t), "tracer-only")
	succeed(t, command("", "gcc", "-o", kernel, "testdata/programs/traceronly.c"))
	under := func(verb string) string { return succeed(t, command("", kernel, branchd, "counters", verb, s.pid)) }
	wantText(t, under("on"), "are on", "refused 1")
	w := s.attach()
	s.do("threads 2 400")
	wantMarked(t, w.interrupt(), 800)
	wantText(t, under("off"), "are off")
	wantText(t, run(t, command("", kernel, branchd, "doctor", s.pid)).stdout, "yes ptrace", "yes counters")

	for _, args := range [][]string{{"doctor"}, {"doctor", s.pid}, {"counters", "on", s.pid}} {
		end := run(t, withEnv(command("", kernel, append([]string{branchd}, args...)...), "NEVER=1"))
		wantText(t, end.stdout+end.stderr, "lets nobody write", "force_override=ptrace")
	}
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

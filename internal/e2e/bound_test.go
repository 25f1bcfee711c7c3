package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// boundProgram does what each line of its input says. Every call of steady takes both its
// "true" outcomes, whichever of them placement derives, and dormant is never called.
const boundProgram = `package main

import (
	"bufio"
	"iter"
	"os"
	"runtime"
	"slices"
	"time"
)

var sink []byte

func steady(n int) int {
	if n >= 0 {
		for i := range 200 {
			n += i
		}
	} else {
		n++
	}
	if n != -1 {
		sink = make([]byte, 2000)
	}
	return n
}

func dormant(n int) int {
	if n > 5 {
		return 1
	}
	if n > 2 {
		return 2
	}
	return 3
}

var handlers = []func(int) int{steady, dormant}

func main() {
	os.Stdout.WriteString("ready\n")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); os.Stdout.WriteString("ok\n") {
		switch input.Text() {
		case "spike":
			for range 5000 {
				go time.Sleep(50 * time.Millisecond)
			}
		case "spin":
			for range 6 {
				go func() {
					for {
						handlers[0](1)
					}
				}()
			}
		case "pull": // a coroutine hands its thread back without the scheduler
			go func() {
				for {
					next, stop := iter.Pull(slices.Values([]int{1}))
					n, _ := next()
					stop()
					handlers[0](n)
				}
			}()
		case "once":
			handlers[0](1)
		case "wide":
			for range 100 {
				go func() {
					for runtime.LockOSThread(); ; time.Sleep(200 * time.Millisecond) {
						for _, f := range wide {
							f(85)
						}
					}
				}()
			}
		case "exit":
			os.Exit(0)
		}
	}
}
`

// boundBinary also has enough counters for a hundred threads to touch over 8 MiB.
func boundBinary(t *testing.T) string {
	path := filepath.Join(sharedDir, "bound")
	if _, err := exec.LookPath(path); err == nil {
		return path
	}
	var wide, names strings.Builder
	for f := range 300 {
		fmt.Fprintf(&wide, "func wide%d(x int) (sum int) {\n%sreturn sum\n}\n", f, strings.Repeat("if sum += x; sum&3 == 0 { x++ }\n", 40))
		fmt.Fprintf(&names, "wide%d, ", f)
	}
	dir := newModule(t, map[string]string{"main.go": boundProgram, "wide.go": fmt.Sprintf("package main\nvar wide = []func(int) int{%s}\n%s", &names, &wide)})
	succeed(t, command(dir, branchd, "go", treeAndValues[0], treeAndValues[1], "build", "-o", path, "."))
	return path
}

func decisionsOf(report jsonReport, function string) (found []decision) {
	for _, d := range report.Decisions {
		if strings.HasPrefix(d.Function, function) && d.Kind == "if" {
			found = append(found, d)
		}
	}
	return found
}

func TestRunThatEndsWithNothingInFlightIsExact(t *testing.T) {
	for _, ending := range []string{"", "exit\n"} {
		dir := openDir(t)
		cmd := command(dir, branchd, "run", "--", boundBinary(t))
		cmd.Stdin = strings.NewReader("once\nonce\n" + ending)
		succeed(t, cmd)
		report := readReport(t, filepath.Join(dir, "branchd.pb.gz"))
		for _, d := range report.Decisions {
			if d.Evidence != "exact" || d.Bound != 0 {
				t.Fatalf("%s has %s %v, with a bound of %d", d.Function, d.Evidence, d, d.Bound)
			}
		}
		if got := fmt.Sprint(decisionsOf(report, "main.steady")); got != "[if 2 0 if 2 0]" {
			t.Errorf("got %s", got)
		}
	}
}

// wantSteady checks the outcomes that never happen, and returns the highest bound.
func wantSteady(t *testing.T, report jsonReport) (bound uint64) {
	t.Helper()
	steady := decisionsOf(report, "main.steady")
	for _, d := range steady {
		if bound = max(bound, d.Bound); d.Outcomes[1].Count > d.Bound || d.Evidence == "partial" {
			t.Errorf("line %d has %s %v, with a bound of %d", d.Line, d.Evidence, d, d.Bound)
		}
	}
	// Each is reached as often as the other.
	if len(steady) != 2 || max(steady[0].Outcomes[0].Count, steady[1].Outcomes[0].Count)-min(steady[0].Outcomes[0].Count, steady[1].Outcomes[0].Count) > 6+2*bound {
		t.Errorf("got %v, with a bound of %d; notes: %q", steady, bound, report.Notes)
	}
	return bound
}

func TestBoundIsOfTheCallsInFlightInEachFunction(t *testing.T) {
	s := startService(t, exec.Command(boundBinary(t)))
	s.do("spike")
	eventually(t, "a window with nothing in flight", func() bool {
		w := s.attach()
		s.do("once")
		return wantSteady(t, w.interrupt()) == 0
	})
	s.do("spin")
	exact, bounded := 0, 0
	for range 6 {
		report := s.attach().interrupt()
		if bound := wantSteady(t, report); bound > 2*(6+1) {
			t.Errorf("six goroutines give a bound of %d", bound)
		} else if bound > 0 {
			bounded++
		}
		// A goroutine is not placed if its thread is in a signal handler.
		if d := decisionsOf(report, "main.dormant"); d[0].Evidence == "exact" && d[1].Evidence == "exact" {
			exact++
		}
	}
	if exact < 3 || bounded < 3 {
		t.Errorf("of 6 windows, %d are exact for a function that never ran, and %d have a bound for the busy one", exact, bounded)
	}
}

func TestGoroutineIsInFlightAfterACoroutineEnds(t *testing.T) {
	bounded := 0
	for range 10 {
		s := startService(t, exec.Command(boundBinary(t)))
		w := s.attach()
		s.do("pull")
		time.Sleep(15 * time.Millisecond)
		check(t, s.cmd.Process.Kill())
		if wantSteady(t, w.finish()) > 0 {
			bounded++
		}
	}
	if bounded < 5 { // it may be just between two goroutines
		t.Errorf("only %d of 10 processes that were killed at work had a call in flight", bounded)
	}
}

func TestServeDerivesFromManyCountersAndItsBoundsDoNotAddUp(t *testing.T) {
	s := startService(t, exec.Command(boundBinary(t)))
	d := newDaemon(t, "--pid", s.pid, "--window=300ms")
	d.awaitTargets(true, s)
	s.do("wide")
	s.do("spin")
	d.awaitMore("branchd_windows_total", 8)
	d.stop()
	files := d.files("bound")
	if bound := wantSteady(t, sumOfFiles(t, files)); bound > 3*6 {
		t.Errorf("%d windows have a bound of %d", len(files), bound)
	}
	late := sumOfFiles(t, files[len(files)-4:len(files)-1])
	for _, d := range decisionsOf(late, "main.wide") {
		if d.Evidence == "partial" || d.Bound > 200 {
			t.Fatalf("%s has %s %v, with a bound of %d; notes: %q", d.Function, d.Evidence, d, d.Bound, late.Notes)
		}
	}
}

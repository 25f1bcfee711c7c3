package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
)

func newLargeService(t *testing.T, node string) *service {
	dir, name := copyFixture(t, "testdata/fixtures/heap.cjs")
	writeFile(t, filepath.Join(dir, "node_modules/hot.cjs"), readFile(t, "testdata/fixtures/hot.cjs"))
	return startService(t, withOwnCache(command(dir, branchd, "exec", "--", node, "--no-memory-reducer", name)))
}

// wantHeapUntouched tells a walk of the heap by the memory that it reads, which is the same on a busy machine.
func (s *service) wantHeapUntouched() {
	s.t.Helper()
	s.counters("on") // which lets V8 finish a collection that is under way
	s.counters("off")
	check(s.t, os.WriteFile("/proc/"+s.pid+"/clear_refs", []byte("2"), 0))
	s.counters("on")
	var touched, all int
	pattern := regexp.MustCompile(`(?m)^Referenced: +(\d+) kB\nAnonymous: +([1-9]\d*) kB`)
	for _, mapping := range pattern.FindAllStringSubmatch(readFile(s.t, "/proc/"+s.pid+"/smaps"), -1) {
		referenced, _ := strconv.Atoi(mapping[1])
		anonymous, _ := strconv.Atoi(mapping[2])
		touched, all = touched+min(referenced, anonymous), all+anonymous
	}
	if all < 100<<10 || touched > all/3 {
		s.t.Errorf("switching on touched %d of %d kB", touched, all)
	}
	s.counters("off")
}

func TestNodeListsItsCodeWithoutWalkingItsHeap(t *testing.T) {
	inRuntimes(t, everyNode, func(t *testing.T, node string) {
		s := newLargeService(t, node)
		s.do("work")
		s.wantHeapUntouched()

		fmt.Fprintln(s.input, "loop")
		w := s.attach()
		writeFile(t, filepath.Join(s.cmd.Dir, "release"), "")
		s.expect("ok")
		s.do("work")
		w.interrupt()
		p := readProfile(t, w.profile)
		for _, function := range []string{"loop", "mix", "[regexp]", "(wasm function 0)"} {
			if timeUnder(p, branch.Frame{Function: function}) == 0 {
				t.Errorf("no time in %s\n%s", function, describe(p))
			}
		}
	})
}

func TestStrippedNodeIsNotStalledForNames(t *testing.T) {
	image := []byte(readFile(t, testenv.JavaScript(t, "node-26")))
	clear(image[40:48]) // where the ELF header has the sections' offset,
	clear(image[60:64]) // and their number
	node := filepath.Join(openDir(t), "node")
	check(t, os.WriteFile(node, image, 0o755))
	s := newLargeService(t, node)
	s.wantHeapUntouched()
	w := s.attach()
	s.do("work")
	wantText(t, strings.Join(w.interrupt().Notes, "\n"), "compiled before counters went on lacks names")
}

func TestJavaScriptGoesOffAfterAKilledAttach(t *testing.T) {
	inRuntimes(t, mainRuntimes, func(t *testing.T, runtime string) {
		s := newScriptService(t, runtime)
		s.do("worker 4")
		w := s.attach()
		s.do("work 400")
		check(t, w.cmd.Process.Kill())
		w.wait()
		eventually(t, "every thread to be off", func() bool {
			return strings.Contains(s.counters("status"), "are off (JavaScript, 1 file in 2 threads)")
		})
		w = s.attach()
		s.do("work 40")
		wantMarked(t, w.interrupt(), 40)
	})
}

func TestHotJavaScriptIsOptimisedAgainAfterSwitches(t *testing.T) {
	// With compilers on the program's own thread, the same work always gives the same code.
	t.Setenv("BUN_JSC_useConcurrentJIT", "0")
	inRuntimes(t, []string{"node-26", "bun"}, func(t *testing.T, runtime string) {
		dir, name := copyFixture(t, "testdata/fixtures/tiers.cjs")
		words := []string{"exec", "--", runtime, name}
		if !isBun(runtime) {
			words = slices.Insert(words, 3, "--allow-natives-syntax", "--no-concurrent-recompilation", "--no-turbo-inlining")
		}
		s := startService(t, withOwnCache(command(dir, branchd, words...)))
		for range 5 {
			for _, verb := range []string{"on", "off"} {
				s.counters(verb)
				fmt.Fprintln(s.input, "run")
				s.expect("optimised")
			}
		}
	})
}

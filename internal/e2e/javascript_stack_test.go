package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

// depths is one answer of depth.cjs. Each recursion in it ended with a RangeError.
type depths struct {
	reached [4]int
	// limits is what the program can see of the sizes of its stacks.
	limits string
}

func (s *service) depths(verb string) (d depths) {
	s.t.Helper()
	fmt.Fprintln(s.input, verb)
	s.output.Scan()
	if _, err := fmt.Sscan(s.output.Text(), &d.reached[0], &d.reached[1], &d.reached[2], &d.reached[3], &d.limits); err != nil {
		s.t.Fatalf("the service said %q: %v", s.output.Text(), err)
	}
	return d
}

func wantAsDeep(t *testing.T, when string, got, plain depths) {
	t.Helper()
	for i := range got.reached {
		if got.reached[i] < plain.reached[i] || got.limits != plain.limits {
			t.Errorf("%s: got %v, and the plain program %v", when, got, plain)
			return
		}
	}
}

// startDeep runs depth.cjs after a ulimit command.
func startDeep(t *testing.T, ulimit, workerSize string, program ...string) *service {
	dir, name := copyFixture(t, "testdata/fixtures/depth.cjs")
	words := slices.Concat([]string{"-c", ulimit + ` && exec "$@"`, "sh"}, program, []string{name, workerSize})
	return startService(t, withOwnCache(command(dir, "sh", words...)))
}

func wantPlainDepths(t *testing.T, ulimit, workerSize string, program ...string) {
	plain := startDeep(t, ulimit, workerSize, program...)
	cold, warm := plain.depths("cold"), plain.depths("warm")
	s := startDeep(t, ulimit, workerSize, append([]string{branchd, "exec", "--"}, program...)...)
	wantAsDeep(t, "cold", s.depths("cold"), cold)
	for _, verb := range []string{"on", "off"} {
		s.depths("warm")
		s.counters(verb)
		wantAsDeep(t, "just after switching "+verb, s.depths("cold"), warm)
	}
}

func TestJavaScriptRecursesAsDeepAsPlain(t *testing.T) {
	inRuntimes(t, everyNode, func(t *testing.T, runtime string) {
		wantPlainDepths(t, "ulimit -Ss 8192", "0", runtime)
	})
}

// Bun's depth depends on which of its compilers has finished, so each tier is held still.
func TestBunRecursesAsDeepAsPlain(t *testing.T) {
	bun := testenv.JavaScript(t, "bun")
	t.Setenv("BUN_JSC_useConcurrentJIT", "0")
	for _, tierOff := range []string{"BUN_JSC_useDFGJIT", "BUN_JSC_useFTLJIT"} {
		t.Run(tierOff, func(t *testing.T) {
			t.Setenv(tierOff, "0")
			wantPlainDepths(t, "ulimit -Ss 8192", "0", bun)
		})
	}
}

func TestNodeWithChosenStackSizes(t *testing.T) {
	inRuntimes(t, []string{"node-20", "node-26"}, func(t *testing.T, node string) {
		wantPlainDepths(t, "ulimit -Ss 4096", "0.5", node, "--stack-size=2000")
	})
}

// Here the stack cannot be as large as branchd would like.
func TestJavaScriptOverflowsSafelyUnderAHardLimit(t *testing.T) {
	inRuntimes(t, mainRuntimes, func(t *testing.T, runtime string) {
		for _, ulimit := range []string{"ulimit -s 1200", "ulimit -s 4096"} {
			s := startDeep(t, ulimit, "0", branchd, "exec", "--", runtime)
			before := s.depths("cold")
			s.counters("on")
			if after := s.depths("cold"); after.reached[0] < 1000 || after.limits != before.limits {
				t.Errorf("%s: %v, and then %v", ulimit, before, after)
			}
		}
	})
}

package describe

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
)

var (
	seeds = flag.Uint64("seeds", 1, "how many random programs to try with each compiler")
	first = flag.Uint64("first", 1, "the first seed")
)

// build compiles a source file with a command that lacks only that and -o.
func build(t testing.TB, command, name, source string) string {
	words, dir := strings.Fields(command), t.TempDir()
	path, binary := filepath.Join(dir, name), filepath.Join(dir, "program")
	check(t, os.WriteFile(path, []byte(source), 0o644))
	if out, err := exec.Command(testenv.NeedProgram(t, words[0]), append(words[1:], "-o", binary, path)...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return binary
}

func TestDecisionsOfRandomProgramsHaveTheirTrueCounts(t *testing.T) {
	for _, c := range []struct {
		command, language string
		// least is the percentage of decisions that must be joined. Optimizers leave many with no jump of their own.
		least int
	}{
		{"gcc -g -O0", "c", 35}, {"gcc -g -O1", "c", 2}, {"gcc -g -O2", "c", 2}, {"gcc -g -O3", "c", 2}, {"gcc -g -Os", "c", 2},
		{"clang-14 -g -O0", "c", 35}, {"clang-14 -g -O1", "c", 2}, {"clang-14 -g -O2", "c", 2},
		{"g++ -g -O2 -x c++", "c", 2},
		{"rustc -g", "rs", 10}, {"rustc -g -O", "rs", 1},
		{"go build", "go", 25},
	} {
		t.Run(c.command, func(t *testing.T) {
			t.Parallel()
			var joined, all int
			for seed := *first; seed < *first+*seeds; seed++ {
				g := generate(c.language, seed, 25)
				p := load(t, build(t, c.command, "random."+c.language, strings.Join(g.lines, "\n")), `(^|\.|\d)f\d+`)
				for _, file := range New(p.Binary).Counts(p.trace(t)).Files {
					if strings.HasPrefix(filepath.Base(file.Name), "random.") {
						joined += g.compare(t, seed, file)
					}
				}
				all += len(g.truth)
			}
			if t.Logf("joined %d of %d decisions", joined, all); 100*joined < c.least*all {
				t.Errorf("that is under %d%%", c.least)
			}
		})
	}
}

// compare returns the number of decisions that were joined.
func (g *generator) compare(t *testing.T, seed uint64, file branch.File) (joined int) {
	for _, f := range file.Functions {
		if want := g.calls[f.Lines.First]; (f.Calls > want || f.Calls < want && !f.CallsUnknown) && !g.isHelper(f.Lines.First) {
			t.Errorf("seed %d: %s has %d calls, want %d", seed, f.Name, f.Calls, want)
		}
		for _, d := range f.Decisions {
			if d.Kind == branch.JumpKind {
				continue
			}
			joined++
			for _, o := range d.Outcomes {
				if want := g.truth[d.Line]; o.Count > want[o.Name] || o.Count < want[o.Name] && !g.isHelper(f.Lines.First) {
					t.Errorf("seed %d: line %d has %d times %s, want %v, in\n%s", seed, d.Line, o.Count, o.Name, want, g.excerpt(f.Lines, d.Line))
					break
				}
			}
		}
	}
	return joined
}

// isHelper marks a function of which a compiler may work out, drop or hoist whole calls.
func (g *generator) isHelper(line int) bool { return line <= g.lastHelperLine && g.language != "go" }

func (g *generator) excerpt(lines branch.LineRange, marked int) string {
	var text strings.Builder
	for n := max(lines.First, marked-12); n <= min(lines.Last, marked+10); n++ {
		if n == marked {
			text.WriteString(">>> ")
		}
		fmt.Fprintf(&text, "%s ", g.lines[n-1])
	}
	return text.String()
}

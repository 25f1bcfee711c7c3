package rewrite

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
)

// TestCases runs programs whose comments give their counts: "want:" for a line's
// decisions, and "ran:" for the line itself.
func TestCases(t *testing.T) {
	paths := must(filepath.Glob("../../../../internal/e2e/testdata/cases/js/*.*s"))
	for _, path := range append(paths, must(filepath.Glob("testdata/cases/*"))...) {
		for _, runtime := range runtimes {
			name := filepath.Base(path)
			switch {
			case name == "typed.ts" && runtime != "bun", // Node only strips types, and this has an enum
				dialectOf(name).TypeScript && runtime == "node-20",
				dialectOf(name).JSX && runtime != "bun",
				name == "workers.mjs" && runtime == "bun": // its workers are given no preload
				continue
			}
			t.Run(name+"/"+runtime, func(t *testing.T) {
				t.Parallel()
				source := string(must(os.ReadFile(path)))
				result := instrumentWith(t, source, Options{Dialect: dialectOf(name), ExactLines: EveryLine})
				rewritten := save(t, name, result.Code)
				want, _ := run(t, runtime, 0, save(t, name, []byte(source)))
				off, _ := run(t, runtime, 0, rewritten)
				on, values := run(t, runtime, result.Unit.Counters, rewritten)
				if on != want || off != want {
					t.Errorf("plain:\n%s\noff:\n%s\non:\n%s", want, off, on)
				}
				checkComments(t, source, resolve(t, result.Unit, values))
			})
		}
	}
}

func checkComments(t *testing.T, source string, file branch.File) {
	decisions := decisionsOf(file)
	slices.SortFunc(decisions, func(a, b branch.Decision) int { return a.Column - b.Column })
	found := map[int][]string{}
	for _, d := range decisions {
		text := string(d.Kind)
		for _, o := range d.Outcomes {
			text += fmt.Sprint(" ", o.Count)
		}
		found[d.Line] = append(found[d.Line], text)
	}
	ran := map[int]string{}
	for _, l := range file.Lines {
		ran[l.Line] = fmt.Sprint(l.Count)
	}
	for i, line := range strings.Split(source, "\n") {
		_, want, _ := strings.Cut(line, "// want: ")
		if got := strings.Join(found[i+1], "; "); got != want {
			t.Errorf("line %d: got %q, want %q", i+1, got, want)
		}
		if _, rest, ok := strings.Cut(line, "// ran: "); ok && ran[i+1] != strings.Fields(rest)[0] {
			t.Errorf("line %d ran %q times, want %s", i+1, ran[i+1], rest)
		}
	}
}

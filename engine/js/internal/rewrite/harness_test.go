package rewrite

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
	"github.com/branchd/branchd/internal/testenv"
)

var runtimes = []string{"node-20", "node-26", "bun"}

// eager makes Node optimise after a few calls. Bun is told through its environment.
var eager = map[string][]string{
	"node-20": {"--interrupt-budget=4000"},
	"node-26": {"--invocation-count-for-maglev=10", "--invocation-count-for-turbofan=50"},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func dialectOf(name string) syntax.Dialect {
	return syntax.Dialect{TypeScript: strings.Contains(filepath.Ext(name), "ts"), JSX: strings.HasSuffix(name, "x")}
}

func instrument(t testing.TB, source string, d syntax.Dialect) *Result {
	t.Helper()
	return instrumentWith(t, source, Options{Dialect: d})
}

func instrumentWith(t testing.TB, source string, o Options) *Result {
	t.Helper()
	o.Global = "$"
	result, err := Instrument([]byte(source), o)
	if err != nil {
		t.Fatalf("%.200q: %v", source, err)
	}
	if got := undone(result); got != source {
		t.Errorf("%.200q: without its edits it is %.200q", source, got)
	}
	if got, want := bytes.Count(result.Code, []byte{'\n'}), strings.Count(source, "\n"); got != want {
		t.Errorf("%.200q: has %d line breaks, and had %d", source, got, want)
	}
	return result
}

func undone(r *Result) string {
	var source []byte
	done := 0
	for _, edit := range r.Edits {
		source, done = append(append(source, r.Code[done:edit.Start]...), edit.Was...), edit.End
	}
	return string(append(source, r.Code[done:]...))
}

func save(t testing.TB, name string, code []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, code, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// run runs a program with a number of counters, or with none and no global. It
// returns what was printed, and the counters of all threads added up.
func run(t testing.TB, runtime string, counters int, args ...string) (output string, values []uint64) {
	t.Helper()
	counts := filepath.Join(t.TempDir(), "counts")
	preload := []string{"-r", must(filepath.Abs("testdata/counters.cjs"))}
	cmd := exec.Command(testenv.JavaScript(t, runtime), slices.Concat(eager[runtime], preload, args)...)
	cmd.Env = append(os.Environ(), fmt.Sprint("COUNTERS=", counters), "COUNTS="+counts, "BUN_RUNTIME_TRANSPILER_CACHE_PATH=0", "BUN_JSC_jitPolicyScale=0.05")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%.3000s", runtime, err, &stderr)
	}
	values = make([]uint64, counters)
	for line := range bytes.Lines(must(os.ReadFile(counts))) {
		var thread []uint64
		if err := json.Unmarshal(line, &thread); err != nil {
			t.Fatal(err)
		}
		for i, value := range thread {
			values[i] += value
		}
	}
	return string(out), values
}

func resolve(t testing.TB, unit *table.Unit, values []uint64) branch.File {
	t.Helper()
	r := table.Resolver{Evidence: branch.Exact}
	if err := r.Add(unit.Encode(), values); err != nil {
		t.Fatal(err)
	}
	return r.Counts.Files[0]
}

func decisionsOf(file branch.File) (all []branch.Decision) {
	for _, f := range file.Functions {
		all = append(all, f.Decisions...)
	}
	return all
}

package pprofexport

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
)

func save(t *testing.T, p *branch.Profile) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "branchd.pb.gz")
	if err := os.WriteFile(path, encode(t, p), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func runGo(t *testing.T, args ...string) (stdout []byte, stderr string) {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.Command(testenv.NeedProgram(t, "go"), args...)
	cmd.Stderr = &complaints
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %v: %v\n%s", args, err, &complaints)
	}
	return stdout, complaints.String()
}

func pprof(t *testing.T, args ...string) []byte {
	t.Helper()
	stdout, stderr := runGo(t, append([]string{"tool", "pprof"}, args...)...)
	if stderr != "" {
		t.Errorf("pprof %v complains: %s", args, stderr)
	}
	return stdout
}

// later is the example with one more count, from another window.
func later() *branch.Profile {
	p := example()
	p.Start = p.Start.Add(time.Hour)
	p.Files[0].Functions[1].Decisions[1].Outcomes[1].Count += 42
	return p
}

func TestPprofShows(t *testing.T) {
	file := save(t, example())
	countsAlone := example()
	countsAlone.Samples, countsAlone.Enclosing = branch.Samples{}, nil
	for _, c := range []struct {
		args         []string
		want, unwant string
	}{
		{[]string{"-top", file}, `(?s)Event: cpu-clock.*Type: cpu.*600ms .* main.mix \(inline\)`, `#branchd|\[if`},
		{[]string{"-top", "-sample_index=path", file}, `990ms +99.00% +\[if true\] example.com/app/main.go:7:3\n`, `\[if false`},
		{[]string{"-top", "-sample_index=branches", file}, `900 45.00% .* \[if true\] example.com/app/main.go:7:3\n`, `exhausted`},
		{[]string{"-top", "-sample_index=calls", file}, `900 .* main.parse\n`, `unused`},
		{[]string{"-top", "-sample_index=branches", save(t, countsAlone)}, `900 45.00%`, `exhausted`},
		{[]string{"-list=main.main", file}, `990ms +8:\s+println`, `Error`},
		{[]string{"-list=main.main", "-sample_index=branches", file}, `1000 +7:\s+if len`, `Error`},
		{[]string{"-peek=main.main", "-sample_index=branches", file}, `100 +5.00% \| +\[if false\]`, `main.parse`},
		{[]string{"-top", "-sample_index=branches", "-tagfocus=kind=range", file}, `\[range body\]`, `\[if`},
		{[]string{"-top", "-sample_index=branches", "-tagfocus=evidence=partial", file}, `\[if true\]`, `\[range`},
		{[]string{"-top", "-sample_index=branches", "-diff_base", file, save(t, later())}, `42 .* \[if false\]`, `\[if true`},
	} {
		out := pprof(t, c.args...)
		if !regexp.MustCompile(c.want).Match(out) || regexp.MustCompile(c.unwant).Match(out) {
			t.Errorf("pprof %v: want %q and no %q in:\n%s", c.args, c.want, c.unwant, out)
		}
	}
}

func TestThroughPprofCountsAreRightOrRefused(t *testing.T) {
	file := save(t, example())
	if got := decode(t, pprof(t, "-proto", file)); !reflect.DeepEqual(got.Files, example().Files) || got.Altered != "" {
		t.Errorf("copied: got %+v", got)
	}
	for _, c := range []struct {
		args  []string
		cause string
	}{
		{[]string{"-focus=parse", file}, "filtered"},
		{[]string{"-ignore=false", file}, "filtered"},
		{[]string{"-tagfocus=kind=if", file}, "filtered"},
		{[]string{"-divide_by=2", file}, "scaled"},
		{[]string{file, file}, "merged"},
		{[]string{file, save(t, later())}, "merged"},
	} {
		got := decode(t, pprof(t, append([]string{"-proto"}, c.args...)...))
		if got.Files != nil || !strings.Contains(got.Altered, c.cause) {
			t.Errorf("%v: %d files, altered: %q", c.args, len(got.Files), got.Altered)
		}
	}
}

// `go build -pgo` would compile the runtime anew for each profile. These are its two
// steps for the one package that matters.
func TestProfileGuidesTheCompiler(t *testing.T) {
	folder := t.TempDir()
	edges := filepath.Join(folder, "edges")
	runGo(t, "tool", "preprofile", "-i", save(t, example()), "-o", edges)
	got, err := os.ReadFile(edges)
	// A caller, its callee, the call's line from the caller's start, and the samples.
	for _, want := range []string{"main.main\nmain.parse\n3 99\n", "main.parse\nmain.mix\n1 60\n"} {
		if err != nil || !bytes.Contains(got, []byte(want)) || bytes.Contains(got, []byte("[")) {
			t.Errorf("%v: got edges %q, want %q and no outcomes", err, got, want)
		}
	}
	for flags, inlined := range map[string]bool{"-m": false, "-m -pgoprofile=" + edges: true} {
		_, stderr := runGo(t, "build", "-gcflags="+flags, "-o", filepath.Join(folder, "app"), "./testdata/app")
		if strings.Contains(stderr, "inlining call to parse") != inlined {
			t.Errorf("with %s, want parse inlined: %v\n%s", flags, inlined, stderr)
		}
	}
}

package e2e

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

// A case is a program whose lines end in the counts of their decisions:
//
//	if a && b { // want: if 1 2; and 2 1

const newestGo = "go1.27.3"

var tokensOf = map[string][]string{
	"if": {"if"}, "and": {"&&"}, "or": {"||"}, "switch": {"switch"}, "select": {"select"}, "loop": {"for", "while"}, "range": {"for"},
	"conditional": {"?"}, "nullish": {"??"}, "optional": {"?."}, "default": {"="}, "try": {"try"},
	"and-assign": {"&&="}, "or-assign": {"||="}, "nullish-assign": {"??="},
}

// wantCounts compares the decisions of one file with its comments.
func wantCounts(t *testing.T, report jsonReport, name, source string) {
	t.Helper()
	lines := strings.Split(source, "\n")
	got := map[int][]string{}
	slices.SortFunc(report.Decisions, func(a, b decision) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	for _, d := range report.Decisions {
		if path.Base(d.File) != name {
			continue
		}
		got[d.Line] = append(got[d.Line], d.String())
		atToken := slices.ContainsFunc(tokensOf[d.Kind], func(token string) bool { return strings.HasPrefix(lines[d.Line-1][d.Column-1:], token) })
		if !atToken || d.Evidence != "exact" && (d.Evidence != "derived" || d.Kind != "default" && d.Bound == 0) {
			t.Errorf("%s:%d:%d: %s is not at its token, or is %s", name, d.Line, d.Column, d.Kind, d.Evidence)
		}
	}
	for i, line := range lines {
		_, want, _ := strings.Cut(line, "// want: ")
		if got := strings.Join(got[i+1], "; "); got != strings.TrimSpace(want) {
			t.Errorf("%s:%d: got %q, want %q", name, i+1, got, want)
		}
	}
}

// A build is a way to run the go command.
type build struct {
	env, flags []string
	// tree asks for treeAndValues.
	tree bool
}

// checkCase builds a case plain and prepared, and compares what they do and what is counted.
func (b build) checkCase(t *testing.T, file string) {
	source := readFile(t, file)
	if strings.Contains(source, `import "C"`) {
		testenv.NeedProgram(t, "gcc")
	}
	name := filepath.Base(file)
	dir := newModule(t, map[string]string{name: source})
	succeed(t, withEnv(command(dir, "go", "build", "-o", "plain", "."), b.env...))
	succeed(t, withEnv(command(dir, branchd, slices.Concat([]string{"go"}, map[bool][]string{true: treeAndValues}[b.tree], []string{"build"}, b.flags, []string{"-o", "counted", "."})...), b.env...))

	plain := run(t, command(dir, "./plain"))
	if off := run(t, command(dir, "./counted")); off != plain {
		t.Errorf("with counters off it gives %v, and plain %v", off, plain)
	}
	if on := run(t, command(dir, branchd, "run", "--", "./counted")); on.stdout != plain.stdout || on.status != plain.status {
		t.Errorf("with counters on it gives %v, and plain %v", on, plain)
	}
	report := readReport(t, filepath.Join(dir, "branchd.pb.gz"))
	wantCounts(t, report, name, source)
	if derived := slices.ContainsFunc(report.Decisions, func(d decision) bool { return d.Evidence == "derived" }); derived != b.tree && (derived || name == "panics.go") {
		t.Errorf("some decision is derived: %v", derived)
	}
}

func goCases(t *testing.T) []string {
	files, err := filepath.Glob("testdata/cases/go/*.go")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	return files
}

func TestGoCases(t *testing.T) {
	for _, file := range goCases(t) {
		t.Run(filepath.Base(file), func(t *testing.T) { build{}.checkCase(t, file) })
		t.Run("tree/"+filepath.Base(file), func(t *testing.T) { build{tree: true}.checkCase(t, file) })
	}
}

func TestBuildFlags(t *testing.T) {
	testenv.NeedProgram(t, "gcc")
	builds := map[string]build{
		"race":              {flags: []string{"-race"}, tree: true},
		"pie, trimmed":      {flags: []string{"-buildmode=pie", "-trimpath", "-ldflags=-s -w"}, tree: true},
		"external link":     {flags: []string{"-ldflags=-linkmode=external -s"}},
		"external pie":      {flags: []string{"-buildmode=pie", "-trimpath", "-ldflags=-linkmode=external"}, tree: true},
		"no inlining":       {flags: []string{"-gcflags=-l"}},
		"no inlining, tree": {flags: []string{"-gcflags=-l"}, tree: true},
		"debug":             {flags: []string{"-gcflags=all=-N -l"}},
	}
	for _, name := range slices.Sorted(maps.Keys(builds)) {
		for _, file := range []string{"corners.go", "panics.go", "cgo.go"} {
			t.Run(name+"/"+file, func(t *testing.T) { builds[name].checkCase(t, "testdata/cases/go/"+file) })
		}
	}
}

// Sites that are inlined or instantiated in another package are compiled with that one's flags.
func TestSitesAcrossPackages(t *testing.T) {
	testenv.NeedProgram(t, "gcc")
	const lib = `package lib
func Both(a, b bool) bool { return a && b } // want: and 1 1
func Max[T int | string](a, b T) T { if a > b { return a }; return b } // want: if 1 1
`
	const main = `package main
import "example.com/case/lib"
func main() { println(lib.Both(true, true), lib.Both(false, true), lib.Max(2, 1), lib.Max("a", "b")) }
`
	for _, flag := range []string{"-gcflags=", "-gcflags=-l", "-gcflags=-N", "-race"} {
		dir := newModule(t, map[string]string{"lib/lib.go": lib, "main.go": main})
		succeed(t, command(dir, branchd, "go", treeAndValues[0], treeAndValues[1], "build", flag, "-o", "counted", "."))
		succeed(t, command(dir, branchd, "run", "--", "./counted"))
		wantCounts(t, readReport(t, filepath.Join(dir, "branchd.pb.gz")), "lib.go", lib)
	}
}

func needNewestGo(t *testing.T) []string {
	env := []string{"GOTOOLCHAIN=" + newestGo}
	if end := run(t, withEnv(command(os.TempDir(), "go", "version"), env...)); end.status != 0 {
		testenv.Missing(t, "needs "+newestGo+": "+end.stderr)
	}
	return env
}

func TestNewestGo(t *testing.T) {
	env := needNewestGo(t)
	for _, file := range goCases(t) {
		t.Run(filepath.Base(file), func(t *testing.T) { build{env: env, tree: true}.checkCase(t, file) })
	}
	t.Run("generic methods", func(t *testing.T) {
		source := readFile(t, "testdata/programs/methods.go.txt")
		dir := newModule(t, map[string]string{"methods.go": source, "go.mod": "module example.com/case\n\ngo 1.27\n"})
		succeed(t, withEnv(command(dir, branchd, "go", treeAndValues[0], treeAndValues[1], "build", "-o", "counted", "."), env...))
		succeed(t, command(dir, branchd, "run", "--", "./counted"))
		wantCounts(t, readReport(t, filepath.Join(dir, "branchd.pb.gz")), "methods.go", source)
	})
}

func TestUntestedGoPassesSelfCheckWithWarning(t *testing.T) {
	dir := newModule(t, map[string]string{"main.go": "package main\n\nfunc main() {}\n"})
	older := filepath.Join(dir, "older")
	check(t, buildBranchd(older, "-ldflags=-X=github.com/branchd/branchd/engine/golang/internal/build.newestGo=go1.25"))
	cache := strings.TrimSpace(succeed(t, command(dir, "go", "env", "GOCACHE")))
	end := run(t, withEnv(command(dir, older, "go", "build", "-o", "counted", "."), "XDG_CACHE_HOME="+dir, "GOCACHE="+cache))
	if end.status != 0 {
		t.Fatal(end)
	}
	wantText(t, end.stderr, "is newer than go1.25", "passed the self-check")
	if passed, _ := filepath.Glob(filepath.Join(dir, "branchd", "checked-*")); len(passed) != 1 {
		t.Errorf("the self-check left %v, not one mark", passed)
	}
}

package instrument

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/gaps"
	"github.com/branchd/branchd/internal/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newProject returns a folder that holds testdata/fixtures and the given files.
func newProject(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	must(t, os.CopyFS(filepath.Join(root, "src"), os.DirFS("testdata/fixtures")))
	write(t, root, files)
	return root
}

func write(t *testing.T, root string, files map[string]string) {
	for name, content := range files {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(content), 0o600))
	}
}

// onDisk returns the request of a runtime that loads a file as it is.
func onDisk(t *testing.T, root, name string) Request {
	path := filepath.Join(root, name)
	code, err := os.ReadFile(path)
	must(t, err)
	return Request{Path: path, Code: code, Root: root}
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%.3000s", cmd, err, out, &stderr)
	}
	return string(out)
}

// execute runs a result's code as a CommonJS file beside its request's.
func execute(t *testing.T, r Request, result Result, flags ...string) (files []branch.File, printed string) {
	t.Helper()
	if result.Unit == nil {
		t.Fatalf("nothing is counted: %v", result.Skipped)
	}
	harness, err := filepath.Abs("testdata/harness.cjs")
	must(t, err)
	script, saved := r.Path+".cjs", filepath.Join(t.TempDir(), "counts")
	must(t, os.WriteFile(script, result.Code, 0o600))
	cmd := exec.Command(testenv.JavaScript(t, "node-26"), append(flags, "--require", harness, script)...)
	cmd.Env = []string{"GLOBAL=" + result.Global, "COUNTERS=" + strconv.Itoa(result.Unit.Counters), "COUNTS=" + saved}
	printed = output(t, cmd)
	data, err := os.ReadFile(saved)
	must(t, err)
	var values []uint64
	must(t, json.Unmarshal(data, &values))
	return resolved(t, result, values), printed
}

func resolved(t *testing.T, result Result, values []uint64) []branch.File {
	t.Helper()
	if result.Unit == nil {
		t.Fatalf("nothing is counted: %v", result.Skipped)
	}
	resolver := table.Resolver{Evidence: branch.Exact}
	must(t, resolver.Add(result.Unit.Encode(), values))
	return gaps.Fold(resolver.Counts.Files)
}

// facts spells all that is reported of each function, decision and line, by its place.
func facts(files ...branch.File) map[string]string {
	all := map[string]string{}
	for _, file := range files {
		all[file.Name] = file.Path + " " + file.Hash
		for _, f := range file.Functions {
			if !f.TopLevel {
				all[fmt.Sprintf("%s:%d:%d function", file.Name, f.Lines.First, f.Column)] = fmt.Sprint(f.Name, f.Lines, f.Calls)
			}
			for _, d := range f.Decisions {
				all[fmt.Sprintf("%s:%d:%d %s", file.Name, d.Line, d.Column, d.Kind)] = fmt.Sprint(f.Name, d.Text, d.Outcomes)
			}
		}
		for _, l := range file.Lines {
			all[fmt.Sprintf("%s:%d line", file.Name, l.Line)] = fmt.Sprint(l.Count)
		}
	}
	return all
}

package e2e

import (
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
	"github.com/branchd/branchd/pprofexport"
)

// countedFile returns the one file of a profile that has the base name.
func countedFile(t *testing.T, profile, name string) branch.File {
	t.Helper()
	file, err := os.Open(profile)
	check(t, err)
	defer file.Close()
	p, err := pprofexport.Read(file)
	check(t, err)
	var found []branch.File
	for _, f := range p.Files {
		if path.Base(f.Name) == name {
			found = append(found, f)
		}
	}
	if len(found) != 1 {
		t.Fatalf("%d files are called %s; notes: %q", len(found), name, p.Notes)
	}
	return found[0]
}

func lineCounts(t *testing.T, profile, name string) map[int]branch.LineCount {
	t.Helper()
	counts := map[int]branch.LineCount{}
	for _, l := range countedFile(t, profile, name).Lines {
		counts[l.Line] = l
	}
	return counts
}

func TestALineAfterACallThatNeverReturnedDidNotRun(t *testing.T) {
	const source = `package main

import (
	"os"
	"runtime"
)

var steps int

func quit() { runtime.Goexit() }
func exchange(c chan bool) { c <- true; <-c }
func leaveAt(n int) { if steps == n { os.Exit(0) } }

func main() {
	reached, blocked := make(chan bool), make(chan bool)
	go func() {
		defer close(reached)
		quit() // ran 1
		steps++ // ran 0
	}()
	<-reached
	go func() {
		exchange(blocked) // ran 1
		steps++ // ran 0
	}()
	<-blocked
	for {
		steps++ // ran 3
		leaveAt(3)
		steps += 0 // ran 2
	}
}
`
	dir := newModule(t, map[string]string{"main.go": source})
	profile := filepath.Join(dir, "branchd.pb.gz")
	succeed(t, command(dir, branchd, "go", "build", "-o", "production", "."))
	for _, args := range [][]string{{"go", "run", "."}, {"./production"}} {
		succeed(t, command(dir, branchd, append([]string{"run", "--"}, args...)...))
		counts := lineCounts(t, profile, "main.go")
		for i, line := range strings.Split(source, "\n") {
			_, comment, _ := strings.Cut(line, "// ran ")
			want, err := strconv.ParseUint(comment, 10, 64)
			got, known := counts[i+1]
			if bounded := len(args) == 1 && got.AtMost && got.Count >= want; err == nil && !bounded && (!known || got.AtMost || got.Count != want) {
				t.Errorf("%s: line %d has %+v, want %d", args, i+1, got, want)
			}
		}
	}
}

func TestOutcomesUnderLineDirectivesGetTheirTime(t *testing.T) {
	const source = `package main

var sum int

//line grammar.y:100
func main() {
	for i := range 300_000_000 {
		if sum != -1 {
//line /elsewhere/action.y:7
			sum = sum*31 + i&6
		}
	}
	_, file, _, _ := caller()
	println(file)
}
`
	const where = "package main\n\nimport \"runtime\"\n\nfunc caller() (uintptr, string, int, bool) {\n//line ../up.y:1\nreturn runtime.Caller(0)\n}\n"
	for name, env := range map[string]func(*testing.T) []string{"installed": func(*testing.T) []string { return nil }, newestGo: needNewestGo} {
		t.Run(name, func(t *testing.T) {
			env, dir := env(t), newModule(t, map[string]string{"main.go": source, "where.go": where})
			succeed(t, withEnv(command(dir, branchd, "go", treeAndValues[0], treeAndValues[1], "build", "-o", "counted", "."), env...))
			if plain, counted := run(t, withEnv(command(dir, "go", "run", "."), env...)), run(t, command(dir, "./counted")); counted != plain {
				t.Errorf("it gives %v, and plain %v", counted, plain)
			}
			if end := run(t, command(dir, branchd, "run", "-F", "999", "--", "./counted")); strings.Contains(end.stderr, "no CPU samples") {
				testenv.Missing(t, "needs perf events: "+end.stderr)
			}
			main := countedFile(t, filepath.Join(dir, "branchd.pb.gz"), "main.go").Functions[0]
			if loop, inner := main.Decisions[0].Outcomes[0], main.Decisions[1].Outcomes[0]; inner.CPU == 0 || loop.CPU < inner.CPU || main.CPU < loop.CPU {
				t.Errorf("main has %v, its loop %v, and the outcome in that %v", main.CPU, loop.CPU, inner.CPU)
			}
		})
	}
}

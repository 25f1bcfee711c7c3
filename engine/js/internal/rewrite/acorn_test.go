package rewrite

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/testenv"
)

var corpus = flag.String("corpus", "", "a folder of JavaScript to hold against acorn, in place of a few npm packages")

// packageFiles lists real code.
func packageFiles(t testing.TB) (paths []string) {
	roots := []string{*corpus}
	if *corpus == "" {
		roots = []string{testenv.NodeModule(t, "acorn"), testenv.NodeModule(t, "eslint"), testenv.NodeModule(t, "vitest")}
	}
	for _, root := range roots {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && slices.Contains([]string{".js", ".cjs", ".mjs"}, filepath.Ext(path)) {
				paths = append(paths, path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

func TestSameDecisionsAsAcorn(t *testing.T) {
	t.Parallel()
	type job struct {
		Source    string `json:"source"`
		Rewritten string `json:"rewritten"`
		found     []string
		err       error
	}
	var jobs []job
	dir := t.TempDir()
	for i, path := range packageFiles(t) {
		j := job{Source: path, Rewritten: filepath.Join(dir, fmt.Sprint(i))}
		result, err := Instrument(must(os.ReadFile(path)), Options{Global: "$b0", ExactLines: EveryLine})
		if j.err = err; err == nil {
			j.err = os.WriteFile(j.Rewritten, result.Code, 0o600)
			for _, site := range result.Sites {
				if site.Decision != nil {
					j.found = append(j.found, fmt.Sprint(site.Offset, " ", site.Decision.Kind))
				}
			}
		}
		jobs = append(jobs, j)
	}
	cmd := exec.Command(testenv.JavaScript(t, "node-26"), "testdata/acorn.cjs")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(must(json.Marshal(jobs))), os.Stderr
	var verdicts []*struct {
		Decisions []string
		Broken    string
	}
	if err := json.Unmarshal(must(cmd.Output()), &verdicts); err != nil {
		t.Fatal(err)
	}
	files, decisions := 0, 0
	for i, v := range verdicts {
		switch j := jobs[i]; {
		case v == nil:
		case j.err != nil:
			t.Errorf("%s: %v", j.Source, j.err)
		case v.Broken != "":
			t.Errorf("%s no longer parses: %s", j.Source, v.Broken)
		case !slices.Equal(j.found, v.Decisions):
			t.Errorf("%s:\ngot  %.300s\nwant %.300s", j.Source, strings.Join(j.found, ", "), strings.Join(v.Decisions, ", "))
		default:
			files, decisions = files+1, decisions+len(j.found)
		}
	}
	if t.Logf("%d decisions in %d files agree", decisions, files); decisions < 10_000 {
		t.Error("that is too few to show anything")
	}
}

func BenchmarkInstrument(b *testing.B) {
	var sources [][]byte
	size := 0
	for _, path := range packageFiles(b) {
		sources = append(sources, must(os.ReadFile(path)))
		size += len(sources[len(sources)-1])
	}
	b.SetBytes(int64(size))
	before := processorTime()
	for b.Loop() {
		for _, source := range sources {
			_, _ = Instrument(source, Options{Global: "$b1a2b3c4d5e6"}) // a corpus may hold fixtures that are invalid
		}
	}
	b.ReportMetric(float64(b.N*size)/1e6/(processorTime()-before).Seconds(), "MB/CPU-s")
}

// processorTime includes the collector's, and is not stretched by a busy machine.
func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for this process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

package report

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
)

// ignoring returns a whole run in which comments take out Refund and the nil check's body.
func ignoring(t *testing.T) *branch.Profile {
	file := shopFile(t)
	file.Functions[0].Decisions[0].Outcomes[0].Ignored = true
	refund := &file.Functions[2]
	refund.Ignored, refund.Decisions[0].Outcomes[0].Ignored, refund.Decisions[0].Outcomes[1].Ignored = true, true, true
	for i, l := range file.Lines {
		file.Lines[i].Ignored = l.Line == 5 || l.Line >= 25
	}
	p := shop(branch.Samples{}, file)
	p.Whole = true
	return p
}

func TestIgnoredCodeIsLeftOutOfCoverage(t *testing.T) {
	p := ignoring(t)
	checkGenhtml(t, p, `(?s)10 of 11 lines.*2 of 2 functions.*9 of 10 branches`)

	var text, json bytes.Buffer
	must(t, Text(&text, p, TextOptions{}))
	counts, never, _ := strings.Cut(text.String(), "Never ran")
	if !strings.Contains(counts, "if c == nil") || !strings.Contains(never, "[case #2]") || strings.Contains(never, "Refund") || strings.Contains(never, "c == nil") {
		t.Errorf("text:\n%s", &text)
	}
	must(t, JSON(&json, p, Options{}))
	if got := json.String(); strings.Count(got, `"ignored":true`) != 4 || !strings.Contains(got, `"outcomes":{"total":10,"seen":9,"unseen":1}`) {
		t.Errorf("JSON:\n%s", got)
	}
}

func TestAFileCanBeSkippedInPart(t *testing.T) {
	p := ignoring(t)
	p.Skipped = []branch.SkippedFile{{Name: p.Files[0].Name, Reason: "minified"}, {Name: "a.vue", Reason: "unread"}}
	if _, warnings := asLcov(t, p); warnings != "example.com/shop/cart/cart.go is counted in part: minified\na.vue has no counters: unread" {
		t.Errorf("warns %q", warnings)
	}
}

// A bundle has top-level decisions, and many functions of one name, all on one line.
func TestLcovOfABundle(t *testing.T) {
	source := []byte(strings.Repeat("f(e=>e?1:0);", 50) + "a&&b\n")
	path := filepath.Join(t.TempDir(), "bundle.js")
	must(t, os.WriteFile(path, source, 0o600))
	function := func(column int, calls uint64) branch.Function {
		return branch.Function{
			Name: "e", Lines: branch.LineRange{First: 1, Last: 1}, Column: column, Calls: calls, Evidence: branch.Exact,
			Decisions: []branch.Decision{{
				Line: 1, Column: column + 4, Kind: "conditional", Evidence: branch.Exact,
				Outcomes: []branch.Outcome{{Name: "true", Count: calls}, {Name: "false"}},
			}},
		}
	}
	file := branch.File{
		Name: "bundle.js", Path: path, Hash: fmt.Sprintf("%x", sha256.Sum256(source)),
		Lines: []branch.LineCount{{Line: 1, Count: 1}}, Functions: []branch.Function{function(600, 1)},
	}
	file.Functions[0].TopLevel = true
	for i := range 50 {
		file.Functions = append(file.Functions, function(3+12*i, uint64(i%2)))
	}
	checkGenhtml(t, &branch.Profile{Whole: true, Files: []branch.File{file}}, `(?s)1 of 1 line.*25 of 50 functions.*26 of 102 branches`)
}

func checkGenhtml(t *testing.T, p *branch.Profile, totals string) {
	t.Helper()
	out, _ := asLcov(t, p)
	checkPrintable(t, out)
	folder := t.TempDir()
	must(t, os.WriteFile(filepath.Join(folder, "lcov.info"), []byte(out), 0o600))
	cmd := exec.Command(testenv.NeedProgram(t, "genhtml"), "--branch-coverage", "-o", "html", "lcov.info")
	cmd.Dir = folder
	said, err := cmd.CombinedOutput()
	if err != nil || bytes.Contains(said, []byte("WARNING")) || !regexp.MustCompile(totals).Match(said) {
		t.Errorf("%v, want %s in:\n%s", err, totals, said)
	}
}

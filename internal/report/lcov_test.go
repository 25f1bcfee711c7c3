package report

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/branchd/branchd/branch"
)

// undecided returns a profile in which Refund was called twice, and its condition panicked.
func undecided(t *testing.T) *branch.Profile {
	file := shopFile(t)
	file.Functions[2].Calls, file.Lines[10].Count = 2, 2
	p := shop(branch.Samples{}, file)
	p.Whole = true
	return p
}

func asLcov(t *testing.T, p *branch.Profile) (out, warnings string) {
	t.Helper()
	var b bytes.Buffer
	list, err := Lcov(&b, p, "testdata/shop")
	must(t, err)
	return b.String(), strings.Join(list, "\n")
}

func TestGoldenLcov(t *testing.T) {
	here, err := os.Getwd()
	must(t, err)
	for name, warning := range map[string]string{"whole": "^$", "partial": "a zero means not seen in 30s\n.*may be short"} {
		out, warnings := asLcov(t, examples(t)[name])
		golden(t, name+".info", strings.ReplaceAll(out, here+"/", ""))
		if !regexp.MustCompile(warning).MatchString(warnings) {
			t.Errorf("%s warns %q, want %q", name, warnings, warning)
		}
	}
}

func TestLcovSuggestsRunOnlyForAWindow(t *testing.T) {
	for name, suggested := range map[string]bool{"whole": false, "window": true} {
		p := examples(t)[name]
		for i := range p.Files[0].Lines {
			p.Files[0].Lines[i].AtMost = true
		}
		if _, warnings := asLcov(t, p); !strings.Contains(warnings, "upper bound") || strings.Contains(warnings, "exact line coverage") != suggested {
			t.Errorf("%s warns %q", name, warnings)
		}
	}
}

func TestGenhtmlAccepts(t *testing.T) {
	for _, c := range []struct {
		name   string
		p      *branch.Profile
		totals string
	}{
		{"whole", examples(t)["whole"], `(?s)10 of 16 lines.*2 of 3 functions.*9 of 13 branches`},
		{"partial", examples(t)["partial"], `(?s)10 of 10 lines.*2 of 2 functions.*9 of 9 branches`},
		{"undecided", undecided(t), `(?s)12 of 16 lines.*3 of 3 functions.*9 of 13 branches`},
		{"hostile", hostile(t), `(?s)10 of 16 lines.*2 of 3 functions.*9 of 13 branches`},
	} {
		t.Run(c.name, func(t *testing.T) { checkGenhtml(t, c.p, c.totals) })
	}
}

// lcov 2 demands that a line with branches was hit if, and only if, one of them was.
func TestLcovIsConsistent(t *testing.T) {
	out, warnings := asLcov(t, undecided(t))
	if !strings.Contains(out, "\nDA:26,2\nDA:27,0\n") || !strings.Contains(out, "\nBRDA:27,0,0,-\nBRDA:27,0,1,-\n") || warnings != "" {
		t.Errorf("undecided: %s\n%s", warnings, out)
	}

	p := undecided(t)
	for i := range 2 {
		p.Files[0].Functions[2].Decisions[0].Outcomes[i].Encloses = nil
	}
	if out, warnings := asLcov(t, p); !strings.Contains(out, "BRDA:27,0,1,-") || !strings.Contains(warnings, "listed 1 untaken decision") {
		t.Errorf("undecided, and guarding no line: %s\n%s", warnings, out)
	}

	p = examples(t)["window"]
	p.Files[0].Lines[2].Count = 0 // the loop was entered before the window
	if out, _ := asLcov(t, p); !strings.Contains(out, "\nDA:7,1274567\n") {
		t.Errorf("decided on a line that was not entered:\n%s", out)
	}
}

func TestFindSource(t *testing.T) {
	source, err := os.ReadFile(shopSource)
	must(t, err)
	root := t.TempDir()
	must(t, os.MkdirAll(root+"/moved/cart", 0o700))
	must(t, os.MkdirAll(root+"/changed", 0o700))
	must(t, os.WriteFile(root+"/moved/cart/cart.go", source, 0o600))
	must(t, os.WriteFile(root+"/changed/cart.go", []byte("package cart\n"), 0o600))
	must(t, syscall.Mkfifo(root+"/fifo", 0o600))
	for _, c := range []struct {
		name, path, root, want string
	}{
		{"in place", root + "/moved/cart/cart.go", root, root + "/moved/cart/cart.go"},
		{"trimmed", "example.com/shop/cart/cart.go", root + "/moved", root + "/moved/cart/cart.go"},
		{"changed in place, and kept elsewhere", root + "/changed/cart.go", root + "/moved", root + "/moved/cart/cart.go"},
		{"changed", shopPath, root + "/changed", errSourceChanged.Error()},
		{"missing", shopPath, root, errSourceMissing.Error()},
		{"a FIFO", root + "/fifo", root, errSourceMissing.Error()},
	} {
		file := shopFile(t)
		file.Path = c.path
		got, err := (&sourceFinder{roots: []string{c.root}, taken: map[string]bool{}}).find(&file)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestLcovSaysWhatIsMissing(t *testing.T) {
	edited := shopFile(t)
	edited.Hash = "00"
	out, warnings := asLcov(t, shop(branch.Samples{}, shopFile(t), edited))
	if strings.Count(out, "SF:") != 1 || !strings.Contains(warnings, "cart.go is left out: source changed") {
		t.Errorf("%s\n%s", warnings, out)
	}
	for want, p := range map[string]*branch.Profile{"--source": shop(branch.Samples{}, edited), "no counts": shop(shopSamples())} {
		if _, err := Lcov(io.Discard, p, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

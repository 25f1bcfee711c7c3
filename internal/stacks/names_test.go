package stacks

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
)

func stripped(t *testing.T, program string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shipped")
	if out, err := exec.Command(testenv.NeedProgram(t, "strip"), "-o", path, program).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return path
}

func standInOf(t *testing.T, program, function string) string {
	t.Helper()
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	return branch.StandIn("shipped", symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == function })].Value).Function
}

func TestStrippedFunctionsAreToldApart(t *testing.T) {
	full := fixture(t, "names")
	samples := start(t, exec.Command(stripped(t, full))).record(t)
	wantTime(t, samples, standInOf(t, full, "big"), 200)
	wantTime(t, samples, standInOf(t, full, "small"), 70)
	wantTime(t, samples, standInOf(t, full, "main"), 270)
	if !samples.Notes.Has(branch.Stripped) || !strings.Contains(samples.Notes.String(), `"shipped"`) {
		t.Errorf("the notes are %q", samples.Notes)
	}
}

package object

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/branchd/branchd/engine/golang/internal/image"
)

func compile(t *testing.T, body string) string {
	t.Helper()
	dir := t.TempDir()
	source := "package p\nimport _ \"unsafe\"\n//go:linkname c counters.p\nvar c [4]uint64\nvar other uint64\nfunc F(n uint64) {" + body + "}\n"
	if err := os.WriteFile(filepath.Join(dir, "p.go"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("go", "tool", "compile", "-p", "p", "-pack", "-o", "p.a", "p.go")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOARCH=amd64")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return filepath.Join(dir, "p.a")
}

func TestCountSites(t *testing.T) {
	if sites, err := CountSites(compile(t, "c[1] += 2; other += 2; if n > 0 { c[2] += 2 }"), "counters"); sites != 2 || err != nil {
		t.Errorf("got %d sites (%v), want 2", sites, err)
	}
	for _, body := range []string{"c[1] += 4", "c[1] += n", "c[n] += 2", "other = c[1]"} {
		if _, err := CountSites(compile(t, body), "counters"); !errors.Is(err, errShape) {
			t.Errorf("%s: got %v, want a refusal", body, err)
		}
	}
}

func TestAttach(t *testing.T) {
	archive, want := compile(t, ""), image.Package{Symbol: "s", Counters: 2, Unit: []byte{1}, Sites: 3}
	if err := Attach(archive, want); err != nil {
		t.Fatal(err)
	}
	if got, err := Attached(archive); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}

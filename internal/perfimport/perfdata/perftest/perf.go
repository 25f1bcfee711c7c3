// Package perftest makes recordings for tests: with perf itself, and by hand for what
// needs hardware or is damaged. Only tests import it.
package perftest

import (
	"bytes"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

//go:embed testdata/work.c
var work []byte

// Run runs a program, and returns its standard output.
func Run(t testing.TB, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(testenv.NeedProgram(t, program), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, &stderr)
	}
	return out
}

// Write writes a file in a new folder, and returns its path.
func Write(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Work builds testdata/work.c in a new folder, and returns the program's path.
func Work(t testing.TB, flags ...string) string {
	t.Helper()
	source := Write(t, "work.c", work)
	program := filepath.Join(filepath.Dir(source), "work")
	Run(t, "gcc", append([]string{"-g", "-pthread", "-Wl,--build-id", "-o", program, source}, flags...)...)
	return program
}

// RecordArgs begin a perf command that watches only its own child, and leaves no cache.
var RecordArgs = []string{"record", "--quiet", "--no-buildid-cache", "--no-bpf-event"}

// Record runs `perf record`, and returns the recording's path. With "-o -" among the
// arguments, that is in the pipe format.
func Record(t testing.TB, args ...string) string {
	t.Helper()
	testenv.NeedRoot(t) // Debian's kernels let no other user sample
	if slices.Contains(args, "-o") {
		return Write(t, "perf.data", Run(t, "perf", slices.Concat(RecordArgs, args)...))
	}
	path := filepath.Join(t.TempDir(), "perf.data")
	Run(t, "perf", slices.Concat(RecordArgs, []string{"-o", path}, args)...)
	return path
}

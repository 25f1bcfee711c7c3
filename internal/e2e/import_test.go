package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/branchd/branchd/internal/perfimport/perfdata/perftest"
)

func TestImportRefusesByNameAndWritesNothing(t *testing.T) {
	whole := perftest.Cycles(0).Sample(7, 1, 0x1000, 1).File()
	cut := perftest.Write(t, "cut.data", whole[:len(whole)-20])
	wantFailure(t, command(openDir(t), branchd, "import", cut), "cannot import "+cut+": it is truncated")
	wantFailure(t, command(openDir(t), branchd, "import", "perf.data"), "cannot import perf.data: no such file")

	sound := perftest.Write(t, "perf.data", whole)
	for _, flags := range [][]string{{"-o", sound}, {"--symfs", sound}} {
		if end := run(t, command(openDir(t), branchd, append([]string{"import", sound}, flags...)...)); end.status != 2 || readFile(t, sound) != string(whole) {
			t.Errorf("%q: got %v, want a usage error and the recording kept", flags, end)
		}
	}
}

func TestImportFromAPipeOutlivesCtrlC(t *testing.T) {
	made := perftest.Cycles(0)
	for i := range uint64(10_000) {
		made.Sample(7, 1+i, 0x1000, 1)
	}
	reader, writer, err := os.Pipe()
	check(t, err)
	cmd := command(openDir(t), branchd, "import", "-")
	cmd.Stdin = reader
	wait := begin(t, cmd)
	reader.Close()
	// This is more than a pipe holds, so branchd is reading by the time it is written.
	_, err = bytes.NewReader(made.Pipe()).WriteTo(writer)
	check(t, err)
	check(t, cmd.Process.Signal(syscall.SIGINT))
	writer.Close()
	wantText(t, fmt.Sprint(wait()), "10,000 samples", "Saved branchd.pb.gz")
	if p := storedProfile(t, filepath.Join(cmd.Dir, "branchd.pb.gz")); p.Target != "pid 7" {
		t.Errorf("got a profile of %q", p.Target)
	}
}

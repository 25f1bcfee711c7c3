package watch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/branchd/branchd/internal/daemon/discover"
)

func TestJournalVersion1(t *testing.T) {
	const sample = "v1_4242_987654_6f1c7a52-3b0e-4d7e-9a55-0c1d2e3f4a5b"
	j, err := OpenJournal(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	boot := j.boot
	j.boot = sample[15:]
	if err := j.add(discover.ID{PID: 4242, Started: 987654}); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(j.dir, sample)); err != nil {
		t.Fatal(err)
	}
	// After a reboot the entry means nothing, and one of a later format is not this daemon's.
	j.boot = boot
	if err := os.WriteFile(filepath.Join(j.dir, "v2_1_2_3"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	err = j.Recover(func(pid int, _ error) { t.Errorf("process %d was looked at", pid) })
	if left, _ := os.ReadDir(j.dir); err != nil || len(left) != 1 || left[0].Name() != "v2_1_2_3" {
		t.Errorf("left: %v, %v", left, err)
	}
}

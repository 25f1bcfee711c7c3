package region

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func memfd(t *testing.T, name string, seals int) int {
	t.Helper()
	fd, err := unix.MemfdCreate(name, unix.MFD_ALLOW_SEALING|unix.MFD_CLOEXEC)
	if err != nil || unix.Ftruncate(fd, 1<<30) != nil {
		t.Fatal("cannot make a memfd:", err)
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals); err != nil {
		t.Fatal(err)
	}
	return fd
}

func TestAdoptTakesOnlyASealedMemfdOfThatName(t *testing.T) {
	plain, err := unix.Open(filepath.Join(t.TempDir(), "file"), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	for what, fd := range map[string]int{"a file": plain, "no seal": memfd(t, "counts", 0), "another name": memfd(t, "other", unix.F_SEAL_SHRINK)} {
		if _, err := Adopt(fd, "counts"); err == nil {
			t.Errorf("took %s", what)
		}
	}
}

func TestScanVisitsOnlyWhatWasWritten(t *testing.T) {
	file, err := Adopt(memfd(t, "counts", unix.F_SEAL_SHRINK), "counts")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, offset := range []int64{0, 4096 + 8, 1 << 29, 1<<29 + 1<<22} {
		if _, err := file.WriteAt([]byte{1}, offset); err != nil {
			t.Fatal(err)
		}
	}
	var offsets, visited int64
	err = Scan(file, 4096, 1<<29+4096, func(offset int64, words []uint64) {
		for i, word := range words {
			offsets += int64(word) * (offset + 8*int64(i))
		}
		visited += 8 * int64(len(words))
	})
	if err != nil || offsets != 4096+8+1<<29 || visited > 1<<22 {
		t.Errorf("the ones' offsets add up to %d, after %d bytes (%v)", offsets, visited, err)
	}
}

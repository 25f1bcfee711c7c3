package region

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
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

func TestARegionIsOnlyThatOfAProcessWhichMapsIt(t *testing.T) {
	fd := memfd(t, "held", unix.F_SEAL_SHRINK)
	defer unix.Close(fd)
	self, err := process.Open(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	defer self.Close()
	own := func(maker int) error {
		file, err := Own(self, "held", func(*os.File) (int, error) { return maker, nil })
		file.Close()
		return err
	}
	for _, maker := range []int{os.Getpid(), os.Getppid()} {
		if err := own(maker); !errors.Is(err, engine.ErrNotPrepared) {
			t.Errorf("a region of process %d that is only held open gives %v", maker, err)
		}
	}
	page, err := unix.Mmap(fd, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(page) }()
	if err := own(os.Getpid()); err != nil {
		t.Errorf("its own region gives %v", err)
	}
	if err := own(os.Getppid()); err == nil || !strings.Contains(err.Error(), "forked") {
		t.Errorf("its parent's region gives %v", err)
	}
}

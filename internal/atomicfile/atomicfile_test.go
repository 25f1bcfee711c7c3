package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect checks a folder's whole content, spelled as "name=content name=content".
func expect(t *testing.T, when, want string) {
	t.Helper()
	entries, err := os.ReadDir(".")
	must(t, err)
	var got []string
	for _, e := range entries {
		content, _ := os.ReadFile(e.Name())
		got = append(got, e.Name()+"="+string(content))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("%s: got %q, want %q", when, got, want)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	f, err := Create(path)
	must(t, err)
	fmt.Fprint(f, content)
	must(t, f.Commit())
}

func TestOldFileStaysUntilCommit(t *testing.T) {
	for _, unnamed := range []bool{true, false} {
		t.Run(fmt.Sprint("unnamed=", unnamed), func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, os.WriteFile("out", []byte("old"), 0o600))
			f, err := create("out", unnamed)
			must(t, err)
			// What is there now is what a SIGKILL would leave.
			expect(t, "after Create", "out=old")
			fmt.Fprint(f, "dropped")
			f.Discard()
			expect(t, "after Discard", "out=old")
			if f.Commit() == nil {
				t.Error("committed after Discard")
			}

			f, err = create("out", unnamed)
			must(t, err)
			fmt.Fprint(f, "new")
			must(t, f.Commit())
			f.Discard()
			expect(t, "after Commit", "out=new")
			if info, err := os.Stat("out"); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("a private file became %v, %v", info, err)
			}
		})
	}
}

func TestLinksStay(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Symlink("target", "link"))
	write(t, "link", "a")
	expect(t, "through a dangling link", "link=a target=a")
	write(t, "link", "")
	expect(t, "through a link", "link= target=")
}

func TestCreateRefuses(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.WriteFile("file", nil, 0o600), os.Symlink("loop", "loop")))
	readOnly, err := os.Open("file")
	must(t, err)
	defer readOnly.Close()
	for path, want := range map[string]string{
		"":                                    "the name is empty",
		".":                                   "is a directory; give -o the name of a file",
		"new/":                                "is a directory",
		"missing/out":                         "no such file or directory; create its folder",
		"file/out":                            "not a directory",
		"loop":                                "too many levels",
		strings.Repeat("x", 300):              "too long",
		fmt.Sprint("/dev/fd/", readOnly.Fd()): "bad file descriptor",
	} {
		if _, err := Create(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", path, err, want)
		}
	}
	expect(t, "after refusals", "file= loop=")
}

func TestCreateRefusesWithoutPermission(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.Chmod(".", 0o777), os.WriteFile("file", nil, 0o444), os.Mkdir("folder", 0o555)))
	if os.Geteuid() == 0 {
		runtime.LockOSThread() // the file system user is a thread's own
		must(t, unix.Setfsuid(65534))
		defer func() { must(t, unix.Setfsuid(0)) }()
	}
	for _, path := range []string{"file", "folder/out"} {
		if _, err := Create(path); !errors.Is(err, os.ErrPermission) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestDevices(t *testing.T) {
	write(t, os.DevNull, "gone")
	f, err := Create("/dev/full")
	must(t, err)
	fmt.Fprint(f, "lost")
	if err := f.Commit(); !errors.Is(err, unix.ENOSPC) || !strings.Contains(err.Error(), "free some space") {
		t.Errorf("Commit after a failed Write: %v", err)
	}
}

func TestFIFONeedsNoReaderUntilThereIsOutput(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	must(t, unix.Mkfifo(path, 0o600))
	f, err := Create(path)
	must(t, err)
	reader, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	must(t, err)
	defer reader.Close()
	fmt.Fprint(f, "through")
	must(t, f.Commit())
	if got, err := io.ReadAll(reader); string(got) != "through" {
		t.Errorf("got %q, %v", got, err)
	}
}

// This is `-o /dev/stdout >> log`.
func TestDescriptorIsShared(t *testing.T) {
	t.Chdir(t.TempDir())
	log, err := os.Create("log")
	must(t, err)
	defer log.Close()
	fmt.Fprint(log, "1")
	write(t, fmt.Sprint("/dev/fd/", log.Fd()), "2")
	fmt.Fprint(log, "3")
	expect(t, "afterwards", "log=123")
}

func TestOwnerUnderSudo(t *testing.T) {
	testenv.NeedRoot(t)
	t.Chdir(t.TempDir())
	t.Setenv("SUDO_UID", "1234")
	t.Setenv("SUDO_GID", "5678")
	must(t, errors.Join(os.WriteFile("old", nil, 0o644), os.Chown("old", 11, 22)))
	for path, want := range map[string][2]uint32{"new": {1234, 5678}, "old": {11, 22}} {
		write(t, path, "x")
		var stat unix.Stat_t
		must(t, unix.Stat(path, &stat))
		if got := [2]uint32{stat.Uid, stat.Gid}; got != want {
			t.Errorf("%s belongs to %v, want %v", path, got, want)
		}
	}
}

func TestAnotherUsersLinkInASharedFolder(t *testing.T) {
	testenv.NeedRoot(t)
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.Chmod(".", os.ModeSticky|0o777), os.Symlink("target", "out"), os.Lchown("out", 1234, 1234)))
	if _, err := Create("out"); !errors.Is(err, errForeignLink) {
		t.Errorf("got %v", err)
	}
}

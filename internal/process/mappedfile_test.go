package process

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestOpenMappedNeverGivesAnotherFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a library")
	if err := os.WriteFile(path, []byte("mapped"), 0o700); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	memory, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(memory) }()
	self, err := Open(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	defer self.Close()
	mappings, err := self.Mappings()
	i := slices.IndexFunc(mappings, func(m Mapping) bool { return m.Start == Address(uintptr(unsafe.Pointer(&memory[0]))) })
	if err != nil || i < 0 || mappings[i].Path != path {
		t.Fatalf("%q is not among %v: %v", path, mappings, err)
	}
	content := func(file *os.File, err error) string {
		if err != nil {
			return ""
		}
		defer file.Close()
		text, _ := io.ReadAll(file)
		return string(text)
	}
	if got := content(OpenMappedByPath(mappings[i])); got != "mapped" {
		t.Errorf("in place: %q", got)
	}
	for name, replace := range map[string]func() error{
		"file": func() error { return os.WriteFile(path, []byte("other"), 0o700) },
		"FIFO": func() error { return unix.Mkfifo(path, 0o600) },
	} {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		if err := replace(); err != nil {
			t.Fatal(err)
		}
		if got := content(OpenMappedByPath(mappings[i])); got != "" {
			t.Errorf("by path, replaced with a %s: %q", name, got)
		}
		if got := content(self.OpenMapped(mappings[i])); got != "mapped" && (got != "" || os.Geteuid() == 0) {
			t.Errorf("replaced with a %s: %q", name, got)
		}
	}
}

func TestLinksStayInRoot(t *testing.T) {
	outer := t.TempDir()
	inner := filepath.Join(outer, "root")
	for _, err := range []error{
		os.Mkdir(inner, 0o700),
		os.WriteFile(filepath.Join(outer, "outside"), []byte("x"), 0o600),
		os.WriteFile(filepath.Join(inner, "inside"), []byte("x"), 0o600),
		os.Symlink("/inside", filepath.Join(inner, "in")),
		os.Symlink("../outside", filepath.Join(inner, "up")),
		os.Symlink(filepath.Join(outer, "outside"), filepath.Join(inner, "absolute")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, err := os.Open(inner)
	if err != nil {
		t.Fatal(err)
	}
	root := &Root{dir: dir}
	defer root.Close()
	for path, opens := range map[string]bool{"/in": true, "/up": false, "/absolute": false, "/../outside": false} {
		file, err := root.Open(path)
		if (err == nil) != opens {
			t.Errorf("%s: %v", path, err)
		}
		file.Close()
	}
}

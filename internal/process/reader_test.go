package process

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/testenv"
)

const readerID, readersOtherGroup, strangerID = 60001, 60002, 60003

var someone = &Reader{UID: readerID, Groups: []uint32{readerID, readersOtherGroup}}

func need(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func selfForReader(t *testing.T) *Process {
	testenv.NeedRoot(t)
	self, err := Open(os.Getpid())
	need(t, err)
	t.Cleanup(self.Close)
	self.ReadFor(someone)
	return self
}

// scramble gives a file an owner, a group, a mode and perhaps an ACL.
func scramble(t *testing.T, random *rand.Rand, path string) {
	ids := []int{0, readerID, readersOtherGroup, strangerID}
	pick := func() int { return ids[random.IntN(len(ids))] }
	rights := func() int { return random.IntN(8) | random.IntN(8) }
	need(t, os.Chown(path, pick(), pick()), os.Chmod(path, os.FileMode(rights()<<6|rights()<<3|rights())))
	if random.IntN(2) == 0 {
		return
	}
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for tag := 1; tag <= 0x20; tag *= 2 { // the owner, a user, the group, another, the mask, the rest
		acl = binary.LittleEndian.AppendUint32(acl, uint32(tag|rights()<<16))
		acl = binary.LittleEndian.AppendUint32(acl, uint32(pick()))
	}
	if err := unix.Setxattr(path, "system.posix_acl_access", acl, 0); !errors.Is(err, unix.EOPNOTSUPP) {
		need(t, err)
	}
}

func TestAReaderGetsWhatTheKernelWouldGive(t *testing.T) {
	root, err := selfForReader(t).OpenRoot()
	need(t, err)
	defer root.Close()
	top := t.TempDir()
	need(t, os.Chmod(top, 0o755), os.Chmod(filepath.Dir(top), 0o755), os.WriteFile(top+"/open", []byte("x"), 0o644), os.Symlink("loop", top+"/loop"))
	random := rand.New(rand.NewPCG(1, 2))
	paths := []string{top + "/loop", top + "/missing", "/../.." + top + "/./open"}
	for i := range 200 {
		dir := fmt.Sprint(top, "/", i)
		need(t, os.Mkdir(dir, 0o755), os.WriteFile(dir+"/file", []byte("x"), 0o644),
			os.Symlink(dir+"/file", dir+".in"), os.Symlink("../open", dir+"/out"))
		scramble(t, random, dir)
		scramble(t, random, dir+"/file")
		paths = append(paths, dir+"/file", dir+".in", dir+"/out", dir+"/../open")
	}

	cmd := exec.Command("sh", append([]string{"-c", `for f; do if true <"$f"; then echo true; else echo false; fi; done`, "sh"}, paths...)...)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: readerID, Gid: readerID, Groups: []uint32{readersOtherGroup}}}
	output, err := cmd.Output()
	need(t, err)
	if n := strings.Count(string(output), "true"); n < len(paths)/4 || n > len(paths)*9/10 {
		t.Fatalf("the user may read %d of %d paths, which tests little", n, len(paths))
	}
	for i, want := range strings.Fields(string(output)) {
		file, err := root.Open(paths[i])
		if file.Close(); fmt.Sprint(err == nil) != want {
			t.Errorf("%s: the kernel says %s, and Open gives %v", paths[i], want, err)
		}
	}
}

func TestAReaderGetsOnlyMappedFilesThatItMayRead(t *testing.T) {
	self := selfForReader(t)
	for mode, want := range map[os.FileMode]bool{0o644: true, 0o600: false} {
		path := filepath.Join(t.TempDir(), "library")
		need(t, os.WriteFile(path, []byte("x"), mode), os.Chmod(path, mode))
		file, err := os.Open(path)
		need(t, err)
		memory, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE)
		need(t, err, file.Close())
		mappings, err := self.Mappings()
		got := false
		for _, m := range mappings {
			if m.Path == path {
				opened, err := self.OpenMapped(m)
				got = err == nil
				opened.Close()
			}
		}
		if need(t, err, unix.Munmap(memory)); got != want {
			t.Errorf("mode %o: opened is %v", mode, got)
		}
	}
}

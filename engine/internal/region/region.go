// Package region finds and reads the shared memory in which a process keeps its
// counters: a sealed memfd. It knows no layout, only that counters are 64-bit words.
package region

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
)

// Own opens the process's region of the given name, or gives engine.ErrNotPrepared.
// owner checks a region, and returns the pid that its maker saw for itself.
func Own(p *process.Process, name string, owner func(*os.File) (int, error)) (own *os.File, err error) {
	status, err := p.Status()
	if err != nil {
		return nil, err
	}
	files, err := find(p, name)
	if errors.Is(err, os.ErrPermission) {
		return nil, branch.WithRemedy(err, process.PtraceRemedy)
	} else if err == nil {
		err = engine.ErrNotPrepared
	}
	for _, file := range files {
		pid, ownerErr := owner(file)
		switch ownerErr = cmp.Or(checkMapped(p, file), ownerErr); {
		case errors.Is(ownerErr, errOnlyHeld):
		case ownerErr != nil:
			err = ownerErr
		case pid != status.OwnPID:
			err = branch.WithRemedy(fmt.Errorf("it was forked from process %d without exec, and such a child does not count", pid), "attach to the parent")
		case own == nil:
			own = file
			continue
		}
		file.Close()
	}
	if own != nil {
		return own, nil
	}
	return nil, err
}

// checkMapped gives errOnlyHeld unless a process has a region's first page mapped for writing, as its maker has.
func checkMapped(p *process.Process, region *os.File) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(region.Fd()), &stat); err != nil {
		return err
	}
	maps, err := p.OpenFile("maps", unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer maps.Close()
	shared := fmt.Appendf(nil, "s 00000000 %02x:%02x %d ", unix.Major(stat.Dev), unix.Minor(stat.Dev), stat.Ino)
	lines := bufio.NewScanner(maps)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		if before, _, found := bytes.Cut(lines.Bytes(), shared); found && bytes.Contains(before, []byte(" rw")) {
			return nil
		}
	}
	return cmp.Or(lines.Err(), errOnlyHeld)
}

// errOnlyHeld is of a process that has another's region open, as a branchd has. Pids
// cannot tell: in different namespaces the two may have the same.
var errOnlyHeld = errors.New("the region is another process's")

// find opens every memfd of the given name that the process holds open or, failing that, has mapped.
func find(p *process.Process, name string) ([]*os.File, error) {
	found, err := findIn(p, "fd", name)
	if len(found) == 0 && err == nil {
		// The program closed descriptors that it does not know. This way needs CAP_SYS_ADMIN.
		found, _ = findIn(p, "map_files", name)
	}
	return found, err
}

func findIn(p *process.Process, folder, name string) (found []*os.File, err error) {
	dir, err := p.OpenFile(folder, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	const most = 4096
	for len(found) < most {
		entries, err := dir.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return found, err
		}
		for _, entry := range entries {
			link, err := readlink(int(dir.Fd()), entry)
			if errors.Is(err, unix.EACCES) {
				return nil, &os.PathError{Op: "readlink", Path: dir.Name(), Err: err}
			}
			if link != linkOf(name) {
				continue
			}
			// O_PATH opens nothing yet, so it is harmless if the target has swapped the descriptor.
			if fd, err := unix.Openat(int(dir.Fd()), entry, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
				if file, err := Adopt(fd, name); err == nil {
					found = append(found, file)
				}
			}
		}
	}
	return found, nil
}

func linkOf(name string) string { return "/memfd:" + name + " (deleted)" }

func readlink(dir int, name string) (string, error) {
	var buffer [128]byte
	n, err := unix.Readlinkat(dir, name, buffer[:])
	return string(buffer[:max(n, 0)]), err
}

// Adopt closes a descriptor that came from the target, and returns its region with
// an open file description of its own. branchd writes to regions, often as root, so
// anything but a sealed memfd of that name is refused.
func Adopt(fd int, name string) (*os.File, error) {
	defer unix.Close(fd)
	path := "/proc/self/fd/" + strconv.Itoa(fd)
	var stat unix.Stat_t
	if link, _ := readlink(unix.AT_FDCWD, path); link != linkOf(name) || unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, fmt.Errorf("the descriptor is not a memfd named %s", name)
	}
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NONBLOCK, 0) // or a file lease could hold it up
	if err != nil {
		return nil, err
	}
	if seals, err := unix.FcntlInt(file.Fd(), unix.F_GET_SEALS, 0); err != nil || seals&unix.F_SEAL_SHRINK == 0 {
		file.Close()
		return nil, fmt.Errorf("the memfd named %s is not sealed", name)
	}
	// A hole in one of huge pages could raise SIGBUS where it is mapped.
	var system unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &system) != nil || system.Type != unix.TMPFS_MAGIC {
		file.Close()
		return nil, fmt.Errorf("the memfd named %s is not of ordinary pages", name)
	}
	return file, nil
}

var buffers = sync.Pool{New: func() any { return new([8 << 10]uint64) }}

// Scan visits the written parts of a region between two offsets, as words and the
// offset of the first. Mapping the region instead would allocate all of it.
func Scan(file *os.File, start, end int64, visit func(offset int64, words []uint64)) error {
	buffer := buffers.Get().(*[8 << 10]uint64)
	defer buffers.Put(buffer)
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&buffer[0])), len(buffer)*8)
	for start < end {
		data, err := unix.Seek(int(file.Fd()), start, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return nil
		} else if err != nil {
			return err
		}
		hole, err := unix.Seek(int(file.Fd()), data, unix.SEEK_HOLE)
		if err != nil {
			return err
		}
		for start, hole = data, min(hole, end); start < hole; {
			n, err := file.ReadAt(bytes[:min(int64(len(bytes)), hole-start)], start)
			if err != nil {
				return err
			}
			visit(start, buffer[:n/8])
			start += int64(n)
		}
	}
	return nil
}

// Clear zeroes a region between two offsets, and frees the memory.
func Clear(file *os.File, start, end int64) error {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, start, end-start)
}

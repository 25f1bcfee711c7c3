package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

var errReplaced = errors.New("it was deleted or replaced")

// OpenMapped opens the very file that a mapping shows, or fails: it never returns
// another file that has taken the path. A deleted library needs CAP_SYS_ADMIN or
// CAP_CHECKPOINT_RESTORE; a deleted executable does not.
func (p *Process) OpenMapped(m Mapping) (*os.File, error) {
	for _, link := range []string{fmt.Sprintf("map_files/%x-%x", m.Start, m.Limit), "exe"} {
		if file, err := p.Reopen(link, m.File); err == nil || errors.Is(err, errNotTheirs) {
			return file, err
		}
	}
	if root, err := p.OpenRoot(); err == nil {
		defer root.Close()
		if file, err := root.open(m.Path, m.File); err == nil {
			return file, nil
		}
	}
	if p.reader != nil { // who may not see branchd's own root
		return nil, errNotTheirs
	}
	// The maps of a process under chroot give paths as branchd sees them.
	return OpenMappedByPath(m)
}

// Reopen opens for reading the regular file behind a link such as "fd/3", if it is the wanted one.
func (p *Process) Reopen(link string, want FileID) (*os.File, error) {
	handle, err := p.OpenFile(link, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	return reopen(handle, want, p.reader)
}

// OpenMappedByPath looks for a mapping's file in branchd's own root, which serves
// once the process is gone. It too returns no other file.
func OpenMappedByPath(m Mapping) (*os.File, error) {
	// The kernel's paths hold no links, so one that is met was put there since.
	fd, err := unix.Openat2(unix.AT_FDCWD, m.Path, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ELOOP) {
		return nil, errReplaced
	}
	if err != nil {
		return nil, os.NewSyscallError("openat2", err)
	}
	return reopen(os.NewFile(uintptr(fd), m.Path), m.File, nil)
}

// A Root is a process's root folder. It stays usable after the process has exited.
type Root struct {
	dir    *os.File
	reader *Reader
}

// OpenRoot opens the process's root folder.
func (p *Process) OpenRoot() (*Root, error) {
	dir, err := p.OpenFile("root", unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return &Root{dir, p.reader}, nil
}

// Open opens a regular file for reading. Links and ".." cannot leave the root.
func (r *Root) Open(path string) (*os.File, error) { return r.open(path, FileID{}) }

func (r *Root) open(path string, want FileID) (*os.File, error) {
	fd, err := r.find(path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return reopen(os.NewFile(uintptr(fd), path), want, r.reader)
}

func (r *Root) find(path string) (fd int, err error) {
	if r.reader != nil {
		return r.reader.find(int(r.dir.Fd()), path)
	}
	return unix.Openat2(int(r.dir.Fd()), path, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS,
	})
}

// Close lets go of the folder.
func (r *Root) Close() { r.dir.Close() }

// reopen trades an O_PATH handle for a readable file, having checked it first:
// merely opening a device or a FIFO can act or block. A zero want takes any file.
func reopen(handle *os.File, want FileID, reader *Reader) (*os.File, error) {
	defer handle.Close()
	fd := int(handle.Fd())
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size == 0 { // files of /proc have no size
		return nil, errors.New("it is empty or not a regular file")
	}
	if want != (FileID{}) && (stat.Ino != want.Inode || stat.Dev != want.Device && !inventsDevices(fd)) {
		return nil, errReplaced
	}
	if !reader.may(fd, unix.R_OK) {
		return nil, errNotTheirs
	}
	// Without O_NONBLOCK, a lease that the target holds would stall the open.
	readable, err := unix.Open("/proc/self/fd/"+strconv.Itoa(fd), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("open", err)
	}
	return os.NewFile(uintptr(readable), handle.Name()), nil
}

// inventsDevices reports whether stat may give a file another device than maps does.
func inventsDevices(fd int) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(fd, &stat) == nil &&
		(stat.Type == unix.OVERLAYFS_SUPER_MAGIC || stat.Type == unix.BTRFS_SUPER_MAGIC)
}

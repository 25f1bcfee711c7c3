package atomicfile

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	errNoName      = errors.New("the name is empty")
	errForeignLink = errors.New("it is another user's symbolic link in a shared folder")
	errMountPoint  = errors.New("it is a mount point, which cannot be replaced")
)

// prepare decides how the path is to be written, and tries as much of that as leaves no trace.
func (f *File) prepare(tryUnnamed bool) error {
	if f.path == "" {
		return errNoName
	}
	path, descriptor, err := follow(f.path)
	if err != nil {
		return err
	}
	if descriptor >= 0 {
		return f.prepareDescriptor(descriptor)
	}
	info, err := os.Stat(f.path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case strings.HasSuffix(path, "/") || err == nil && info.IsDir():
		return unix.EISDIR
	case err == nil:
		// A rename would succeed on a file that its owner made read-only.
		if err := unix.Faccessat(unix.AT_FDCWD, f.path, unix.W_OK, unix.AT_EACCESS); err != nil {
			return err
		}
		if !info.Mode().IsRegular() {
			return f.prepareInPlace(info)
		}
	}
	return f.prepareReplacement(path, tryUnnamed)
}

// follow resolves links in the last element of a path, even to a file that is yet to
// be made. If they lead to one of this process's descriptors it returns that, else -1.
func follow(path string) (resolved string, descriptor int, err error) {
	const maxLinks = 40 // as in the kernel
	own, _ := filepath.EvalSymlinks("/proc/self/fd")
	for range maxLinks {
		folder, name := filepath.Split(path)
		if n, err := strconv.ParseUint(name, 10, 31); err == nil {
			if actual, err := filepath.EvalSymlinks(folder); err == nil && actual == own {
				return path, int(n), nil
			}
		}
		target, err := os.Readlink(path)
		if err != nil {
			return path, -1, nil // not a link; any other fault shows when it is opened
		}
		// This is the kernel's fs.protected_symlinks, which Readlink goes around.
		var link, parent unix.Stat_t
		if err := cmp.Or(unix.Lstat(path, &link), unix.Stat(folder+".", &parent)); err != nil {
			return "", -1, err
		}
		const shared = unix.S_ISVTX | unix.S_IWOTH
		if parent.Mode&shared == shared && link.Uid != parent.Uid && int(link.Uid) != os.Geteuid() {
			return "", -1, errForeignLink
		}
		if path = target; !filepath.IsAbs(target) {
			path = folder + target // Join would cancel a ".." against a link
		}
	}
	return "", -1, unix.ELOOP
}

// prepareDescriptor shares the descriptor's position, so that `>> log` appends.
func (f *File) prepareDescriptor(descriptor int) error {
	flags, err := unix.FcntlInt(uintptr(descriptor), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_ACCMODE == unix.O_RDONLY {
		return unix.EBADF
	}
	copied, err := unix.FcntlInt(uintptr(descriptor), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		f.out = os.NewFile(uintptr(copied), f.path)
	}
	return err
}

func (f *File) prepareInPlace(info fs.FileInfo) (err error) {
	f.open = func() (*os.File, error) { return os.OpenFile(f.path, os.O_WRONLY|unix.O_NOCTTY, 0) }
	// Opening a FIFO waits for its reader, who need not come before there is output.
	if info.Mode()&fs.ModeNamedPipe == 0 {
		f.out, err = f.open()
	}
	return err
}

func (f *File) prepareReplacement(path string, tryUnnamed bool) (err error) {
	var parent string
	parent, f.name = filepath.Split(path)
	if f.folder, err = os.OpenFile(parent+".", unix.O_PATH|unix.O_DIRECTORY, 0); err != nil {
		return err
	}
	folder := int(f.folder.Fd())
	if err := checkReplaceable(folder, f.name); err != nil {
		return err
	}
	if tryUnnamed {
		if fd, err := unix.Openat(folder, ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o666); err == nil {
			f.out = os.NewFile(uintptr(fd), f.path)
			if _, err := os.Stat(descriptorPath(f.out)); err == nil {
				return nil
			}
			f.dropContent() // without /proc it could never get a name
		}
	}
	// Some file systems have no unnamed files. There a named one is tried now, and
	// made again only when there is something to write.
	f.open = func() (*os.File, error) {
		name := temporaryName()
		fd, err := unix.Openat(folder, name, unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY|unix.O_CLOEXEC, 0o666)
		if err != nil {
			return nil, err
		}
		f.temporary = name
		out := os.NewFile(uintptr(fd), f.path)
		// Others can open it by name, so it must be as private as the old file from the start.
		return out, adopt(out, folder, f.name)
	}
	f.out, err = f.open()
	f.dropContent()
	return err
}

// checkReplaceable foresees the reasons for which a rename over a writable file fails.
func checkReplaceable(folder int, name string) error {
	var old unix.Statx_t
	var parent unix.Stat_t
	if unix.Statx(folder, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_UID, &old) != nil || unix.Fstat(folder, &parent) != nil {
		return nil
	}
	if old.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return errMountPoint
	}
	if me := uint32(os.Geteuid()); parent.Mode&unix.S_ISVTX != 0 && me != 0 && me != old.Uid && me != parent.Uid {
		return unix.EPERM
	}
	return nil
}

func descriptorPath(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// adopt gives out the owner and permissions of the file that it is to replace. A new
// file goes to the user behind sudo, who will want to read and remove it.
//
// Not every user or file system can change owners, and the content matters more.
func adopt(out *os.File, folder int, name string) error {
	var old unix.Stat_t
	if unix.Fstatat(folder, name, &old, unix.AT_SYMLINK_NOFOLLOW) != nil || old.Mode&unix.S_IFMT != unix.S_IFREG {
		if uid, gid, ok := sudoUser(); ok {
			_ = out.Chown(uid, gid)
		}
		return nil
	}
	err := out.Chmod(fs.FileMode(old.Mode).Perm())
	_ = out.Chown(int(old.Uid), int(old.Gid))
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) {
		return nil // the file system has no permissions to keep
	}
	return err
}

func sudoUser() (uid, gid int, ok bool) {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	return uid, gid, os.Geteuid() == 0 && uidErr == nil && gidErr == nil
}

package store

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Public returns a folder of root's that every user can read, and makes it if need be. What root
// starts may become another user, and a runtime that cannot read its preload refuses to start.
// It gives "" to any other user, and if there is no such place.
func Public() string {
	if os.Geteuid() != 0 {
		return ""
	}
	for _, above := range []string{os.Getenv("XDG_CACHE_HOME"), "/var/cache", "/run", os.TempDir(), "/tmp"} {
		above, err := filepath.EvalSymlinks(above)
		if err != nil || !fitsOptions(above) || !isOpenAndSafe(above) {
			continue
		}
		dir := filepath.Join(above, "branchd-preload")
		if MakeReadable(dir) == nil && isOpenAndSafe(dir) && canHoldCode(dir) && unix.Access(dir, unix.W_OK) == nil {
			return dir
		}
	}
	return ""
}

// MakeReadable makes a folder that all can read, whatever the umask. One that is there stays as it is.
func MakeReadable(dir string) error {
	if err := os.Mkdir(dir, 0o755); os.IsExist(err) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// isOpenAndSafe reports whether all users can reach a folder, and none can replace it or what we put in it.
func isOpenAndSafe(dir string) bool {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() || !isOwn(info) || info.Mode()&0o001 == 0 || info.Mode()&0o022 != 0 && info.Mode()&os.ModeSticky == 0 {
		return false
	}
	return dir == "/" || isOpenAndSafe(filepath.Dir(dir))
}

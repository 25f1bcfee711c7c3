// Package store keeps the JavaScript engine's files, which are code that the
// user's programs will run, where no other user can replace them. Only root's
// preload can be read by others.
package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Private returns the user's folder, and makes it if need be.
func Private() (string, error) {
	candidates := []string{filepath.Join(os.TempDir(), fmt.Sprint("branchd-", os.Geteuid()))}
	if cache, err := os.UserCacheDir(); err == nil {
		candidates = []string{filepath.Join(cache, "branchd"), candidates[0]}
	}
	var causes []string
	for i, dir := range candidates {
		err := claim(dir, i < len(candidates)-1)
		if err == nil {
			// The runtimes report real paths.
			return filepath.EvalSymlinks(dir)
		}
		causes = append(causes, err.Error())
	}
	return "", fmt.Errorf("no private folder for branchd's files (%s): set XDG_CACHE_HOME to a folder of your own", strings.Join(causes, "; "))
}

func claim(dir string, inHome bool) error {
	if !fitsOptions(dir) {
		return fmt.Errorf("%q cannot stand in NODE_OPTIONS", dir)
	}
	if inHome {
		// Under sudo, HOME may be another user's.
		above := dir
		for !exists(above) {
			above = filepath.Dir(above)
		}
		if info, err := os.Stat(above); err != nil || !isOwn(info) && info.Mode()&os.ModeSticky == 0 {
			return fmt.Errorf("%s belongs to another user", above)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if !isPrivate(dir) {
		return fmt.Errorf("%s is not a folder that only this user can open", dir)
	}
	if !canHoldCode(dir) {
		return fmt.Errorf("%s is mounted noexec or read-only", dir)
	}
	return nil
}

func isPrivate(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && isOwn(info) && info.Mode().Perm()&0o077 == 0
}

// MakeCache makes a folder in one that Private gave, and reports whether it may be used. A service
// can outlive that folder, and in /tmp any user may then put another in its place.
func MakeCache(dir string) bool {
	return isPrivate(filepath.Dir(dir)) && os.MkdirAll(dir, 0o700) == nil
}

func fitsOptions(dir string) bool {
	return filepath.IsAbs(dir) && !strings.ContainsAny(dir, " \t\n\"'\\")
}

func canHoldCode(dir string) bool {
	var mount unix.Statfs_t
	return unix.Statfs(dir, &mount) != nil || mount.Flags&(unix.ST_NOEXEC|unix.ST_RDONLY) == 0
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil || path == "/"
}

func isOwn(info os.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

// Write makes a file appear whole, since other processes may be reading it.
func Write(path string, content []byte, mode os.FileMode) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Chmod(mode), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		os.Remove(file.Name())
	}
	return err
}

// Prune removes a cache's files that have not been read or written for two weeks. It looks once a day.
func Prune(dir string) {
	const day, life = 24 * time.Hour, 14 * 24 * time.Hour
	mark := filepath.Join(dir, "pruned")
	if info, err := os.Stat(mark); err == nil && time.Since(info.ModTime()) < day || Write(mark, nil, 0o600) != nil {
		return
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed stays
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > life && time.Since(time.Unix(info.Sys().(*syscall.Stat_t).Atim.Unix())) > life {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

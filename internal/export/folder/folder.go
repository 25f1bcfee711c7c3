// Package folder is the sink that keeps profiles as files, and deletes the oldest to stay
// within a size and an age. Many hosts may share a folder: each deletes only its own files.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/export"
)

// A file is SERVICE/TIME_HOST_PID.pb.gz, with the window's start in UTC.
const (
	timeLayout = "20060102T150405.000Z"
	suffix     = ".pb.gz"
)

// A Folder is for one goroutine. Its memory does not grow with the number of files.
type Folder struct {
	dir, host string
	maxSize   int64
	maxAge    time.Duration
	size      int64
	pruned    time.Time
	metrics   *export.Metrics
}

// New does not touch the disk yet.
func New(dir, host string, maxSize int64, maxAge time.Duration, m *export.Metrics) *Folder {
	return &Folder{dir: dir, host: plain(host), maxSize: maxSize, maxAge: maxAge, metrics: m}
}

// Check makes the folder if it is missing, and checks that it can be written.
func (f *Folder) Check() error {
	err := os.MkdirAll(f.dir, 0o750)
	if err == nil {
		err = unix.Faccessat(unix.AT_FDCWD, f.dir, unix.W_OK|unix.X_OK, unix.AT_EACCESS)
	}
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", f.dir, err)
	}
	return nil
}

// plain makes one harmless part of a file's name, of text that a target may have chosen.
func plain(text string) string {
	text = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '.' {
			return r
		}
		return '-'
	}, text)
	if text = strings.Trim(text[:min(len(text), 100)], ".-"); text == "" {
		return "unnamed"
	}
	return text
}

// Put writes a profile, with its labels on each sample.
func (f *Folder) Put(p export.Profile) error {
	if err := f.Write(p.Labels[export.ServiceLabel], p.PID, p.Start, p.Data.WithLabels(p.Labels).Pack()); err != nil {
		f.metrics.WriteFailures.Inc()
		f.metrics.Dropped.WithLabelValues("disk").Inc()
		return fmt.Errorf("profiles are dropped, as they cannot be written: %w", err)
	}
	f.metrics.FilesWritten.Inc()
	return nil
}

// Write adds a packed profile as it is, whole or not at all.
func (f *Folder) Write(service string, pid int, start time.Time, data []byte) error {
	dir := filepath.Join(f.dir, plain(service))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	var path string
	for ; ; start = start.Add(time.Millisecond) {
		path = filepath.Join(dir, fmt.Sprintf("%s_%s_%d%s", start.UTC().Format(timeLayout), f.host, pid, suffix))
		if _, err := os.Lstat(path); err != nil {
			break
		}
	}
	if err := export.WriteFile(path, data); err != nil {
		return err
	}
	f.size += export.OnDisk(int64(len(data)))
	return nil
}

// Tidy deletes what is beyond the size or the age.
func (f *Folder) Tidy() error {
	now := time.Now()
	if f.size <= f.maxSize && now.Sub(f.pruned) < min(f.maxAge/10, time.Hour) {
		return nil
	}
	f.pruned = now
	files, err := f.list()
	f.size = 0
	for _, file := range files {
		f.size += file.size
	}
	// Going well below the size spares a listing at every write.
	goal := f.maxSize
	if f.size > goal {
		goal -= goal / 10
	}
	for i, file := range files {
		if (f.size <= goal || i == len(files)-1) && now.Sub(file.start) < f.maxAge {
			break
		}
		if removeErr := os.Remove(file.path); removeErr != nil && !errors.Is(removeErr, fs.ErrNotExist) {
			err = removeErr
		}
		f.size -= file.size
		_ = unix.Rmdir(filepath.Dir(file.path)) // which fails unless it is empty
	}
	return err
}

type file struct {
	path  string
	start time.Time
	size  int64
}

// list returns this host's files, oldest first.
func (f *Folder) list() (files []file, err error) {
	services, err := os.ReadDir(f.dir)
	for _, service := range services {
		if !service.IsDir() {
			continue
		}
		dir := filepath.Join(f.dir, service.Name())
		entries, _ := os.ReadDir(dir) // one that cannot be read is not the daemon's
		for _, entry := range entries {
			parts := strings.Split(entry.Name(), "_")
			if len(parts) != 3 || parts[1] != f.host || strings.TrimLeft(parts[2], "0123456789") != suffix {
				continue
			}
			start, timeErr := time.Parse(timeLayout, parts[0])
			if info, err := entry.Info(); err == nil && timeErr == nil && info.Mode().IsRegular() {
				files = append(files, file{filepath.Join(dir, entry.Name()), start, export.OnDisk(info.Size())})
			}
		}
	}
	slices.SortFunc(files, func(a, b file) int { return a.start.Compare(b.start) })
	return files, err
}

// Package symfs finds ELF files in the folder that --symfs names, by path or by build id.
// It does not know which of them is of use, and whoever asks checks that one matches.
package symfs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/object"
)

// MaxIndexed bounds the walk of a folder, which may be a whole root.
const MaxIndexed = 20_000

// A Folder is safe for concurrent use. The nil Folder holds nothing.
type Folder struct {
	path   string
	walked sync.Once
	byID   map[string][]string
	cut    bool
}

// New gives nil for the path "".
func New(path string) *Folder {
	if path == "" {
		return nil
	}
	return &Folder{path: path}
}

// Places are where a file of a target would be: at its own path in the folder, or at the top.
func (f *Folder) Places(path string) []string {
	if f == nil {
		return nil
	}
	path = filepath.Join("/", path) // so that ".." cannot leave the folder
	return []string{filepath.Join(f.path, path), filepath.Join(f.path, filepath.Base(path))}
}

// Index has the paths of the ELF files at any depth, by [object.File.DebugID]. The first
// call walks the folder. cut says that it has more than MaxIndexed files.
func (f *Folder) Index() (byID map[string][]string, cut bool) {
	if f == nil {
		return nil, false
	}
	f.walked.Do(f.walk)
	return f.byID, f.cut
}

func (f *Folder) walk() {
	f.byID = map[string][]string{}
	seen := 0
	// The slash makes it follow a link to the folder. What cannot be read is passed over.
	_ = filepath.WalkDir(f.path+"/", func(path string, entry fs.DirEntry, err error) error {
		if seen++; seen > MaxIndexed {
			f.cut = true
			return fs.SkipAll
		}
		switch {
		case err != nil:
		case !entry.IsDir():
			if id := idOf(path); id != "" {
				f.byID[id] = append(f.byID[id], path)
			}
		case isKernels(path):
			return fs.SkipDir
		}
		return nil
	})
}

func idOf(path string) string {
	file, err := Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	headers, err := object.OpenFile(file)
	if err != nil {
		return ""
	}
	return headers.DebugID()
}

// Open opens a regular file. It checks first, as a recording may name anything, and merely
// opening a device, a FIFO or a file of the kernel's can act or block.
func Open(path string) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 || isKernels(path) {
		return nil, fmt.Errorf("%q is empty or not a regular file", path)
	}
	return os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
}

func isKernels(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil &&
		slices.Contains([]int64{unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC}, stat.Type)
}

package report

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/branchd/branchd/branch"
)

// maxSource is the size of the largest file that gets counters, in bytes.
const maxSource = 64 << 20

var (
	errSourceMissing = errors.New("source not found")
	errSourceChanged = errors.New("source changed since it was profiled")
)

// A sourceFinder finds the files that a profile was made from. Their hash is the
// proof, so a wrong guess, or a path that the target made up, finds nothing.
type sourceFinder struct {
	roots []string
	// taken keeps two files with the same content from being found in one place.
	taken map[string]bool
}

// newSourceFinder looks for moved source in the folder source, unless that is empty, and in the current one.
func newSourceFinder(source string) sourceFinder {
	s := sourceFinder{roots: []string{"."}, taken: map[string]bool{}}
	if source != "" {
		s.roots = []string{source, "."}
	}
	return s
}

// find returns an absolute path. It tries the file's own, and then ever shorter ends
// of its name and path in each root.
func (s *sourceFinder) find(file *branch.File) (string, error) {
	var candidates []string
	for _, path := range []string{file.Path, file.Source} {
		if filepath.IsAbs(path) {
			candidates = append(candidates, path)
		}
	}
	for _, root := range s.roots {
		for _, name := range []string{file.Name, file.Path, file.Source} {
			// No real path is longer, and the search is quadratic in the length.
			for more := len(name) <= syscall.PathMax; more; _, name, more = strings.Cut(name, "/") {
				if filepath.IsLocal(name) {
					candidates = append(candidates, filepath.Join(root, name))
				}
			}
		}
	}
	problem := errSourceMissing
	for _, candidate := range candidates {
		path, err := filepath.Abs(candidate)
		if err != nil || s.taken[path] && path != file.Path {
			continue
		}
		switch hashFile(path) {
		case "":
		case file.Hash:
			s.taken[path] = true
			return path, nil
		default:
			problem = errSourceChanged
		}
	}
	return "", problem
}

// hashFile returns "" for anything but a readable regular file of a source's size.
func hashFile(path string) string {
	// Merely opening a device or a FIFO can act or block.
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSource {
		return ""
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.CopyN(hash, f, info.Size()); err != nil {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil))
}

package perfimport

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
)

// errNoVDSO makes no note: most of the vdso has no symbols, so its own name is enough.
var errNoVDSO = fmt.Errorf("no copy of the vdso: %w", object.ErrNotELF)

// A search finds files by their build ids.
type search struct {
	symfs string
	// index has the files under symfs by id. It is nil until the usual places have failed.
	index map[string][]string
	cut   bool // symfs has more files than were looked at
}

// maxIndexed bounds the walk of symfs, which may be a whole root.
const maxIndexed = 20_000

func (s *search) byBuildID(path, id string) (*os.File, error) {
	id = asRecorded(id)
	other := "" // a file of the right name and another build
	try := func(candidates []string) *os.File {
		for _, candidate := range candidates {
			file, found := openCode(candidate)
			if found == id {
				return file
			}
			if file != nil {
				file.Close()
				other = cmp.Or(other, candidate)
			}
		}
		return nil
	}
	if file := try(s.usualPlaces(path, id)); file != nil {
		return file, nil
	}
	if !strings.HasPrefix(path, "/") {
		return nil, errNoVDSO
	}
	if file := try(s.walk()[id]); file != nil {
		return file, nil
	}
	cause := "no file with build id " + unpadded(id) + " was found"
	if other != "" {
		cause += fmt.Sprintf(" (%q is another build)", other)
	}
	switch {
	case s.symfs == "":
		return nil, branch.WithRemedy(errors.New(cause), "give --symfs with a folder that holds it")
	case s.cut:
		return nil, branch.WithRemedy(fmt.Errorf("%s among the first %d under --symfs", cause, maxIndexed), "put it at its own path there, or at the top")
	}
	return nil, branch.WithRemedy(errors.New(cause), "put it anywhere under --symfs")
}

// asRecorded gives the form in which build ids can be compared with a recording's:
// perf keeps 20 bytes of a long one, and an old perf pads a short one with zeros.
func asRecorded(id string) string {
	const digits = 40
	return (id + strings.Repeat("0", digits))[:digits]
}

// unpadded takes off the zeros after an id of 8 or 16 bytes, as linkers make.
func unpadded(id string) string {
	for _, digits := range []int{16, 32} {
		if strings.Trim(id[digits:], "0") == "" {
			return id[:digits]
		}
	}
	return id
}

func (s *search) usualPlaces(path, id string) (places []string) {
	// perf's cache, and what `perf archive` packs of it, has a folder for each id.
	inCache := func(cache string) {
		for _, name := range slices.Compact([]string{unpadded(id), id}) {
			entry := filepath.Join(cache, ".build-id", name[:2], name[2:])
			places = append(places, filepath.Join(entry, "elf"), filepath.Join(entry, "vdso"), entry)
		}
	}
	isFile := strings.HasPrefix(path, "/")
	if s.symfs != "" {
		if isFile {
			places = append(places, filepath.Join(s.symfs, path), filepath.Join(s.symfs, filepath.Base(path)))
		}
		inCache(s.symfs)
	}
	if isFile {
		places = append(places, path)
	}
	if cache := os.Getenv("PERF_BUILDID_DIR"); cache != "" {
		inCache(cache)
	} else if home, err := os.UserHomeDir(); err == nil {
		inCache(filepath.Join(home, ".debug"))
	}
	return places
}

func (s *search) walk() map[string][]string {
	if s.index != nil || s.symfs == "" {
		return s.index
	}
	s.index = map[string][]string{}
	seen := 0
	// The slash makes it follow a link to the folder. What cannot be read is passed over.
	_ = filepath.WalkDir(s.symfs+"/", func(path string, entry fs.DirEntry, err error) error {
		if seen++; seen > maxIndexed {
			s.cut = true
			return fs.SkipAll
		}
		switch {
		case err != nil:
		case entry.IsDir() && isKernels(path):
			return fs.SkipDir
		case entry.Type().IsRegular():
			if file, id := openCode(path); file != nil {
				file.Close()
				s.index[id] = append(s.index[id], path)
			}
		}
		return nil
	})
	return s.index
}

// OpenDebug opens a separate debug file. Whoever asks checks that it matches.
func (s *search) OpenDebug(path string) (*os.File, error) {
	if s.symfs != "" {
		for _, candidate := range []string{filepath.Join(s.symfs, path), filepath.Join(s.symfs, filepath.Base(path))} {
			if file, err := openRegular(candidate); err == nil {
				return file, nil
			}
		}
	}
	return openRegular(path)
}

// openCode opens an executable or a library, and gives its build id as a recording
// would. A debug file has the same id, but no code.
func openCode(path string) (*os.File, string) {
	file, err := openRegular(path)
	if err != nil {
		return nil, ""
	}
	if headers, err := object.OpenFile(file); err == nil {
		if _, hasCode := headers.FirstCode(); hasCode {
			return file, asRecorded(headers.BuildID())
		}
	}
	file.Close()
	return nil, ""
}

// openRegular checks first, as a recording may name anything, and merely opening a
// device, a FIFO or a file of the kernel's can act or block.
func openRegular(path string) (*os.File, error) {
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

package perfimport

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symfs"
)

// errNoVDSO makes no note: most of the vdso has no symbols, so its own name is enough.
var errNoVDSO = fmt.Errorf("no copy of the vdso: %w", object.ErrNotELF)

// A search finds files by their build ids.
type search struct {
	symfs  string
	folder *symfs.Folder // the same
}

// Symfs has debug files too.
func (s *search) Symfs() *symfs.Folder { return s.folder }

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
	byID, cut := s.folder.Index()
	for whole, paths := range byID {
		if asRecorded(whole) != id {
			continue
		}
		if file := try(paths); file != nil {
			return file, nil
		}
	}
	cause := "no file with build id " + unpadded(id) + " was found"
	if other != "" {
		cause += fmt.Sprintf(" (%q is another build)", other)
	}
	switch {
	case s.symfs == "":
		return nil, branch.WithRemedy(errors.New(cause), "give --symfs with a folder that holds it")
	case cut:
		return nil, branch.WithRemedy(fmt.Errorf("%s among the first %d under --symfs", cause, symfs.MaxIndexed), "put it at its own path there, or at the top")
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
			places = append(places, s.folder.Places(path)...)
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

// openCode opens an executable or a library, and gives its build id as a recording
// would. A debug file has the same id, but no code.
func openCode(path string) (*os.File, string) {
	file, err := symfs.Open(path)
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

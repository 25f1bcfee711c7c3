package symbol

import (
	"hash/crc32"
	"io"
	"os"
	"path"
	"strings"

	"github.com/branchd/branchd/internal/object"
)

// A DebugSearch says where to look for a file's separate debug information.
type DebugSearch struct {
	// Path is the file's own path.
	Path string
	// Open opens a regular file by its path in the target's root.
	Open func(path string) (*os.File, error)
}

// maxChecksummed bounds a debug file that has no build id, and so is read whole.
const maxChecksummed = 256 << 20

// find looks where GDB does, and takes only a file that matches.
func (s *DebugSearch) find(f *File) (*object.File, *os.File) {
	const debugRoot = "/usr/lib/debug"
	var candidates []string
	if id := f.BuildID(); len(id) > 2 {
		candidates = append(candidates, path.Join(debugRoot, ".build-id", id[:2], id[2:]+".debug"))
	}
	link := f.Section(".gnu_debuglink").At(0)
	name := link.Text()
	link.Skip(-link.Offset() % 4)
	checksum := uint32(link.U32())
	if dir := path.Dir(s.Path); name != "" && !strings.Contains(name, "/") {
		candidates = append(candidates, path.Join(dir, name), path.Join(dir, ".debug", name), path.Join(debugRoot, dir, name))
	}
	for _, candidate := range candidates {
		if candidate == s.Path {
			continue
		}
		file, err := s.Open(candidate)
		if err != nil {
			continue
		}
		if parsed := matchDebugFile(f, file, checksum); parsed != nil {
			return parsed, file
		}
		file.Close()
	}
	return nil, nil
}

func matchDebugFile(f *File, file *os.File, checksum uint32) *object.File {
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	parsed, err := f.OpenCompanion(file, info.Size())
	if err != nil || parsed.BuildID() != f.BuildID() {
		return nil
	}
	if f.BuildID() == "" {
		sum := crc32.NewIEEE()
		if _, err := io.Copy(sum, parsed.Whole().Slice(0, maxChecksummed).Stream()); err != nil || sum.Sum32() != checksum {
			return nil
		}
	}
	return parsed
}

package instrument

import (
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/branchd/branchd/internal/sourcemap"
)

const maxMapSize = 256 << 20

// A loadedMap is the source map of the request's code.
type loadedMap struct {
	*sourcemap.Map
	// folder is what its sources are relative to, and elsewhere says that it is not the code's.
	folder    string
	elsewhere bool
	// prefix is the offset in the code of what the map calls its start.
	prefix int
	index  *sourcemap.Index
}

func (j *job) loadMap(link sourcemap.Link, prefix int) (*loadedMap, error) {
	folder := filepath.Dir(j.Path)
	var data []byte
	var err error
	if link.Inline() {
		data, err = link.Data()
	} else if path, local := resolve(folder, link.URL); local {
		folder = filepath.Dir(path)
		data, err = j.read(path, maxMapSize)
	} else {
		err = errors.New("its URL is not a file's") // and may hold a token
	}
	if err != nil {
		return nil, err
	}
	m, err := sourcemap.Parse(data)
	if err != nil {
		return nil, err
	}
	return &loadedMap{Map: m, folder: folder, elsewhere: folder != filepath.Dir(j.Path), prefix: prefix, index: sourcemap.NewIndex(j.Code[prefix:])}, nil
}

// resolve returns the path of a URL that is relative to a folder, unless it has another
// scheme than file. Tools differ on whether they escape paths, so the disk decides.
func resolve(folder, reference string) (path string, local bool) {
	reference, isURL := strings.CutPrefix(reference, "file://")
	if isURL {
		reference = strings.TrimPrefix(reference, "localhost")
	} else if strings.Contains(reference, "://") {
		return "", false
	}
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(folder, path)
	}
	path = absolute(reference)
	if !strings.ContainsAny(reference, "%?") || exists(path) {
		return path, true
	}
	reference, _, _ = strings.Cut(reference, "?")
	if unescaped, err := url.PathUnescape(reference); err == nil {
		reference = unescaped
	}
	return absolute(reference), true
}

// offset returns where a segment is in the request's code.
func (m *loadedMap) offset(s sourcemap.Segment) (offset int, ok bool) {
	offset, ok = m.index.Offset(s.Generated)
	return m.prefix + offset, ok
}

// relink gives rewritten code an inline map that allows for its sites. moved leads from
// offsets in the request's code to those in the rewritten.
func (m *loadedMap) relink(code []byte, moved func(int) int) []byte {
	link, found := sourcemap.FindLink(code)
	if !found {
		return code
	}
	fixed := sourcemap.Map{Sources: slices.Clone(m.Sources), Names: m.Names}
	for i, source := range fixed.Sources {
		if path, local := resolve(m.folder, source.URL); local && m.elsewhere {
			fixed.Sources[i].URL = (&url.URL{Scheme: "file", Path: path}).String()
		}
	}
	// Whoever reads the map takes the wrapper's known length off a column, whatever sites it holds.
	index := sourcemap.NewIndex(code[m.prefix:link.Start])
	for _, segment := range m.Segments {
		if offset, ok := m.offset(segment); ok {
			segment.Generated = index.Position(moved(offset) - m.prefix)
			fixed.Segments = append(fixed.Segments, segment)
		}
	}
	fixed.Sort() // a loop's pattern can move into its body
	return slices.Concat(code[:link.Start], []byte(fixed.DataURL()), code[link.End:])
}

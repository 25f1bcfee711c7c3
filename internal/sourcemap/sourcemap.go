// Package sourcemap reads and writes source maps of version 3, and converts between
// their positions and byte offsets. It reads no files and knows no grammar.
//
// It gives each segment as it is stored. The usual lookup, "the nearest segment before",
// would pass generated code off as whatever happened to precede it.
package sourcemap

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Position is a line and a column, both from 0. The column counts UTF-16 code units.
type Position struct {
	Line, Column int32
}

func (p Position) compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Line, q.Line), cmp.Compare(p.Column, q.Column))
}

// None is the Source of a segment of generated code, and the Name of one without a name.
const None = -1

// A Segment says where the code at one position came from.
type Segment struct {
	Generated, Original Position
	// Source and Name are indexes into the map's lists, or None.
	Source, Name int32
}

// A Source is a file that the code was made from.
type Source struct {
	// URL has the map's sourceRoot applied. Unless absolute, it is relative to the map.
	URL string
	// Content is nil if the map does not hold it.
	Content *string
	// Ignored asks debuggers to hide the source.
	Ignored bool
}

// A Map is a source map. An index map's sections are joined into one.
type Map struct {
	Sources []Source
	Names   []string
	// Segments are ordered by their generated positions.
	Segments []Segment
}

// stored mirrors the JSON of ECMA-426.
type stored struct {
	Version    int       `json:"version"`
	SourceRoot string    `json:"sourceRoot,omitempty"`
	Sources    []string  `json:"sources"`
	Contents   []*string `json:"sourcesContent,omitempty"`
	Names      []string  `json:"names"`
	Mappings   string    `json:"mappings"`
	IgnoreList []int     `json:"ignoreList,omitempty"`
	Sections   []section `json:"sections,omitempty"`
}

type section struct {
	Offset Position
	Map    *stored
}

// Parse decodes a map.
func Parse(data []byte) (*Map, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	// A server may put this line first, so that the map cannot be run as a script.
	if bytes.HasPrefix(data, []byte(")]}")) {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	var s stored
	if err := json.Unmarshal(data, &s); err != nil {
		return nil, fmt.Errorf("it is not a source map: %w", err)
	}
	m := &Map{}
	if err := m.add(&s, Position{}); err != nil {
		return nil, err
	}
	m.Sort()
	return m, nil
}

// Sort puts the segments in order.
func (m *Map) Sort() {
	slices.SortStableFunc(m.Segments, func(a, b Segment) int { return a.Generated.compare(b.Generated) })
}

// A source may be stored in three bytes, and take a whole path when it is resolved.
const (
	maxRoot    = 4096
	maxSources = 1 << 16
)

// add appends a map whose code begins at origin.
func (m *Map) add(s *stored, origin Position) error {
	if s == nil || s.Version != 3 {
		return errors.New("its version is not 3")
	}
	// The root is copied into each source's URL.
	if len(s.SourceRoot) > maxRoot {
		return errors.New("its sourceRoot is longer than any path")
	}
	if len(m.Sources)+len(s.Sources) > maxSources {
		return errors.New("it has too many sources")
	}
	for _, part := range s.Sections {
		if err := m.add(part.Map, origin.plus(part.Offset)); err != nil {
			return err
		}
	}
	first := len(m.Segments)
	var err error
	if m.Segments, err = decode(m.Segments, s.Mappings, len(s.Sources), len(s.Names)); err != nil {
		return err
	}
	for i := first; i < len(m.Segments); i++ {
		segment := &m.Segments[i]
		segment.Generated = origin.plus(segment.Generated)
		if segment.Source != None {
			segment.Source += int32(len(m.Sources))
		}
		if segment.Name != None {
			segment.Name += int32(len(m.Names))
		}
	}
	m.Names = append(m.Names, s.Names...)
	m.Sources = append(m.Sources, s.sources()...)
	return nil
}

func (s *stored) sources() []Source {
	sources := make([]Source, len(s.Sources))
	for i, url := range s.Sources {
		if s.SourceRoot != "" && url != "" && !strings.HasPrefix(url, "/") && !strings.Contains(url, "://") {
			url = strings.TrimSuffix(s.SourceRoot, "/") + "/" + url
		}
		sources[i].URL = url
		if i < len(s.Contents) {
			sources[i].Content = s.Contents[i]
		}
	}
	for _, i := range s.IgnoreList {
		if 0 <= i && i < len(sources) {
			sources[i].Ignored = true
		}
	}
	return sources
}

// plus returns the position that lies at q in a text which begins at p.
func (p Position) plus(q Position) Position {
	if q.Line == 0 {
		return Position{p.Line, p.Column + q.Column}
	}
	return Position{p.Line + q.Line, q.Column}
}

// Encode returns the map as JSON.
func (m *Map) Encode() []byte {
	s := stored{Version: 3, Sources: []string{}, Names: append([]string{}, m.Names...), Mappings: encode(m.Segments)}
	for i, source := range m.Sources {
		s.Sources = append(s.Sources, source.URL)
		s.Contents = append(s.Contents, source.Content)
		if source.Ignored {
			s.IgnoreList = append(s.IgnoreList, i)
		}
	}
	data, _ := json.Marshal(s) // strings and numbers cannot fail
	return data
}

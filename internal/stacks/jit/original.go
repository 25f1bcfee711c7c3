package jit

import (
	"bytes"
	"net/url"
	"path"
	"sort"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/sourcemap"
)

// An origin is a line of a file that a script was compiled from. What is unknown is zero.
type origin struct {
	file string
	line int
}

// origins is a compiled file's source map.
type origins struct {
	*parsedMap
	files []string // "" for a source that is not a file
	lines []textLine
}

// A textLine is a line of the compiled file, measured in UTF-16 units.
type textLine struct{ length, indent int32 }

// readOrigins returns nil unless the file has a map, beside it or inline.
func (p *Process) readOrigins(file string, text []byte) *origins {
	link, found := sourcemap.FindLink(text)
	if !found {
		return nil
	}
	var data []byte
	if link.Inline() {
		data, _ = link.Data() // damage shows in parseMap
	} else {
		file = resolve(file, link.URL)
		data, _ = p.readSource(file)
	}
	o := &origins{parsedMap: parseMap(data)}
	if o.parsedMap == nil {
		return nil
	}
	for _, source := range o.urls {
		o.files = append(o.files, resolve(file, source))
		if p.account.charge(len(o.files[len(o.files)-1])); !p.account.left() {
			return nil
		}
	}
	for len(text) > 0 {
		line, units := firstLine(text)
		text = text[len(line):]
		o.lines = append(o.lines, textLine{int32(units), int32(len(line) - len(bytes.TrimLeft(line, " \t")))})
	}
	const segmentBytes, lineBytes = 24, 8
	p.account.charge(segmentBytes*len(o.segments) + lineBytes*len(o.lines) + codeBytes*len(o.files))
	return o
}

// resolve returns the path of a URL that stands in a file, or "" if it has none.
func resolve(file, reference string) string {
	if strings.HasPrefix(reference, "file:///") {
		return pathOf(reference)
	}
	if reference == "" || strings.Contains(reference, "://") {
		return ""
	}
	if unescaped, err := url.PathUnescape(reference); err == nil {
		reference = unescaped
	}
	if path.IsAbs(reference) {
		return path.Clean(reference)
	}
	return path.Join(path.Dir(file), reference)
}

// originOf takes a line from 1 and a column from 0. The column is believed only in a
// line to which nothing was added. Any other must have come from one line as a whole.
func (s *script) originOf(line, column int) (found origin) {
	o := s.origins
	if line < 1 || line > len(o.lines) {
		return origin{}
	}
	text := o.lines[line-1]
	start, end := s.boundsOf(line)
	exact := end-start == int(text.length)
	first := sort.Search(len(o.segments), func(i int) bool { return int(o.segments[i].Generated.Line) >= line-1 })
	seen := false
	for _, segment := range o.segments[first:] {
		if int(segment.Generated.Line) >= line || exact && int(segment.Generated.Column) > column {
			break
		}
		// esbuild lets the indentation go on from the line before.
		if segment.Generated.Column < text.indent {
			continue
		}
		var next origin
		if segment.Source != sourcemap.None && o.files[segment.Source] != "" {
			next = origin{o.files[segment.Source], int(segment.Original.Line) + 1}
		}
		switch {
		case exact || !seen:
			found = next
		case next.file == "":
		case next.file != found.file:
			return origin{}
		case next.line != found.line:
			found.line = 0
		}
		seen = seen || next.file != ""
	}
	return found
}

// inOriginal moves a frame to the file in which its counts are reported, if the map says which.
func (s *script) inOriginal(n name, offset int) branch.Frame {
	if s.origins == nil {
		return n.Frame
	}
	lineStart, _ := s.boundsOf(n.Line)
	at, start := s.originOf(n.Line, offset-lineStart), s.originOf(n.StartLine, n.column-1)
	switch {
	case at.file == "" && start.file == "":
	case at.file == "":
		n.File, n.Line, n.StartLine = start.file, 0, start.line
	case at.file == start.file && !n.topLevel:
		n.File, n.Line, n.StartLine = at.file, at.line, start.line
	case n.topLevel:
		n.File, n.Line = at.file, at.line
	default:
		n.File, n.Line, n.StartLine = at.file, at.line, 0
	}
	return n.Frame
}

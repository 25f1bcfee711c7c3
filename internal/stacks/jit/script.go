package jit

import (
	"bytes"
	"io"
	"path"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

const maxSource = 64 << 20

// A script is a text that V8 compiled, and whose lines are those of its file.
type script struct {
	// ends holds the offset of each line's terminator, in UTF-16 units.
	ends []uint32
	// above is added to line numbers. A wrapper of whole lines makes it negative.
	above   int
	origins *origins // nil without a source map
}

// lineAt counts from 1, and returns 0 for an offset outside the file.
func (s *script) lineAt(offset int) int {
	i, _ := slices.BinarySearch(s.ends, uint32(offset))
	if offset < 0 || i == len(s.ends) {
		return 0
	}
	return max(i+1+s.above, 0)
}

// boundsOf returns the offsets of a line's start and end, or zeros if there is no such line.
func (s *script) boundsOf(line int) (start, end int) {
	i := line - 1 - s.above
	if i < 0 || i >= len(s.ends) {
		return 0, 0
	}
	if i > 0 {
		start = int(s.ends[i-1]) + 1
	}
	return start, int(s.ends[i])
}

// script returns nil if its lines are unknown, or would mislead.
func (p *Process) script(l *v8Log, offset int64, file string) *script {
	s, known := l.scripts[offset]
	if known {
		return s
	}
	l.scripts[offset] = nil
	r, ok := l.recordAt(offset)
	if !ok || r.kind != kindScript {
		return nil
	}
	_, _, table := l.contentAt(offset, r)
	s = &script{ends: make([]uint32, len(table)/4), above: int(int32(r.link))}
	for i := range s.ends {
		s.ends[i] = order.Uint32(table[4*i:])
	}
	p.account.charge(codeBytes + len(table))
	// Where there is no file to differ from, V8's lines are the best there are.
	if text, ok := p.readSource(file); ok {
		if !s.keepsLinesOf(text) {
			p.transformed = true
			return nil
		}
		s.origins = p.readOrigins(file, text)
	}
	l.scripts[offset] = s
	return s
}

func (p *Process) readSource(name string) ([]byte, bool) {
	if !path.IsAbs(name) {
		return nil, false
	}
	file, err := p.host.Open(name)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSource+1))
	return text, err == nil && len(text) <= maxSource
}

// keepsLinesOf reports whether the script can be the text with something added within
// its lines, as counters are. A compiler's output, or an edit since the file was loaded,
// moves lines, and so makes some shorter or fills blank ones.
func (s *script) keepsLinesOf(text []byte) bool {
	const maxAppended = 4 // the end of a wrapper, and comments that name the source and its map
	i := -s.above
	for first := true; len(text) > 0; i, first = i+1, false {
		line, units := firstLine(text)
		text = text[len(line):]
		if i < 0 || i >= len(s.ends) {
			return false
		}
		// A loader may strip a byte order mark or a hashbang, or replace a link to a map.
		if first || bytes.HasPrefix(line, []byte("//#")) {
			continue
		}
		length := int(s.ends[i]) - int(s.ends[i-1]) - 1
		if length < units || length > units && len(text) > 0 && len(bytes.TrimSpace(line)) == 0 {
			return false
		}
	}
	return len(s.ends)-i <= maxAppended
}

// firstLine returns a line with its terminator, and its length without. Like V8, it
// takes the CR of a CRLF for part of the line.
func firstLine(text []byte) (line []byte, units int) {
	for at := 0; at < len(text); {
		if c := text[at]; '\r' < c && c < utf8.RuneSelf {
			at, units = at+1, units+1
			continue
		}
		r, size := utf8.DecodeRune(text[at:])
		at += size
		if r == '\n' || r == '\u2028' || r == '\u2029' || r == '\r' && (at == len(text) || text[at] != '\n') {
			return text[:at], units
		}
		units += utf16.RuneLen(r)
	}
	return text, units
}

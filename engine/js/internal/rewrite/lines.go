package rewrite

import (
	"bytes"
	"slices"
	"strings"

	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// lines places offsets. A line ends at \n alone.
type lines struct {
	source []byte
	starts []int32
	// near is the index last found. The next is seldom far from it.
	near int
}

func newLines(source []byte) lines {
	starts := make([]int32, 1, bytes.Count(source, []byte{'\n'})+1)
	for offset := 0; len(starts) < cap(starts); {
		offset += bytes.IndexByte(source[offset:], '\n') + 1
		starts = append(starts, int32(offset))
	}
	return lines{source: source, starts: starts}
}

func (l *lines) count() int { return len(l.starts) }

// of returns an offset's line, from 1.
func (l *lines) of(offset int32) int {
	const reach = 8
	low, high := max(l.near-reach, 0), min(l.near+reach, len(l.starts)-1)
	if offset < l.starts[low] || offset >= l.starts[high] {
		i, _ := slices.BinarySearch(l.starts, offset+1)
		l.near = i - 1
		return i
	}
	for l.starts[l.near] > offset {
		l.near--
	}
	for l.starts[l.near+1] <= offset {
		l.near++
	}
	return l.near + 1
}

func (l *lines) position(offset int32) (line, column int) {
	line = l.of(offset)
	return line, int(offset-l.starts[line-1]) + 1
}

// enclose gives an outcome the lines that a node has to itself.
func (l *lines) enclose(o *table.Outcome, n *syntax.Node) { o.Enclose(l.first(n), l.last(n)) }

// margin bounds the search for code beside a node, which keeps it linear.
const margin = 256

// first returns the first line on which nothing runs before the node.
func (l *lines) first(n *syntax.Node) int {
	line := l.of(n.Start)
	start := l.starts[line-1]
	if n.Kind == syntax.Block || n.Start-start > margin {
		return line + 1
	}
	for i := n.Start - 1; i >= start; i-- {
		if b := l.source[i]; b != ' ' && strings.IndexByte("\t?:&|", b) < 0 {
			return line + 1
		}
	}
	return line
}

// last returns the last line on which nothing runs after the node.
func (l *lines) last(n *syntax.Node) int {
	line := l.of(n.End - 1)
	if n.Kind == syntax.Block {
		return line - 1
	}
	rest := l.source[n.End:]
	for i, b := range rest[:min(len(rest), margin)] {
		switch b {
		case ' ', '\t', '\r', ')', ';', ',', '{', '&', '|', '?', ':':
			continue
		case '\n':
			return line
		}
		if bytes.HasPrefix(rest[i:], []byte("//")) {
			return line
		}
		return line - 1
	}
	if len(rest) > margin {
		return line - 1
	}
	return line
}

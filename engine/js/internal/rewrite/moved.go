package rewrite

import (
	"sort"

	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// A move says where a run of the source's text begins, in the source and in the output, and how long it is.
type move struct {
	from, to, length int
}

// Moved returns the offset in Code of the byte that the source has at an offset.
func (r *Result) Moved(offset int) int {
	i := sort.Search(len(r.moves), func(i int) bool { return r.moves[i].from > offset })
	if i == 0 {
		return offset
	}
	return min(r.moves[i-1].to+offset-r.moves[i-1].from, len(r.Code))
}

// An Edit is a span of the output that is not the source's text.
type Edit struct {
	syntax.Span
	// Was is the text that it stands in place of, which is most often none.
	Was []byte
}

// edits takes the moves in the output's order. Text that has moved past other text counts as rewritten.
func (w *writer) edits() []Edit {
	var edits []Edit
	from, to := 0, 0
	for _, m := range append(w.moves, move{from: len(w.source), to: len(w.out)}) {
		if m.from < from {
			continue
		}
		if m.from > from || m.to > to {
			edits = append(edits, Edit{syntax.Span{Start: to, End: m.to}, w.source[from:m.from]})
		}
		from, to = m.from+m.length, m.to+m.length
	}
	return edits
}

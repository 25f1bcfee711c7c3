// Package splice applies insertions and cuts to source text. It knows no language.
package splice

import (
	"cmp"
	"slices"
)

// Edits collects changes by their byte offsets in the original text.
// Changes at one offset apply in the order in which they were made.
type Edits struct {
	list []edit
}

type edit struct {
	start, end int
	text       string
}

// Insert puts text before the byte at offset.
func (e *Edits) Insert(offset int, text string) { e.Replace(offset, offset, text) }

// Replace puts text in place of the bytes from start up to end, which no other change may touch.
func (e *Edits) Replace(start, end int, text string) {
	e.list = append(e.list, edit{start, end, text})
}

// Append appends the changed source to out.
func (e *Edits) Append(out, source []byte) []byte {
	slices.SortStableFunc(e.list, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	done := 0
	for _, edit := range e.list {
		out = append(append(out, source[done:edit.start]...), edit.text...)
		done = edit.end
	}
	return append(out, source[done:]...)
}

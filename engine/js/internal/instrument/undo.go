package instrument

import (
	"encoding/json"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/branchd/branchd/engine/js/internal/rewrite"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// An undo leads from rewritten code back to what the runtime was to be given. The loader's
// originals.cjs reads it. Offsets are into the rewritten code, in UTF-16 units.
type undo struct {
	// Edits has two numbers for each: how far after the one before it starts, and its length.
	Edits []int `json:"edits"`
	// Was has the text that an edit stands in place of, by its index, if there was any.
	Was map[int]string `json:"was"`
	// Functions and Classes are for Bun, which prints code anew.
	Functions [][2]int `json:"functions,omitempty"`
	Classes   [][2]int `json:"classes,omitempty"`
}

// undo returns the JSON for code that has counted.Code in it, shifted by some bytes.
func (j *job) undo(counted *rewrite.Result, code []byte, shift int) string {
	units := newUnitIndex(code)
	u, done := undo{Edits: make([]int, 0, 2*len(counted.Edits)), Was: map[int]string{}}, 0
	for i, edit := range counted.Edits {
		start, end := units.before(edit.Start+shift), units.before(edit.End+shift)
		if u.Edits, done = append(u.Edits, start-done, end-start), end; len(edit.Was) > 0 {
			u.Was[i] = string(edit.Was)
		}
	}
	place := func(extents []syntax.Span) (placed [][2]int) {
		for _, e := range extents {
			placed = append(placed, [2]int{units.before(counted.Moved(e.Start) + shift), units.before(counted.Moved(e.End-1) + 1 + shift)})
		}
		return placed
	}
	if j.onBun() {
		u.Functions, u.Classes = place(counted.Functions), place(counted.Classes)
	}
	text, _ := json.Marshal(u) // numbers and strings cannot fail
	return string(text)
}

// A unitIndex lists the characters that take fewer UTF-16 units than bytes.
type unitIndex []wideCharacter

type wideCharacter struct {
	// end is the offset just past it, and saved how many bytes outnumber units up to there.
	end, saved int
}

func newUnitIndex(text []byte) (index unitIndex) {
	for at, saved := 0, 0; at < len(text); {
		if text[at] < utf8.RuneSelf {
			at++
			continue
		}
		r, size := utf8.DecodeRune(text[at:])
		// A JavaScript runtime makes one U+FFFD of a sequence that is cut short, where Go makes one of each byte.
		for at+size < len(text) && r == utf8.RuneError && !utf8.FullRune(text[at:at+size+1]) {
			size++
		}
		at, saved = at+size, saved+size-utf16.RuneLen(r)
		index = append(index, wideCharacter{at, saved})
	}
	return index
}

// before returns how many units precede a byte offset.
func (x unitIndex) before(offset int) int {
	n, _ := slices.BinarySearchFunc(x, offset+1, func(c wideCharacter, offset int) int { return c.end - offset })
	if n == 0 {
		return offset
	}
	return offset - x[n-1].saved
}

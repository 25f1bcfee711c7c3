package rewrite

import (
	"slices"
	"strconv"

	"github.com/branchd/branchd/engine/internal/table"
)

// A writer copies the source and adds to it. Additions must come in text order.
// With no buffer it writes nothing.
type writer struct {
	source, out []byte
	global      string
	// done is how much of the source has been copied or passed over, and lastEdit
	// the offset of the latest addition.
	done, lastEdit int32
	// statementStart is that of an expression statement in a list, while an opening
	// bracket there could continue the line before. It is never 0: a site precedes.
	statementStart int32
	// withs is how many with statements lie around the code.
	withs int
	// calls says that sites count by a call. See site. noCalls overrules it for the whole file.
	calls, noCalls bool
	// moves lists each copy.
	moves []move
}

func (w *writer) copyTo(offset int32) {
	if w.out != nil && offset > w.done {
		w.moves = append(w.moves, move{int(w.done), len(w.out), int(offset - w.done)})
		w.out = append(w.out, w.source[w.done:offset]...)
	}
	w.done = offset
}

// insert adds text before the byte at offset.
func (w *writer) insert(offset int32, text ...string) {
	w.copyTo(offset)
	if w.lastEdit = offset; offset == w.statementStart && offset > 0 {
		w.statementStart = 0
		w.write(";")
	}
	w.write(text...)
}

// write adds to the latest insertion.
func (w *writer) write(text ...string) {
	if w.out != nil {
		for _, t := range text {
			w.out = append(w.out, t...)
		}
	}
}

// splice adds to an earlier insertion, at an offset in the output.
func (w *writer) splice(at int, text string) {
	if w.out == nil {
		return
	}
	w.out = slices.Insert(w.out, at, []byte(text)...)
	for i := len(w.moves) - 1; i >= 0 && w.moves[i].to >= at; i-- {
		w.moves[i].to += len(text)
	}
}

func (w *writer) number(n int) {
	if w.out != nil {
		w.out = strconv.AppendInt(w.out, int64(n), 10)
	}
}

// The names that the code may gain are the global's, followed by one of these.
const (
	valueName   = "v" // holds a value for a moment, with no call in between
	stateName   = "s" // and a number: how far a chain or an assignment got, or that a clause fell through or a try caught
	elementName = "e" // what a loop or a catch is about to give to its pattern
	labelName   = "l" // and a number: the block around a loop
	realmName   = "g" // the global object, within a with statement
)

// site writes an expression that counts c. It binds as && does, and its value means nothing.
//
//	typeof G=="function"&&G(7)
//	typeof G=="function"&&++G.n[7]
//
// The first is 18 bytes of V8's bytecode, and the second 30. V8 inlines by that size,
// even where it then drops the site, so functions use the first. But a call can
// overflow the stack, which must not cut short the code that recovers from an overflow.
// So a function with a try uses the second, as does code outside functions, which is never inlined.
func (w *writer) site(c table.Counter) {
	if w.out == nil {
		return
	}
	counters := w.global
	if w.withs > 0 {
		w.write("typeof ", w.global, realmName, `=="object"&&`)
		counters = w.global + realmName + "." + w.global
	}
	w.write("typeof ", counters, `=="function"&&`)
	if w.calls && !w.noCalls {
		w.write(counters, "(")
		w.number(int(c))
		w.write(")")
	} else {
		w.write("++", counters, ".n[")
		w.number(int(c))
		w.write("]")
	}
}

// around writes a site between two texts.
func (w *writer) around(before string, c table.Counter, after string) {
	w.write(before)
	w.site(c)
	w.write(after)
}

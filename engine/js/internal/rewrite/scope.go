package rewrite

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// A scope says which temporaries the code at hand may use, and which it has used.
type scope struct {
	// variables says that a var is private here, and visible. holdsValues says
	// that it may hold the program's values too, since the call ends without pausing.
	variables, holdsValues bool
	usesValue              bool
	// depth is how many states are in use, and states the most there have been.
	depth, states int
	// completes says that a statement's value may become the script's.
	completes bool
	jumps     jumps
}

// declareTemporaries goes back to a place in the output where a statement may stand.
func (w *walker) declareTemporaries(at int) {
	var names []string
	if w.usesValue {
		names = append(names, w.global+valueName)
	}
	for i := range w.states {
		names = append(names, w.stateVariable(i))
	}
	if len(names) > 0 {
		w.splice(at, "{var "+strings.Join(names, ",")+"}")
	}
}

// withoutVariables walks code that cannot reach the function's variables, or may run after it.
func (w *walker) withoutVariables(walk func()) {
	variables, holdsValues := w.variables, w.holdsValues
	w.variables, w.holdsValues = false, false
	walk()
	w.variables, w.holdsValues = variables, holdsValues
}

// effect writes an expression as a statement that has no value.
//
// In a function it does without a semicolon, as all that is added there does if it can. Node's assert
// cannot quote a call whose first line holds one, and Node 26 then throws a TypeError in place of its AssertionError.
func (w *walker) effect(expression func()) {
	before, after := "{", "}"
	if w.completes {
		before, after = "var{}=(", ",0);"
	}
	w.write(before)
	expression()
	w.write(after)
}

func (w *walker) siteStatement(c table.Counter) { w.effect(func() { w.site(c) }) }

// separate makes room for a statement at the end of another.
func (w *walker) separate(end int32) {
	if w.insert(end); w.mayEndByLineBreak(end) {
		w.write(";")
	}
}

// mayEndByLineBreak reports whether a statement that ends at an offset may be the last on its line.
func (w *walker) mayEndByLineBreak(end int32) bool {
	rest := bytes.TrimLeft(w.source[end:], " \t")
	return len(rest) == 0 || rest[0] < ' ' || rest[0] == '/' || rest[0] >= utf8.RuneSelf || rest[0] == '<' || rest[0] == '-' // those may begin comments
}

// openFlag opens a block with a variable that nothing inside disturbs, and returns its name. closeFlag ends it.
func (w *walker) openFlag(offset int32, value string) (flag string) {
	flag = w.stateVariable(w.depth)
	w.depth++
	if w.variables && !w.completes {
		w.states = max(w.states, w.depth)
		w.insert(offset, "{{", flag, "=", value, "}")
	} else {
		w.insert(offset, "{let ", flag, "=", value, ";")
	}
	return flag
}

func (w *walker) closeFlag(offset int32) {
	w.insert(offset, "}")
	w.depth--
}

// A tap looks at an expression's value, and passes it on. With V for the value's
// name, it takes one of two forms:
//
//	(V=expression,look,V)
//	(V=>(look,V))(expression)
//
// openTap writes what comes before the expression, and shutTap the rest. Both take look.
func (w *walker) openTap(offset int32, look func()) {
	if w.holdsValues {
		w.usesValue = true
		w.insert(offset, "(", w.global, valueName, "=")
		return
	}
	w.insert(offset, "(", w.global, valueName, "=>(")
	look()
	w.write(",", w.global, valueName, "))(")
}

func (w *walker) shutTap(offset int32, look func()) {
	if w.holdsValues {
		w.insert(offset, ",")
		look()
		w.write(",", w.global, valueName)
	}
	w.insert(offset, ")")
}

// unnamed walks an operand that is being assigned to a temporary, whose name it must not take.
func (w *walker) unnamed(n *syntax.Node) {
	if !n.Has(syntax.Anonymous) {
		w.node(n)
		return
	}
	w.insert(n.Start, "(0,")
	w.node(n)
	w.insert(n.End, ")")
}

func (w *walker) stateVariable(depth int) string { return w.global + stateName + strconv.Itoa(depth) }

// withState wraps an expression so that walk has a variable that starts at 0, and
// that nothing inside disturbs. Without variables, an arrow's parameter serves.
// start is where the wrapping begins, and end where it ends.
func (w *walker) withState(n *syntax.Node, start, end int32, walk func(state string)) {
	state := w.stateVariable(w.depth)
	w.depth++
	if w.variables {
		w.states = max(w.states, w.depth)
		w.insert(start, "(", state, "=0,")
		walk(state)
		w.insert(end, ")")
	} else {
		if n.Has(syntax.Pinned) {
			w.refuse(n.Token, "branchd cannot count this outside a function's body, beside eval, await or yield")
		}
		w.insert(start, "(", state, "=>")
		walk(state)
		w.insert(end, ")(0)")
	}
	w.depth--
}

package sense

import (
	"regexp"
	"slices"
	"strings"

	"github.com/branchd/branchd/engine/native/internal/describe/internal/outline"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
)

// testsEachTurn reports whether a loop's head follows each turn of its body.
func (t *trial) testsEachTurn() bool {
	if !t.repeatsIn(t.d.Whole) {
		return false
	}
	if t.Source.IsGo {
		return true
	}
	var body []int
	for _, e := range t.exits {
		if e.arm == 0 {
			body = append(body, t.To[e.From][e.Side])
		}
	}
	return !t.unrolled() && !t.foreseeable() && (!t.d.Sealed || t.leadsToHead(body, t.d.Whole))
}

// foreseeable reports whether a loop's body tests a variable of its head, from which a compiler may
// know the answer for some turns. One that keeps its variables in the frame does not try.
func (t *trial) foreseeable() bool {
	shares := func(d *outline.Decision) bool {
		return d != t.d && slices.ContainsFunc(d.Compared, func(name string) bool { return slices.Contains(t.d.Compared, name) })
	}
	return slices.ContainsFunc(t.Source.Within(t.d.Whole), shares) && !t.unoptimized()
}

// unoptimized reports whether a routine begins as one that keeps its variables in its frame, and its head reads that.
func (t *trial) unoptimized() bool {
	var start string
	for _, in := range t.Code[t.Entry:min(t.Entry+3, len(t.Code))] {
		start += in.Text() + ";"
	}
	m := framed.FindStringSubmatch(start)
	return m != nil && slices.ContainsFunc(t.Places, func(p Place) bool {
		return t.d.Head.Holds(p.Pos) && strings.Contains(t.Code[p.Index].Text(), "("+m[1]+m[2]+")")
	})
}

// framed matches the prologues of gcc and clang, and of rustc, which stores its arguments at once.
var framed = regexp.MustCompile(`mov %rsp,(%rbp);|^sub \$\w+,%rsp;mov %\w+,\w*\((%rsp)\);`)

// unrolled reports whether a turn of the compiled loop may do the work of several.
func (t *trial) unrolled() bool {
	type operation struct {
		outline.Pos
		mnemonic string
		inner    [2]int
		callee   object.Address
	}
	times := map[operation]int{}
	for _, p := range t.Places {
		if in := t.Code[p.Index]; t.d.Arms[0].Code.Holds(p.Pos) && !in.IsPadding() {
			name, inner := mnemonic(in), t.Frames[p.Index][0]
			if isVector(name) {
				return true
			}
			if op := (operation{p.Pos, name, [2]int{inner.Line, inner.Column}, in.Target}); !isMove(name) {
				if in.Kind != x86.Call {
					op.callee = 0
				}
				if times[op]++; op.callee != 0 && !p.Deep && times[op] > 1 {
					return true
				}
			}
		}
	}
	repeated := 0
	for _, n := range times {
		repeated += min(n-1, 1)
	}
	return 2*repeated >= len(times)
}

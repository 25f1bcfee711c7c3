package jit

import "strings"

// PythonPrefix begins the name of each Python function, as in "py::main".
const PythonPrefix = "py::"

// A Trampoline is "sub $8, %rsp; call *%rcx; add $8, %rsp; ret", perhaps after an endbr64.
// The ones that keep a frame pointer have other sizes.
const trampolineSize, endbrSize = 11, 4

func isTrampoline(name string, size uint64) bool {
	return strings.HasPrefix(name, PythonPrefix) && (size == trampolineSize || size == trampolineSize+endbrSize)
}

// HasPushed reports whether a spot in a Trampoline is after its sub and before its ret.
func (s Spot) HasPushed() bool {
	left := int32(s.Code.size) - s.Offset
	return 1 < left && left < trampolineSize
}

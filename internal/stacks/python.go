package stacks

import (
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks/jit"
)

// With `-X perf`, Python enters each function through its own copy of a trampoline, which it
// lists in a perf map. Unlike other generated code, those of most releases keep no frame pointer.

// inTrampoline is the rule between the first instruction of such a one and its last.
var inTrampoline = unwind.Rule{Kind: unwind.Call, Base: unwind.SP, Offset: 2 * word, Return: unwind.Frameless.Return}

// noteTrampoline finds out that a mapping is full of them. It may have been walked wrongly until now.
func (g *generated) noteTrampoline(m *Mapping, spot jit.Spot) {
	if !plays(spot, jit.Trampoline) || g.trampolines[m] || len(g.trampolines) >= process.MaxMappings {
		return
	}
	if g.trampolines[m] = true; g.space.unwinder != nil {
		g.space.unwinder.Forget()
	}
}

// holdsTrampolines is asked by a walk that has come to an address in generated code.
func (g *generated) holdsTrampolines(m *Mapping, pc process.Address, now uint64) bool {
	g.names.Advance(jit.Time(now))
	g.noteTrampoline(m, g.names.Find(pc))
	return g.trampolines[m]
}

// trampolineRule also answers for one that is not in use yet, as rules are taught in chunks.
func (g *generated) trampolineRule(at process.Address) (_ unwind.Rule, until process.Address) {
	if spot := g.names.Find(at); plays(spot, jit.Trampoline) && !spot.HasPushed() {
		return unwind.Frameless, at + 1
	}
	return inTrampoline, at + 1
}

// pythonFile matches the program and the library, and gives the minor version.
var pythonFile = regexp.MustCompile(`^(?:lib)?python3\.(\d+)`)

// pythonNotes speak up if a twentieth of the samples are in Python's interpreter, with no Python function on their stack.
func pythonNotes(stacks []branch.Stack) branch.Notes {
	var total, unnamed uint64
	var interpreter *branch.Mapping
	for _, stack := range stacks {
		total += stack.Count
		if m := interpreterOfUnnamed(stack); m != nil {
			interpreter, unnamed = m, unnamed+stack.Count
		}
	}
	if unnamed <= total/20 {
		return nil
	}
	remedy := "start it with `python -X perf`, or with PYTHONPERFSUPPORT=1"
	if match := pythonFile.FindStringSubmatch(path.Base(interpreter.File)); match != nil {
		if minor, _ := strconv.Atoi(match[1]); minor < 12 {
			remedy = "use Python 3.12 or later, and " + remedy
		}
	}
	return branch.Notes{branch.PythonNamesMissing.Notef("stacks show Python's interpreter and not its functions, as it writes no perf map").Fix(remedy)}
}

func interpreterOfUnnamed(stack branch.Stack) (interpreter *branch.Mapping) {
	for _, l := range stack.Locations {
		if len(l.Frames) == 0 {
			continue
		}
		switch name := l.Frames[len(l.Frames)-1].Function; {
		case strings.HasPrefix(name, jit.PythonPrefix):
			return nil
		case name == "_PyEval_EvalFrameDefault":
			interpreter = l.Mapping
		}
	}
	return interpreter
}

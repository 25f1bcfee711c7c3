package stacks

import (
	"path"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/stacks/jit"
)

var javaNote = branch.JavaNamesMissing.Notef("Java methods have no names, as the JVM has written no perf map of them").
	Fix("run `jcmd PID Compiler.perfmap` late in the window, or start it with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit; -XX:+PreserveFramePointer gives their callers")

func (s *space) isJVM() bool {
	return slices.ContainsFunc(s.mappings, func(m span) bool { return path.Base(m.mapping.Path) == "libjvm.so" })
}

// stillUnnamed counts the samples that got no name later either. A JVM's map lists only what was compiled when it was written.
func (g *generated) stillUnnamed() (samples uint64) {
	for p, count := range g.missed {
		if p.frames[0].Function == jit.Unnamed {
			samples += count
		}
	}
	return samples
}

package engine

import (
	"errors"
	"iter"
	"os"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/ledger"
	"github.com/branchd/branchd/internal/process"
)

// A Set is the engines in use. Its methods ask each one that has the ability in question.
type Set []Engine

// having yields those of all that have an ability.
func having[Ability, T any](all []T) iter.Seq[Ability] {
	return func(yield func(Ability) bool) {
		for _, one := range all {
			if able, ok := any(one).(Ability); ok && !yield(able) {
				return
			}
		}
	}
}

// Open finds a process's counters, of every engine that has some, or gives ErrNotPrepared.
// One engine's failure does not hide the others, so there may be both counters and an error.
func (s Set) Open(p *process.Process, o Options) (all []*Counters, failed error) {
	for _, e := range s {
		switch d, err := e.Open(p, o); {
		case err == nil:
			all = append(all, &Counters{driver: d, ledger: ledger.Ledger{File: d.Ledger()}})
		case failed == nil && !errors.Is(err, ErrNotPrepared):
			failed = err // the rest would mostly repeat it, as for a missing right
		}
	}
	if all == nil && failed == nil {
		return nil, ErrNotPrepared
	}
	return all, failed
}

// Split divides them into the engines of prepared code, and the [CodeCopier]s.
func (s Set) Split() (prepared, copiers Set) {
	for _, e := range s {
		if _, copies := e.(CodeCopier); copies {
			copiers = append(copiers, e)
		} else {
			prepared = append(prepared, e)
		}
	}
	return prepared, copiers
}

// MayBeCopy reports whether any [CodeCopier] says so.
func (s Set) MayBeCopy(m process.Mapping) bool {
	return anyOf(s, func(e CodeCopier) bool { return e.MayBeCopy(m) })
}

// Originals is that of the first [CodeCopier] that knows the mapping.
func (s Set) Originals(p *process.Process, m process.Mapping) process.Originals {
	for e := range having[CodeCopier](s) {
		if originals := e.Originals(p, m); originals != nil {
			return originals
		}
	}
	return nil
}

// JoinJumps is that of every [JumpJoiner].
func (s Set) JoinJumps(program *os.File, jumps []branch.Jump) {
	for e := range having[JumpJoiner](s) {
		e.JoinJumps(program, jumps)
	}
}

// Texts is that of the first [TextReader] that knows the file.
func (s Set) Texts(name string, source []byte) []branch.Function {
	for e := range having[TextReader](s) {
		if functions := e.Texts(name, source); functions != nil {
			return functions
		}
	}
	return nil
}

// HowToPrepare is the remedy for a process that has no counters.
func (s Set) HowToPrepare() string {
	var ways []string
	for e := range having[Preparer](s) {
		if way := e.HowToPrepare(); way != "" {
			ways = append(ways, way)
		}
	}
	return strings.Join(ways, ", or ")
}

// IsTool reports whether any [ToolNamer] says so.
func (s Set) IsTool(program string, startedByTool bool) bool {
	return anyOf(s, func(e ToolNamer) bool { return e.IsTool(program, startedByTool) })
}

// HidesFunction reports whether any [FrameHider] does.
func (s Set) HidesFunction(name string) bool {
	return anyOf(s, func(e FrameHider) bool { return e.HidesFunction(name) })
}

// IsAgent reports whether any [CodeNamer] says so.
func (s Set) IsAgent(mappedPath string) bool {
	return anyOf(s, func(e CodeNamer) bool { return e.IsAgent(mappedPath) })
}

func anyOf[Ability any](s Set, says func(Ability) bool) bool {
	for e := range having[Ability](s) {
		if says(e) {
			return true
		}
	}
	return false
}

// HelperCommands has that of every [HelperNamer].
func (s Set) HelperCommands() (commands []string) {
	for e := range having[HelperNamer](s) {
		commands = append(commands, e.HelperCommand())
	}
	return commands
}

// CodeLogs is that of the first [CodeNamer].
func (s Set) CodeLogs() (log, jitdump string) {
	for e := range having[CodeNamer](s) {
		return e.CodeLogs()
	}
	return "", ""
}

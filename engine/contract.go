// Package engine is the contract between branchd and whatever counts decisions, and holds the
// rules by which attachments share counters. It knows no language: each has a folder below.
//
// This file is all that a new engine has to read. Its life cycle is:
//
//	attach, serve:  Open → Switch(on) → Read ... → Switch(off) → Counts → Reset → Close
//	run:            Watch → Started, Generates ... → Finish → Uncounted → Gaps, NotCounted, NotFound
//
// [Engine] and [Driver] are required. Every other interface is an ability that one of them, or
// a [Run], may have. Callers go through [Set], which asks every engine, so a process may have
// the counters of several at once. Leases, pins and the guard come with [Counters].
package engine

import (
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/burst"
	"github.com/branchd/branchd/engine/internal/ledger"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/process"
)

// An Engine counts the decisions of one kind of code.
type Engine interface {
	// Name is what users call that kind, such as "Go".
	Name() string
	// Open finds the counters of a live process, makes them if the options ask for that, or
	// gives ErrNotPrepared. With zero options it must find whatever an earlier branchd left on.
	Open(p *process.Process, o Options) (Driver, error)
}

// ErrNotPrepared reports that a process has none of an engine's counters.
var ErrNotPrepared = errors.New("the process has no counters")

// Options are what the user asks of every engine. Those of one alone go to its constructor.
type Options struct {
	// Chosen is the code to count, where that was not settled when the program was prepared.
	Chosen pattern.Set
	// Exact asks a [CodeCopier] to make counters. Starting says that the process is a command of
	// branchd's, stopped before its first instruction, and to be counted up to its last.
	Exact, Starting bool
	// Symfs is a folder with unstripped copies and debug files, or empty.
	Symfs string
}

// A Driver reaches the counters of one process. No two holders switch or read at once.
// Once the process is gone, State and Switch give process.ErrExited, and Read still works.
type Driver interface {
	// Ledger is a file that every holder of these counters opens anew, for reading and writing.
	// Anyone may have made it. Its first LedgerSize bytes start as zeros, and they and all
	// locks on it belong to this package.
	Ledger() *os.File
	// Describe says in a few words what the process has, such as "Go, 812 sites".
	Describe() string
	State() (State, error)
	// Switch returns how long it held the process up, and the counters' values at the
	// switch. Those are right only if all sites were off before it, or are off after it.
	Switch(on bool) (time.Duration, Reading, error)
	// Read returns the counters' values. If they are moving, it does what it can to
	// read them all at one instant.
	Read(moving bool) (Reading, error)
	// Counts returns what happened between two readings. If whole is false, sites were off for part of it.
	Counts(from, to Reading, whole bool) (branch.Counts, error)
	// Reset gives back the counters' memory. They are off, and nobody needs their values.
	Reset()
	Close()
}

// LedgerSize is in bytes.
const LedgerSize = ledger.Size

// State is that of a process's sites.
type State int

// Mixed is what bursts leave, or a branchd that was killed while it switched.
const (
	Off State = iota
	On
	Mixed
)

// A Reading means something only to the Driver that made it.
type Reading any

// A ConsumedReading is one that Counts uses up.
type ConsumedReading interface {
	// Keep returns a copy from which the next window counts.
	Keep() Reading
}

// Abilities of a Driver.
type (
	// A BurstDriver can switch some counters and leave the rest, and so count in bursts.
	BurstDriver interface{ burst.Driver }

	// A ValueRecorder keeps tables of values, such as dynamic types, beside its counters.
	ValueRecorder interface {
		// ForgetValues empties them as a window begins that nobody shares.
		ForgetValues()
	}

	// A CodeLoader gets its sites as the process loads code.
	CodeLoader interface {
		// Empty reports whether it has none so far, as in a launcher such as npm.
		Empty() bool
	}

	// A CodePatcher switches by writing to the process's code, which a kernel may forbid.
	CodePatcher interface{ PatchesCode() }
)

// Abilities of an Engine.
type (
	// A Watcher counts a command and its children from their first instruction.
	Watcher interface {
		// Watch changes a command that has not started. collect takes each process's counts, from any goroutine.
		Watch(cmd *exec.Cmd, o Options, collect func(branch.Counts)) (Run, error)
	}

	// A CodeCopier counts any process on request, by running copies of its code. Samples there belong to the originals.
	CodeCopier interface {
		// MayBeCopy goes by a mapping's looks alone.
		MayBeCopy(m process.Mapping) bool
		// Originals gives nil for a mapping that holds none of its copies. The process is nil if it is gone. Any goroutine may call it.
		Originals(p *process.Process, m process.Mapping) process.Originals
	}

	// A JumpJoiner knows which outcomes the conditional jumps of its programs decide.
	JumpJoiner interface {
		// JoinJumps sets the Leads and Implies of those jumps, all in one file, of which it is certain.
		JoinJumps(program *os.File, jumps []branch.Jump)
	}

	// A TextReader finds in source the texts that counts lack, since they may hold secrets.
	TextReader interface {
		// Texts returns functions without counts, or nil for a file of another language.
		Texts(name string, source []byte) []branch.Function
	}

	// A Preparer counts only programs that were built or started for it.
	Preparer interface {
		// HowToPrepare is a remedy, such as "build a Go program with `branchd go build`". It is empty on a machine where there is none.
		HowToPrepare() string
	}

	// A ToolChecker needs other programs to prepare one.
	ToolChecker interface {
		// CheckTools says what they can do here, or what is lost without them.
		CheckTools() (detail string, err error)
	}

	// A ToolNamer knows the programs that build its code, whose time a run leaves out.
	ToolNamer interface {
		IsTool(program string, startedByTool bool) bool
	}

	// A HelperNamer has its programs start branchd itself, whose time a run leaves out too.
	HelperNamer interface {
		// HelperCommand is the subcommand that they give it.
		HelperCommand() string
	}

	// A FrameHider adds functions to a program, which its stacks do not show.
	FrameHider interface {
		HidesFunction(name string) bool
	}

	// A CodeNamer loads a library into a process that writes down the names of generated code.
	CodeNamer interface {
		IsAgent(mappedPath string) bool
		// CodeLogs gives the paths under which it maps its memfds: a log of V8's code, and a jitdump.
		CodeLogs() (log, jitdump string)
	}
)

// A Run is a Watcher's watch over one command.
type Run interface {
	// Started tells it of a program that a process of the command runs. The file may be nil.
	Started(pid int, path string, program *os.File)
	// Generates tells it that the program last started in a process has made room for generated code.
	Generates(pid int)
	// Finish collects what is left, and releases everything. With all, it adds zeros
	// for chosen code that was never built or loaded.
	Finish(all bool)
	// Uncounted returns those of the command's files that also ran in a process
	// which was not counted, and notes that name such processes.
	Uncounted(files []branch.File) (short []*branch.File, notes branch.Notes)
}

// A CodeLogKeeper is a Run to which processes hand the memfds of a [CodeNamer], so that those outlive them.
type CodeLogKeeper interface {
	// TakeCodeLog gives one away, or returns nil. It is not called after Finish.
	TakeCodeLog(process.FileID) *os.File
}

// Abilities of a Run. They are given the counts of all engines.
type (
	// A GapFinder keeps in the totals the code that it could not count.
	GapFinder interface {
		// Gaps returns a file without counts for each one that was skipped whole.
		Gaps(counts branch.Counts) []branch.File
	}

	// A PatternMatcher helps to find the patterns that had no effect in any language.
	PatternMatcher interface {
		// NotCounted returns the patterns that match none of its files among the counts.
		NotCounted(patterns pattern.Set, counts branch.Counts) pattern.Set
		// NotFound is then given what all have left. It returns those that are known to match none
		// of its code that did not run either, and the folder that it searched, if it was one.
		NotFound(patterns pattern.Set, counts branch.Counts) (left pattern.Set, folder string)
	}
)

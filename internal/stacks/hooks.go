package stacks

import (
	"os"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// Hooks tell what the engines add to a process, or know of its code. Any may be left out.
type Hooks struct {
	// IsHelper recognizes a function that an engine has compiled into a program. Its time goes to its caller.
	IsHelper func(function string) bool
	// IsTool recognizes a program that builds code, which Launch leaves out.
	IsTool func(program string, startedByTool bool) bool
	// OwnCommands are subcommands of branchd that work for a launched command, and are left out too.
	OwnCommands []string
	// CodeLog and CodeDump are the paths under which an engine maps its log of V8's code,
	// and its copy of a jitdump.
	CodeLog, CodeDump string
	// TakeCodeLog gives away one of those two that a process has handed over, or returns nil.
	TakeCodeLog func(process.FileID) *os.File
	// IsAddon recognizes the library that writes CodeLog. What it asks of V8 is shown as branchd's time.
	IsAddon func(path string) bool
	// MayBeCopy and Originals are for the copies of code that an engine has a process run. The process may be nil.
	MayBeCopy func(process.Mapping) bool
	Originals func(*process.Process, process.Mapping) process.Originals
	// JoinJumps sets the Leads and Implies of jumps that all lie in one Go program.
	JoinJumps func(program *os.File, jumps []branch.Jump)
}

// withDefaults leaves no function nil.
func (h Hooks) withDefaults() *Hooks {
	never := func(string) bool { return false }
	if h.IsHelper == nil {
		h.IsHelper = never
	}
	if h.IsAddon == nil {
		h.IsAddon = never
	}
	if h.IsTool == nil {
		h.IsTool = func(string, bool) bool { return false }
	}
	if h.TakeCodeLog == nil {
		h.TakeCodeLog = func(process.FileID) *os.File { return nil }
	}
	if h.MayBeCopy == nil {
		h.MayBeCopy = func(process.Mapping) bool { return false }
	}
	if h.JoinJumps == nil {
		h.JoinJumps = func(*os.File, []branch.Jump) {}
	}
	return &h
}

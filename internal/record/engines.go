package record

import (
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/golang"
	"github.com/branchd/branchd/engine/js"
	"github.com/branchd/branchd/engine/native"
	"github.com/branchd/branchd/internal/stacks"
)

// Engines are branchd's own.
func Engines() engine.Set { return EnginesWith(golang.Options{}) }

// EnginesWith is Engines for a run that may build Go code. It has a line for each language.
func EnginesWith(forGo golang.Options) engine.Set {
	return engine.Set{
		forGo.Engine(),
		js.Engine(),
		native.Engine(),
	}
}

// Hooks tells the stack builder what engines add to a process.
func Hooks(all engine.Set) stacks.Hooks {
	hooks := stacks.Hooks{IsHelper: all.HidesFunction, IsTool: all.IsTool, OwnCommands: all.HelperCommands(), IsAddon: all.IsAgent, JoinJumps: all.JoinJumps}
	hooks.MayBeCopy, hooks.Originals = all.MayBeCopy, all.Originals
	hooks.CodeLog, hooks.CodeDump = all.CodeLogs()
	return hooks
}

package record

import (
	"github.com/branchd/branchd/engine/golang"
	"github.com/branchd/branchd/internal/stacks"
)

// Hooks tells the stack builder what the engines add to a process.
func Hooks() stacks.Hooks {
	all := engines(golang.Options{})
	hooks := stacks.Hooks{IsHelper: all.HidesFunction, IsTool: all.IsTool, OwnCommands: all.HelperCommands(), IsAddon: all.IsAgent, JoinJumps: all.JoinJumps}
	hooks.CodeLog, hooks.CodeDump = all.CodeLogs()
	return hooks
}

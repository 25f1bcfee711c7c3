package main

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/branchd/branchd/engine/js"
	"github.com/branchd/branchd/internal/record"
)

func newExecCommand() *cobra.Command {
	var choice choiceFlags
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND...",
		Short: "Become a command, with JavaScript counters loaded and off",
		Long: `Become COMMAND, with the same pid. Any Node or Bun that it is or starts loads its
code with counters, switched off until "branchd attach" wants them.

Your own code gets counters: all but node_modules, tests and tools' settings. With
--include, what it names gets them instead; "work" names your own code.`,
		Example: `  branchd exec -- node server.js &
  sudo branchd attach $! -d 10s

  branchd exec --include work --include '**/node_modules/express/**' -- bun server.ts`,
		DisableFlagsInUseLine: true,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("give a command to become, as in `branchd exec -- node server.js`")
			}
			chosen, err := choice.set()
			if err != nil {
				return err
			}
			path, err := exec.LookPath(args[0])
			if err != nil {
				return record.CannotStart(args[0], err)
			}
			left, root := js.Unmatched(chosen, chosen)
			warnOfUnmatched(left, "in "+root)
			env, err := js.Environment(chosen, args, os.Environ())
			if err != nil {
				// The service matters more than its profile.
				fmt.Fprintf(os.Stderr, "branchd: warning: starting without counters: %v\n", err)
				env = os.Environ()
			}
			return record.CannotStart(args[0], syscall.Exec(path, args, env))
		},
	}
	cmd.Flags().SetInterspersed(false)
	choice.register(cmd)
	return cmd
}

// newRewriterCommand is what Node and Bun start when a file is not in the cache.
func newRewriterCommand() *cobra.Command {
	return &cobra.Command{
		Use:                js.RewriterCommand,
		Hidden:             true,
		DisableFlagParsing: true,
		RunE:               func(_ *cobra.Command, args []string) error { return js.Rewriter(args) },
	}
}

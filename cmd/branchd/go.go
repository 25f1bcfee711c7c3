package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/branchd/branchd/engine/golang"
)

var goVerbs = []string{"build", "install", "run", "test"}

func newGoCommand() *cobra.Command {
	var choice choiceFlags
	var build buildFlags
	cmd := &cobra.Command{
		Use:   "go [flags] build|install|run|test [go's flags and arguments]",
		Short: "The go command, with counters compiled in and off",
		Long: `Run the go command so that the program has a counter on every outcome and function
entry, switched off until "branchd attach" or "branchd run" wants it.

Your own code gets counters: the main module, or those of the workspace. With
--include, what it names gets them instead; "work" names your own code.

For production, --placement tree leaves most counters out and derives their counts.
With --weights, it keeps the rest off the paths that an earlier profile found hot.`,
		Example: `  branchd go build -o server .
  branchd go --placement tree --weights branchd.pb.gz build -o server .
  branchd go --include work --include 'github.com/yuin/goldmark/...' build .
  branchd go --exclude '**/*.pb.go' install ./cmd/...`,
		DisableFlagsInUseLine: true,
		ValidArgs:             goVerbs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || !slices.Contains(goVerbs, args[0]) {
				return usagef("give one of go's verbs %s; use plain `go` for the others", strings.Join(goVerbs, ", "))
			}
			if len(args) > 1 && strings.HasPrefix(args[1], "--") && args[1] != "--help" {
				if name, _, _ := strings.Cut(args[1][2:], "="); cmd.Flags().Lookup(name) != nil {
					return usagef("%s must stand before %q", args[1], args[0])
				}
			}
			chosen, err := choice.set()
			if err != nil {
				return err
			}
			options, err := build.options()
			if err != nil {
				return err
			}
			command, err := options.Command(chosen, args)
			if err != nil {
				return err
			}
			if left, known := golang.Unmatched(chosen, exec.Command(command[0], args...)); known {
				warnOfUnmatched(left, "in this module or what it imports")
			}
			return fmt.Errorf("cannot run %s: %w", command[0], syscall.Exec(command[0], command, os.Environ()))
		},
	}
	cmd.Flags().SetInterspersed(false)
	choice.register(cmd)
	build.register(cmd)
	return cmd
}

// newToolexecCommand is what the go command calls in place of each of its tools.
func newToolexecCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "toolexec",
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error {
			err := golang.Toolexec(args)
			var failed *exec.ExitError
			if errors.As(err, &failed) {
				return statusOf(failed.ProcessState)
			}
			return err
		},
	}
}

package main

import (
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "branchd",
		Short: "Profile a live process: time, branches, and what never ran",
		Long: `branchd switches on exact branch counters in a live process, samples it through
eBPF, switches the counters off, and writes one pprof: where time goes, which
way each branch goes, and what never ran.`,
		Example: `  branchd demo                      # see it work on an example service

  branchd go build -o server .      # counters compiled in, switched off
  ./server &
  sudo branchd attach $! -d 10s     # writes branchd.pb.gz
  branchd report branchd.pb.gz

  branchd exec -- node server.js &  # the same for Node and Bun`,
		Version:                    version(),
		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
		Args:                       noSuchCommand,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.AddCommand(
		newAttachCommand(), newRunCommand(), newGoCommand(), newExecCommand(), newReportCommand(),
		newImportCommand(), newServeCommand(), newCountersCommand(), newDoctorCommand(), newDemoCommand(),
		newToolexecCommand(), newRewriterCommand(),
	)
	return root
}

// noSuchCommand refuses any argument of a command that only groups others.
func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return usagef("unknown command %q: did you mean %s?", args[0], strings.Join(similar, " or "))
	}
	return usagef("unknown command %q", args[0])
}

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return info.Main.Version + ", built with " + info.GoVersion
}

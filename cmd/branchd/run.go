package main

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/branchd/branchd/internal/record"
)

func newRunCommand() *cobra.Command {
	var (
		options record.RunOptions
		choice  choiceFlags
		build   buildFlags
		path    string
	)
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Profile a command and its children, from start to exit",
		Long: `Run a command with counters on from its first instruction, sample it and its
children, and write one pprof. Any go command in it builds with counters, and
Node and Bun load with them. With --exact, a native program is counted as it is.

The standard streams and the exit status are the command's. The summary goes to
standard error.`,
		Example: `  branchd run -- ./server --once
  branchd run --exact -- ./a.out
  branchd run --all -- go test ./...
  branchd run --all -- npm test
  branchd report --format lcov -o lcov.info branchd.pb.gz`,
		DisableFlagsInUseLine: true,
		RunE: func(_ *cobra.Command, args []string) (err error) {
			if len(args) == 0 {
				return usagef("give a command to run, as in `branchd run -- go test ./...`")
			}
			if err := checkFrequency(options.Frequency); err != nil {
				return err
			}
			if options.Chosen, err = choice.set(); err != nil {
				return err
			}
			forGo, err := build.options()
			if err != nil {
				return err
			}
			options.Engines = record.EnginesWith(forGo)
			out, err := createOutput(path)
			if err != nil {
				return err
			}
			defer out.discard()
			command := exec.Command(args[0], args[1:]...)
			command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
			profile, err := record.Run(command, options)
			if err != nil {
				return err
			}
			if err := out.save(profile, os.Stderr, false); err != nil {
				return err
			}
			return statusOf(command.ProcessState)
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().BoolVar(&options.All, "all", false, "add zeros for included code that was never built or loaded")
	cmd.Flags().BoolVar(&options.Exact, "exact", false, "count every jump of the command's own program, with no rebuild")
	registerOutput(cmd, &path)
	registerFrequency(cmd, &options.Frequency)
	registerNoHardware(cmd, &options.NoHardware)
	registerSymfs(cmd, &options.Symfs)
	registerGoLabels(cmd, &options.GoLabels)
	choice.register(cmd)
	build.register(cmd)
	return cmd
}

// statusOf gives a command's end as a shell would.
func statusOf(state *os.ProcessState) exitStatus {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitStatus(128 + int(status.Signal()))
	}
	return exitStatus(state.ExitCode())
}

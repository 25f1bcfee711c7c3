package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/branchd/branchd/internal/perfimport"
	"github.com/branchd/branchd/internal/record"
	"github.com/branchd/branchd/internal/report"
)

func newImportCommand() *cobra.Command {
	var (
		options perfimport.Options
		path    string
	)
	cmd := &cobra.Command{
		Use:   "import PERF.DATA",
		Short: "Turn a perf recording into a profile",
		Long: `Read what "perf record" wrote, write one pprof and print a summary. A recording
made with -b gives the bias and mispredictions of each jump. "-" reads standard
input. perf need not be installed.

Binaries are matched by build id: under --symfs, at their recorded paths, and
in perf's cache. Code whose binary is not found stays without names.`,
		Example: `  perf record -b -- ./server
  branchd import perf.data
  branchd import --symfs ./release -o server.pb.gz perf.data
  perf record -g -o - -- ./server | branchd import -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usagef("give one file of `perf record`, such as perf.data, not %d arguments", len(args))
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			if info, err := os.Stat(options.Symfs); options.Symfs != "" && (err != nil || !info.IsDir()) {
				return usagef("--symfs %s is not a folder: give the one that holds the recording's binaries", options.Symfs)
			}
			return importRecording(args[0], path, options)
		},
	}
	registerOutput(cmd, &path)
	cmd.Flags().StringVar(&options.Symfs, "symfs", "", "look for the recording's binaries under `DIR`")
	_ = cmd.MarkFlagDirname("symfs") // the flag is there
	return cmd
}

func importRecording(name, path string, options perfimport.Options) error {
	input := os.Stdin
	if name == "-" {
		name = "standard input"
	} else {
		var err error
		if input, err = os.Open(name); errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("cannot import %s: permission denied: perf lets only the user who recorded read it, so use sudo or chown", name)
		} else if err != nil {
			return fmt.Errorf("cannot import %s: %w: give the file that `perf record` wrote", name, errors.Unwrap(err))
		}
		defer input.Close()
	}
	if term.IsTerminal(int(input.Fd())) {
		return usagef("%s is a terminal: name a file, or pipe `perf record -o -` in", name)
	}
	if sameFile(path, input) {
		return usagef("-o %s would overwrite the recording: choose another name", path)
	}
	out, err := createOutput(path)
	if err != nil {
		return err
	}
	defer out.discard()
	if info, err := input.Stat(); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		outliveOneInterrupt()
	}
	// Most of the heap lives to the end, so collecting it often gains little.
	debug.SetGCPercent(200)
	options.Hooks = record.Hooks(record.Engines())
	profile, err := perfimport.Import(input, options)
	if err != nil {
		return fmt.Errorf("cannot import %s: %s", name, report.Escape(err.Error()))
	}
	return out.save(profile, os.Stdout, true)
}

// outliveOneInterrupt lets Ctrl-C end the perf at the other end of a pipe, and not the import.
func outliveOneInterrupt() {
	if signal.Ignored(os.Interrupt) {
		return
	}
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	go func() {
		<-interrupts
		signal.Stop(interrupts)
	}()
}

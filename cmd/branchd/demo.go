package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/branchd/branchd/cmd/branchd/internal/demo"
	"github.com/branchd/branchd/engine/golang"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
)

func newDemoCommand() *cobra.Command {
	options := record.AttachOptions{Duration: 5 * time.Second, Settings: record.Settings{Frequency: defaultFrequency}}
	var path string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Build, start and profile an example service",
		Long: `Build an example service with counters, start it, attach to it, print the summary
and clean up. It needs the go command, and works without root.`,
		Example: `  branchd demo
  branchd demo -d 2s -o shop.pb.gz`,
		Args: noSuchCommand,
		RunE: func(*cobra.Command, []string) error {
			out, err := createOutput(path)
			if err != nil {
				return err
			}
			defer out.discard()
			ctx, stop := untilInterrupted()
			defer stop()

			if golang.CountsHere {
				fmt.Fprintln(os.Stderr, "$ branchd go build -o shop .   # the first build compiles the runtime too")
			} else {
				fmt.Fprintln(os.Stderr, "$ go build -o shop .   # Go has counters only on amd64, so this shows CPU time alone")
			}
			service, err := demo.Start(ctx)
			if errors.Is(err, context.Canceled) {
				return errors.New("interrupted before the example was built")
			} else if err != nil {
				return err
			}
			defer service.Stop()
			target, err := process.Open(service.PID())
			if err != nil {
				return err
			}
			defer target.Close()
			fmt.Fprintf(os.Stderr, "$ ./shop &\n$ branchd attach %d -d %v\n\n", service.PID(), options.Duration)
			return recordWindow(ctx, []*process.Process{target}, options, out)
		},
	}
	cmd.Flags().VarP((*windowLength)(&options.Duration), "duration", "d", "how long to watch")
	registerOutput(cmd, &path)
	return cmd
}

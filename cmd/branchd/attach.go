package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
)

func newAttachCommand() *cobra.Command {
	options := record.AttachOptions{Duration: 30 * time.Second}
	var (
		path       string
		noChildren bool
	)
	cmd := &cobra.Command{
		Use:   "attach PID",
		Short: "Profile a live process for a while",
		Long: `Sample a live process, switch its counters on, wait, switch them back, write one
pprof and print a summary. A process without counters gives a CPU profile.

Ctrl-C, SIGTERM or the target's exit ends the window early, and still writes.`,
		Example: `  sudo branchd attach 4242 -d 10s
  sudo branchd attach $(pgrep -n server) -o server.pb.gz
  sudo branchd attach 4242 --burst=2%      # counters, for at most 2% of its CPU
  sudo branchd attach 4242 --probe         # bias in a native program without counters
  branchd attach 4242 --no-counters -F 499`,
		Args:              onePID,
		ValidArgsFunction: completePID,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := checkFrequency(options.Frequency); err != nil {
				return err
			}
			if options.NoCounters && options.Burst > 0 {
				return usagef("--burst switches counters, and --no-counters forbids that: give one of them")
			}
			options.Children = !noChildren
			target, err := openPID(args[0])
			if err != nil {
				return err
			}
			defer target.Close()
			out, err := createOutput(path)
			if err != nil {
				return err
			}
			defer out.discard()
			ctx, stop := untilInterrupted()
			defer stop()
			return recordWindow(ctx, target, options, out)
		},
	}
	cmd.Flags().VarP((*windowLength)(&options.Duration), "duration", "d", "how long to watch")
	cmd.Flags().BoolVar(&options.NoCounters, "no-counters", false, "only sample, and never pause the target")
	cmd.Flags().BoolVar(&noChildren, "no-children", false, "leave out the descendants of the processes that are named")
	registerGoLabels(cmd, &options.GoLabels)
	registerShare(cmd, &options.Burst, "burst", "count hot functions only in bursts, within this `SHARE` of the target's CPU")
	registerShare(cmd, &options.Probe, "probe", "find the bias of hot jumps with uprobes, within this `SHARE` of the target's CPU")
	registerOutput(cmd, &path)
	registerFrequency(cmd, &options.Frequency)
	registerNoHardware(cmd, &options.NoHardware)
	return cmd
}

// untilInterrupted goes on catching signals for a while after the first, so that an
// impatient second Ctrl-C cannot leave the counters on.
func untilInterrupted() (ctx context.Context, stop func()) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop = signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() { time.AfterFunc(15*time.Second, stop) })
	return ctx, stop
}

// recordWindow takes one window, saves it and prints its summary.
func recordWindow(ctx context.Context, target *process.Process, options record.AttachOptions, out *output) error {
	// branchd shares the machine with its target. On a large program this trades a
	// tenth of a second after the window for a third less memory.
	debug.SetGCPercent(30)
	bar := newProgressBar(os.Stderr, options.Duration)
	if bar != nil {
		options.Progress = bar.draw
	}
	result, err := record.Attach(ctx, target, options)
	bar.erase()
	if err != nil {
		return err
	}
	return out.save(result.Profile, os.Stdout, !result.Unprepared)
}

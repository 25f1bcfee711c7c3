package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
)

func newAttachCommand() *cobra.Command {
	options := record.AttachOptions{Duration: 30 * time.Second}
	var (
		path       string
		noChildren bool
		cgroups    []string
		choice     choiceFlags
	)
	cmd := &cobra.Command{
		Use:   "attach PID... | --cgroup GLOB",
		Short: "Profile live processes for a while",
		Long: `Sample live processes and their descendants, switch their counters on, wait, switch
them back, write one pprof and print a summary. A process without counters gives a
CPU profile, and with --exact the counts of all its jumps: C, C++, Rust and Go need
no rebuild.

Counters are switched only in the processes that are named, or in the one prepared
process behind a wrapper such as npm. --exact also counts descendants that run the
same program.

Ctrl-C, SIGTERM or the exit of them all ends the window early, and still writes.`,
		Example: `  sudo branchd attach 4242 -d 10s
  sudo branchd attach --exact $(pidof redis-server)
  sudo branchd attach $(pgrep -n server) -o server.pb.gz
  sudo branchd attach --cgroup shop.service
  sudo branchd attach 4242 --burst=2%      # counters, for at most 2% of its CPU
  sudo branchd attach 4242 --probe         # bias in a native program without counters
  branchd attach 4242 --no-counters -F 499`,
		Args: func(_ *cobra.Command, args []string) error {
			switch err := checkPIDs(args); {
			case err != nil:
				return err
			case (len(args) == 0) == (len(cgroups) == 0):
				return usagef("give one pid or more, or else --cgroup")
			case options.Probe > 0 && len(args) != 1:
				return usagef("--probe is for one process: give its pid alone")
			}
			return nil
		},
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return completePID(cmd, nil, typed)
		},
		RunE: func(_ *cobra.Command, args []string) error {
			if err := checkFrequency(options.Frequency); err != nil {
				return err
			}
			if options.NoCounters && options.Burst > 0 {
				return usagef("--burst switches counters, and --no-counters forbids that: give one of them")
			}
			if err := checkExact(&options, choice); err != nil {
				return err
			}
			options.Children = !noChildren
			targets, release, err := openTargets(args, cgroups, &options)
			if err != nil {
				return err
			}
			defer release()
			out, err := createOutput(path)
			if err != nil {
				return err
			}
			defer out.discard()
			ctx, stop := untilInterrupted()
			defer stop()
			return recordWindow(ctx, targets, options, out)
		},
	}
	cmd.Flags().VarP((*windowLength)(&options.Duration), "duration", "d", "how long to watch")
	cmd.Flags().BoolVar(&options.NoCounters, "no-counters", false, "only sample, and never pause the target")
	cmd.Flags().BoolVar(&options.Exact, "exact", false, "count every jump of a native program that has no counters, by patching it for the window")
	cmd.Flags().StringArrayVar(&choice.include, "include", nil, "with --exact, count only this `PATTERN`: a library, a Go package or a function (repeatable)")
	cmd.Flags().StringArrayVar(&choice.exclude, "exclude", nil, "with --exact, leave out this `PATTERN` (repeatable)")
	cmd.Flags().BoolVar(&noChildren, "no-children", false, "leave out the descendants of the processes that are named")
	cmd.Flags().StringArrayVar(&cgroups, "cgroup", nil, "profile all processes in and below a cgroup: a name, a path or a `GLOB` (repeatable)")
	registerGoLabels(cmd, &options.GoLabels)
	registerShare(cmd, &options.Burst, "burst", "count hot functions only in bursts, within this `SHARE` of the target's CPU")
	registerShare(cmd, &options.Probe, "probe", "find the bias of hot jumps with uprobes, within this `SHARE` of the target's CPU")
	registerOutput(cmd, &path)
	registerFrequency(cmd, &options.Frequency)
	registerNoHardware(cmd, &options.NoHardware)
	registerSymfs(cmd, &options.Symfs)
	return cmd
}

func checkExact(options *record.AttachOptions, choice choiceFlags) (err error) {
	switch {
	case options.Exact && options.NoCounters:
		return usagef("--exact switches counters, and --no-counters forbids that: give one of them")
	case options.Exact && options.Probe > 0:
		return usagef("--exact counts the jumps that --probe would estimate: give one of them")
	case !options.Exact && len(choice.include)+len(choice.exclude) > 0:
		return usagef("--include and --exclude choose what --exact counts: add that flag; a prepared program's code was chosen when it was built or started")
	}
	options.Chosen, err = choice.set()
	return err
}

// openTargets opens the processes that have the pids, or else those in the cgroups.
func openTargets(pids, cgroups []string, options *record.AttachOptions) (targets []*process.Process, release func(), err error) {
	if len(cgroups) == 0 {
		return openPIDs(pids)
	}
	members, err := discover.MembersOf(cgroups, options.Children)
	if err != nil {
		return nil, nil, usageError{err}
	}
	if options.Selection, targets = members, members.Newcomers(); len(targets) == 0 {
		return nil, nil, fmt.Errorf("no process is in %v: /proc/PID/cgroup has the path of a process's cgroup", members)
	}
	return targets, members.Close, nil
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
func recordWindow(ctx context.Context, targets []*process.Process, options record.AttachOptions, out *output) error {
	// branchd shares the machine with its target. On a large program this trades a
	// tenth of a second after the window for a third less memory.
	debug.SetGCPercent(30)
	bar := newProgressBar(os.Stderr, options.Duration)
	if bar != nil {
		options.Progress = bar.draw
	}
	result, err := record.Attach(ctx, targets, options)
	bar.erase()
	if err != nil {
		return err
	}
	return out.save(result.Profile, os.Stdout, !result.Unprepared)
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
	"github.com/branchd/branchd/internal/record/guard"
)

func newCountersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "counters",
		Short: "Show a process's counters, pin them on, or unpin them",
		Long: `Counters are on while an attachment holds a lease on them, or "counters on" has
pinned them. Those that a killed branchd leaves on go off by themselves, unless its
guard process was killed with it. Then "counters off" switches them off.`,
		Example: `  sudo branchd counters status 4242
  sudo branchd counters off 4242`,
		Args: noSuchCommand,
		RunE: func(*cobra.Command, []string) error { return usagef("give status, on or off, and a pid") },
	}
	cmd.AddCommand(
		newCountersVerb("status", "Show whether the counters are on, and who holds them", nil),
		newCountersVerb("on", "Switch the counters on, and pin them", (*engine.Counters).Pin),
		newCountersVerb("off", "Unpin the counters, and switch them off unless they are leased", (*engine.Counters).Unpin),
	)
	return cmd
}

func newCountersVerb(verb, summary string, act func(*engine.Counters) error) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " PID",
		Short:             summary,
		Example:           "  sudo branchd counters " + verb + " 4242",
		Args:              onePID,
		ValidArgsFunction: completePID,
		RunE: func(_ *cobra.Command, args []string) error {
			target, err := openPID(args[0])
			if err != nil {
				return err
			}
			defer target.Close()
			_, stop := untilInterrupted() // finish the switch rather than leave it half done
			defer stop()
			counters, err := record.OpenCounters(target)
			if errors.Is(err, engine.ErrNotPrepared) {
				return fmt.Errorf("process %d has no counters: %s", target.PID(), record.Engines().HowToPrepare())
			}
			defer counters.Close()
			err = cmp.Or(counters.Each(func(c *engine.Counters) error {
				if err := switchCounters(target, c, act); err != nil {
					return err
				}
				return printStatus(target.PID(), c)
			}), err)
			if err != nil {
				return fmt.Errorf("the counters of process %d: %w", target.PID(), err)
			}
			return nil
		},
	}
}

func switchCounters(target *process.Process, counters *engine.Counters, act func(*engine.Counters) error) error {
	if act == nil {
		return nil
	}
	if err := guard.Watch(target, counters); err != nil {
		fmt.Fprintf(os.Stderr, "branchd: warning: %v\n", err)
	}
	return act(counters)
}

func printStatus(pid int, counters *engine.Counters) error {
	status, err := counters.Status()
	if err != nil {
		return err
	}
	fmt.Printf("process %d: counters are %s (%s)\n", pid, record.DescribeState(status), status.Description)
	if pause := counters.LastPause(); pause > 0 {
		fmt.Printf("switching paused it for %v\n", pause.Round(time.Microsecond))
	}
	if record.Abandoned(status) {
		fmt.Printf("switch them off with `branchd counters off %d`\n", pid)
	}
	return nil
}

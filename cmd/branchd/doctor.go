package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/branchd/branchd/cmd/branchd/internal/doctor"
	"github.com/branchd/branchd/internal/report"
)

func newDoctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor [PID]",
		Short: "Show what this machine and a process allow",
		Long: `Show what branchd can do on this machine as this user, and with a pid what it can
get from that process, with the remedy for each thing that is missing. The
process is neither paused nor changed.`,
		Example: `  branchd doctor
  sudo branchd doctor 4242`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return onePID(cmd, args)
		},
		ValidArgsFunction: completePID,
		RunE: func(_ *cobra.Command, args []string) error {
			printChecks("This machine", doctor.Machine())
			if len(args) == 0 {
				return nil
			}
			target, err := openPID(args[0])
			if err != nil {
				return err
			}
			defer target.Close()
			printChecks("\nProcess "+args[0], doctor.Process(target))
			return nil
		},
	}
}

func printChecks(title string, checks []doctor.Check) {
	fmt.Println(title)
	for _, check := range checks {
		verdict := "no"
		if check.OK {
			verdict = "yes"
		}
		fmt.Printf("  %-3s  %-11s  %s\n", verdict, check.Name, report.Escape(check.Detail))
		if !check.OK && check.Remedy != "" {
			fmt.Printf("  %-3s  %-11s  remedy: %s\n", "", "", report.Escape(check.Remedy))
		}
	}
}

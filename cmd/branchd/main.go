// Command branchd profiles a live process: where its time goes, which way each
// branch goes, and what never ran.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/branchd/branchd/internal/record"
	"github.com/branchd/branchd/internal/record/guard"
)

func main() {
	os.Exit(guard.Main(record.Engines(), func() int { return execute(os.Args[1:]) }))
}

// execute runs a command line and returns the exit status.
func execute(args []string) int {
	root := newRootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteC()
	var (
		status exitStatus
		usage  usageError
	)
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case errors.As(err, &usage):
		fmt.Fprintf(os.Stderr, "branchd: %v\nRun '%s --help' for usage.\n", err, command.CommandPath())
		return 2
	default:
		fmt.Fprintf(os.Stderr, "branchd: %v\n", err)
		return 1
	}
}

// exitStatus ends the program with that status and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a fault in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

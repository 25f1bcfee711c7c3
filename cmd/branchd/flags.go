package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/process"
)

// The flags and arguments that several commands share.

const (
	defaultOutput    = "branchd.pb.gz"
	defaultFrequency = 99
	maxFrequency     = 10_000
)

type choiceFlags struct {
	include, exclude []string
}

func (f *choiceFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.include, "include", nil, "give counters to this `PATTERN` instead of your own code: packages, or a path glob (repeatable)")
	cmd.Flags().StringArrayVar(&f.exclude, "exclude", nil, "leave this `PATTERN` without counters (repeatable)")
}

func (f *choiceFlags) set() (pattern.Set, error) {
	dir, err := os.Getwd()
	if err != nil {
		return pattern.Set{}, err
	}
	set, err := pattern.New(f.include, f.exclude, dir)
	if err != nil {
		return set, usageError{err}
	}
	return set, nil
}

func warnOfUnmatched(left pattern.Set, where string) {
	for _, complaint := range left.Complaints(where) {
		fmt.Fprintln(os.Stderr, "branchd: warning:", complaint)
	}
}

func registerOutput(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVarP(path, "output", "o", defaultOutput, "write the profile to `FILE`")
}

func registerFrequency(cmd *cobra.Command, frequency *int) {
	cmd.Flags().IntVarP(frequency, "frequency", "F", defaultFrequency, "take `N` samples for each second of CPU time")
}

func registerNoHardware(cmd *cobra.Command, off *bool) {
	cmd.Flags().BoolVar(off, "no-hardware-events", false, "leave the processor's counters alone: sample by cpu-clock, and take no branch records")
}

func registerGoLabels(cmd *cobra.Command, on *bool) {
	cmd.Flags().BoolVar(on, "go-labels", false, "keep Go's pprof labels on samples; they may hold user data")
}

func checkFrequency(frequency int) error {
	if frequency < 1 || frequency > maxFrequency {
		return usagef("-F is %d: give a frequency from 1 to %d", frequency, maxFrequency)
	}
	return nil
}

// windowLength is a duration flag that also takes plain seconds, as perf and pprof do.
type windowLength time.Duration

func (w *windowLength) String() string { return time.Duration(*w).String() }
func (w *windowLength) Type() string   { return "duration" }

func (w *windowLength) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	length, err := time.ParseDuration(text)
	if err != nil || length <= 0 {
		return usagef("give a length above zero, such as 30s or 2m")
	}
	*w = windowLength(length)
	return nil
}

// share is a flag for a part of some CPU time, written in percent.
type share float64

func (s *share) Type() string { return "percent" }

func (s *share) String() string {
	if *s == 0 {
		return ""
	}
	return strconv.FormatFloat(float64(*s)*100, 'g', 6, 64) + "%"
}

func (s *share) Set(text string) error {
	number, marked := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(number, 64)
	if err != nil || !marked || !(percent > 0 && percent <= 100) {
		return usagef("give a share above 0%% and up to 100%%, with its sign, such as 2%%")
	}
	*s = share(percent / 100)
	return nil
}

// registerShare adds a flag that means 1% when it is given without a value.
func registerShare(cmd *cobra.Command, value *float64, name, usage string) {
	cmd.Flags().Var((*share)(value), name, usage)
	cmd.Flags().Lookup(name).NoOptDefVal = "1%"
}

// onePID checks that the arguments are one pid.
func onePID(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usagef("give one pid, not %d arguments", len(args))
	}
	return checkPIDs(args)
}

func checkPIDs(args []string) error {
	for _, arg := range args {
		if strings.HasSuffix(arg, "%") {
			return usagef("%q is not a pid: join a share to its flag, as in --burst=%[1]s or --probe=%[1]s", arg)
		}
		if pid, err := strconv.ParseInt(arg, 10, 32); err != nil || pid < 1 {
			return usagef("%q is not a pid: find one with `pgrep NAME`", arg)
		}
	}
	return nil
}

// openPID opens the process of an argument that checkPIDs has passed.
func openPID(arg string) (*process.Process, error) {
	pid, _ := strconv.Atoi(arg)
	if pid == os.Getpid() {
		return nil, usagef("%d is this branchd's own pid", pid)
	}
	return process.Open(pid)
}

// openPIDs opens a process once, however often it is named.
func openPIDs(args []string) (all []*process.Process, release func(), err error) {
	closeAll := func() {
		for _, p := range all {
			p.Close()
		}
	}
	for _, arg := range args {
		p, err := openPID(arg)
		switch {
		case err != nil:
			closeAll()
			return nil, nil, err
		case slices.ContainsFunc(all, func(other *process.Process) bool { return other.PID() == p.PID() }):
			p.Close()
		default:
			all = append(all, p)
		}
	}
	return all, closeAll, nil
}

func completePID(_ *cobra.Command, args []string, typed string) (pids []string, _ cobra.ShellCompDirective) {
	entries, _ := os.ReadDir("/proc") // with none there is nothing to offer
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil || len(args) > 0 || !strings.HasPrefix(entry.Name(), typed) {
			continue
		}
		// Kernel threads have no executable.
		if program, err := os.Readlink("/proc/" + entry.Name() + "/exe"); err == nil {
			pids = append(pids, cobra.CompletionWithDesc(entry.Name(), strings.Trim(strconv.Quote(program), `"`)))
		}
	}
	return pids, cobra.ShellCompDirectiveNoFileComp
}

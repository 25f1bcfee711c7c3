package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/atomicfile"
	"github.com/branchd/branchd/internal/report"
	"github.com/branchd/branchd/merge"
	"github.com/branchd/branchd/pprofexport"
)

var reportFormats = []string{"text", "json", "lcov"}

type reportFlags struct {
	format, output, source string
}

func newReportCommand() *cobra.Command {
	var flags reportFlags
	command := &cobra.Command{
		Use:   "report [flags] FILE...",
		Short: "Report on saved profiles as text, JSON or lcov",
		Long: `Report on profiles that attach or run saved.

Several files add up. Counts add up only where a source file's name and content
both match; other versions of it are kept apart, and a note says so.`,
		Example: `  branchd report branchd.pb.gz
  branchd report --format json monday.pb.gz tuesday.pb.gz
  branchd report --format lcov -o lcov.info branchd.pb.gz
  genhtml --branch-coverage -o coverage lcov.info`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"gz", "pb", "pprof", "prof", "pgo"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := flags.check(paths); err != nil {
				return err
			}
			return flags.run(command, paths)
		},
	}
	command.Flags().StringVar(&flags.format, "format", "text", "`FORMAT` of the report: "+strings.Join(reportFormats, ", "))
	command.Flags().StringVarP(&flags.output, "output", "o", "", "write to `FILE` instead of standard output")
	command.Flags().StringVar(&flags.source, "source", "", "for lcov, also look for the source in `DIR`")
	// These fail only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(reportFormats, cobra.ShellCompDirectiveNoFileComp))
	_ = command.MarkFlagDirname("source")
	return command
}

func (f *reportFlags) check(paths []string) error {
	if !slices.Contains(reportFormats, f.format) {
		return usagef("unknown format %q: choose one of %s", f.format, strings.Join(reportFormats, ", "))
	}
	if len(paths) == 0 {
		return usagef("name a profile, as in: branchd report branchd.pb.gz")
	}
	if info, err := os.Stat(f.source); f.source != "" && (err != nil || !info.IsDir()) {
		return usagef("--source %q is not a folder", f.source)
	}
	output, _ := os.Stat(f.output)
	for _, path := range paths {
		if input, err := os.Stat(path); err == nil && input.Mode().IsRegular() && os.SameFile(input, output) {
			return usagef("the report would replace the profile %q: choose another path with -o", path)
		}
	}
	return nil
}

func (f *reportFlags) run(command *cobra.Command, paths []string) error {
	if f.output == "" || f.output == "-" {
		return f.write(command.OutOrStdout(), command.ErrOrStderr(), paths)
	}
	out, err := atomicfile.Create(f.output)
	if err != nil {
		return err
	}
	defer out.Discard()
	if err := f.write(out, command.ErrOrStderr(), paths); err != nil {
		return err
	}
	return out.Commit()
}

func (f *reportFlags) write(out, stderr io.Writer, paths []string) error {
	var sum merge.Sum
	var warnings []string
	for _, path := range paths {
		p, err := readProfile(path)
		// Text can show an altered file's samples, unless that would hide the others' counts.
		if err == nil && (f.format != "text" || len(paths) > 1) {
			err = report.NeedIntact(p)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", report.Escape(path), err)
		}
		sum.Add(p)
	}
	var err error
	switch p := sum.Profile(); f.format {
	case "json":
		err = report.JSON(out, p, report.Options{})
	case "lcov":
		warnings, err = report.Lcov(out, p, f.source)
	default:
		err = report.Text(out, p, textOptionsFor(out))
	}
	for _, warning := range warnings {
		fmt.Fprintln(stderr, "branchd:", warning)
	}
	return err
}

func readProfile(path string) (*branch.Profile, error) {
	file, err := os.Open(path)
	if os.IsNotExist(err) {
		return nil, fmt.Errorf("%w: record a profile with `branchd attach` or `branchd run`", os.ErrNotExist)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return pprofexport.Read(file)
}

func textOptionsFor(out io.Writer) (o report.TextOptions) {
	if file, ok := out.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			o.Width, o.Color = width, os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		}
	}
	return o
}

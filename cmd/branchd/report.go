package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/atomicfile"
	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/report"
	"github.com/branchd/branchd/internal/report/feedback"
	"github.com/branchd/branchd/internal/report/html"
)

var reportFormats = []string{"text", "json", "html", "lcov", "bolt", "autofdo"}

type reportFlags struct {
	format, output, source, binary, symfs string
	base                                  []string
	failUnder                             leastCoverage
	top                                   rowLimit
	filter                                report.Filter
}

func newReportCommand() *cobra.Command {
	var flags reportFlags
	command := &cobra.Command{
		Use:   "report [flags] FILE|FOLDER...",
		Short: "Report on saved profiles as text, JSON, HTML or lcov, or for an optimiser",
		Long: `Report on profiles that attach, run, import or serve saved.

Several files add up, and a folder stands for every *.pb.gz in it, at any depth.
Counts add up only where a source file's name and content both match; other
versions of it are kept apart, and a note says so.`,
		Example: `  branchd report branchd.pb.gz
  branchd report --top all --function parse branchd.pb.gz
  branchd report --format html -o report.html profiles/shop
  branchd report --base monday.pb.gz tuesday.pb.gz
  branchd report --format lcov -o lcov.info --fail-under 80 branchd.pb.gz
  branchd report --format bolt --binary ./server -o server.fdata profiles/server
  branchd report --format autofdo --binary ./server -o server.txt branchd.pb.gz`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"gz", "pb", "pprof", "prof", "pgo"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(command *cobra.Command, paths []string) error {
			if err := flags.check(paths, command.OutOrStdout()); err != nil {
				return err
			}
			return flags.run(command, paths)
		},
	}
	command.Flags().StringVar(&flags.format, "format", "text", "`FORMAT` of the report: "+strings.Join(reportFormats, ", "))
	command.Flags().StringVarP(&flags.output, "output", "o", "", "write to `FILE` instead of standard output")
	command.Flags().StringArrayVar(&flags.base, "base", nil, "show whose bias moved since this `FILE` or folder; may repeat")
	command.Flags().Var(&flags.failUnder, "fail-under", "exit with status 1 if branch coverage is under `PERCENT`")
	command.Flags().StringVar(&flags.source, "source", "", "also look for the source in `DIR`")
	command.Flags().Var(&flags.top, "top", "for text, list up to `N` rows in a table, or all (default 20)")
	command.Flags().StringArrayVar(&flags.filter.Functions, "function", nil, "for text, only functions with `TEXT` in their name; may repeat")
	command.Flags().StringArrayVar(&flags.filter.Files, "file", nil, "for text, only files with `TEXT` in their name or path; may repeat")
	command.Flags().StringVar(&flags.binary, "binary", "", "for bolt and autofdo, the binary's `PATH`, or its name or build id (default: the busiest)")
	registerSymfs(command, &flags.symfs)
	// These fail only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(reportFormats, cobra.ShellCompDirectiveNoFileComp))
	_ = command.MarkFlagDirname("source")
	return command
}

// leastCoverage is a flag for a percentage, with or without its sign.
type leastCoverage struct {
	percent float64
	set     bool
}

func (l *leastCoverage) Type() string { return "percent" }

func (l *leastCoverage) String() string {
	if !l.set {
		return ""
	}
	return strconv.FormatFloat(l.percent, 'g', -1, 64)
}

func (l *leastCoverage) Set(text string) error {
	percent, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	if err != nil || !(percent >= 0 && percent <= 100) {
		return usagef("give a percentage from 0 to 100, such as 80")
	}
	*l = leastCoverage{percent, true}
	return nil
}

// rowLimit is a flag for a number of rows, or "all". It is zero until it is set.
type rowLimit int

func (r *rowLimit) Type() string   { return "rows" }
func (r *rowLimit) String() string { return strconv.Itoa(int(*r)) }

func (r *rowLimit) Set(text string) error {
	n, err := strconv.Atoi(text)
	if text == "all" {
		n, err = math.MaxInt32, nil
	}
	if err != nil || n < 1 {
		return usagef("give a number of rows, such as 100, or all")
	}
	*r = rowLimit(min(n, math.MaxInt32))
	return nil
}

func (f *reportFlags) forOptimiser() bool { return f.format == "bolt" || f.format == "autofdo" }

func (f *reportFlags) check(paths []string, stdout io.Writer) error {
	switch {
	case !slices.Contains(reportFormats, f.format):
		return usagef("unknown format %q: choose one of %s", f.format, strings.Join(reportFormats, ", "))
	case len(paths) == 0:
		return usagef("name a profile, as in: branchd report branchd.pb.gz")
	case len(f.base) > 0 && (f.format == "lcov" || f.forOptimiser()):
		return usagef("%s has no place for a comparison: use --base with text, json or html", f.format)
	case f.format != "text" && (f.top > 0 || f.filter.Active()):
		return usagef("--top, --function and --file shape the text report, and %s has everything: leave them or --format out", f.format)
	case f.binary != "" && !f.forOptimiser():
		return usagef("--binary chooses what --format bolt or --format autofdo writes: add one, or leave it out")
	case f.format == "html" && f.output == "" && textOptionsFor(stdout).Width > 0:
		return usagef("the page is for a browser, not a terminal: add -o report.html")
	}
	if info, err := os.Stat(f.source); f.source != "" && (err != nil || !info.IsDir()) {
		return usagef("--source %q is not a folder", f.source)
	}
	return nil
}

func (f *reportFlags) run(command *cobra.Command, paths []string) error {
	out, commit := command.OutOrStdout(), func() error { return nil }
	reader := profileReader{stderr: command.ErrOrStderr(), symfs: symfs.New(f.symfs), byAddress: f.forOptimiser()}
	if f.output != "" && f.output != "-" {
		reader.output, _ = os.Stat(f.output)
		file, err := atomicfile.Create(f.output)
		if err != nil {
			return err
		}
		defer file.Discard()
		out, commit = file, file.Commit
	}
	// Text can show an altered file's samples.
	p, err := reader.sum(paths, f.format == "text" && len(f.base) == 0)
	if err != nil {
		return err
	}
	if !f.forOptimiser() {
		restoreTexts(p, f.source)
	}
	options := report.Options{Source: f.source}
	if len(f.base) > 0 {
		if options.Base, err = reader.sum(f.base, false); err != nil {
			return fmt.Errorf("--base: %w", err)
		}
	}
	remarks, err := f.write(out, p, options, reader.symfs)
	for _, remark := range remarks {
		fmt.Fprintln(command.ErrOrStderr(), "branchd:", remark)
	}
	if err != nil {
		return err
	}
	// The report is kept even if the gate fails, since it says what is missing.
	if err := commit(); err != nil || !f.failUnder.set {
		return err
	}
	return report.NeedCoverage(p, f.failUnder.percent)
}

// write returns remarks that have no place in the format.
func (f *reportFlags) write(out io.Writer, p *branch.Profile, o report.Options, folder *symfs.Folder) (remarks []string, err error) {
	switch f.format {
	case "json":
		return nil, report.JSON(out, p, o)
	case "html":
		return nil, html.Write(out, p, o)
	case "bolt":
		return feedback.BOLT(out, p, feedback.Options{Binary: f.binary, Symfs: folder})
	case "autofdo":
		return feedback.AutoFDO(out, p, feedback.Options{Binary: f.binary, Symfs: folder})
	case "lcov":
		return report.Lcov(out, p, o.Source)
	default:
		text := textOptionsFor(out)
		text.Base, text.Rows, text.Filter = o.Base, int(f.top), f.filter
		return nil, report.Text(out, p, text)
	}
}

func textOptionsFor(out io.Writer) (o report.TextOptions) {
	if file, ok := out.(*os.File); ok {
		o.Width, o.Color = terminalOf(file)
	}
	return o
}

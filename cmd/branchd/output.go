package main

import (
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/atomicfile"
	"github.com/branchd/branchd/internal/report"
	"github.com/branchd/branchd/pprofexport"
)

// An output is where a recording will go. It is made first, so that a path that
// cannot be written is refused before the window starts.
type output struct {
	path string
	file *atomicfile.File
}

func createOutput(path string) (*output, error) {
	if path == "-" {
		path = "/dev/stdout"
	}
	file, err := atomicfile.Create(path)
	return &output{path, file}, err
}

func (o *output) discard() { o.file.Discard() }

// save writes the profile, and then its summary to screen.
func (o *output) save(profile *branch.Profile, screen *os.File, countersExplained bool) error {
	options := report.SummaryOptions{Path: o.path, CountersExplained: countersExplained}
	if sameFile(o.path, screen) {
		screen, options.Path = os.Stderr, ""
	}
	if err := pprofexport.Write(o.file, profile); err != nil {
		return fmt.Errorf("cannot write %s: %w", o.path, err)
	}
	if err := o.file.Commit(); err != nil {
		return err
	}
	restoreTexts(profile, "") // only now that it is stored
	options.Width, options.Color = terminalOf(screen)
	return report.Summary(screen, profile, options)
}

func sameFile(path string, file *os.File) bool {
	named, err := os.Stat(path)
	open, openErr := file.Stat()
	return err == nil && openErr == nil && os.SameFile(named, open)
}

// terminalOf returns a terminal's width and whether to use colour on it, or zeros for any other file.
func terminalOf(file *os.File) (width int, color bool) {
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0, false
	}
	return width, os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

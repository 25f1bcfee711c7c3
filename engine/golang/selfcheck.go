package golang

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/build"
	"github.com/branchd/branchd/engine/golang/internal/live"
	"github.com/branchd/branchd/engine/internal/handover"
)

//go:embed _selfcheck/main.go
var selfCheckSource []byte

const (
	selfCheckOutput = "400000\n"
	selfCheckCounts = "and 1200000 1200000; if 0 1; range 4 1; loop 2400000 4; if 400000 2000000; "
)

// selfCheck builds and runs a program with known counts.
func selfCheck(goPath string) (err error) {
	dir, err := os.MkdirTemp("", "branchd-check")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	flag, err := build.Options{Probe: true, Tree: true, Values: true}.Flag()
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "main.go"), selfCheckSource, 0o600); err != nil {
		return err
	}
	compile := exec.Command(goPath, "build", flag, "-o", "check", "main.go")
	compile.Dir = dir
	compile.Env = append(compile.Environ(), "GOFLAGS=-buildvcs=false", "GOWORK=off", "GOTOOLCHAIN=local")
	if output, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("building: %s", strings.TrimSpace(string(output)))
	}

	var counted strings.Builder
	collector, err := handover.NewCollector(live.Handover, func(counts branch.Counts) { describe(&counted, counts) })
	if err != nil {
		return err
	}
	program := exec.Command(filepath.Join(dir, "check"))
	program.Env = append(program.Environ(), collector.Environment())
	output, err := program.CombinedOutput()
	collector.Finish()
	if err != nil || string(output) != selfCheckOutput {
		return fmt.Errorf("the program printed %q", output)
	}
	if counted.String() != selfCheckCounts {
		return fmt.Errorf("it counted %q", counted.String())
	}
	return nil
}

func describe(text *strings.Builder, counts branch.Counts) {
	for _, file := range counts.Files {
		for _, function := range file.Functions {
			for _, d := range function.Decisions {
				fmt.Fprintf(text, "%s %d %d; ", d.Kind, d.Outcomes[0].Count, d.Outcomes[1].Count)
			}
		}
	}
}

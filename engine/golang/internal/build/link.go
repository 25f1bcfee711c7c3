package build

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/golang/internal/object"
	"github.com/branchd/branchd/engine/golang/internal/rewrite"
)

func link(t tool, options Options) error {
	if err := checkMode(t.value("buildmode")); err != nil {
		return err
	}
	config, err := readImportConfig(t)
	if err != nil {
		return err
	}
	last := len(t.args) - 1
	archives := []string{t.args[last]}
	for _, importPath := range slices.Sorted(maps.Keys(config.archives)) {
		if config.archives[importPath] != archives[0] {
			archives = append(archives, config.archives[importPath])
		}
	}
	packages := make([]image.Package, len(archives))
	for i, archive := range archives {
		if packages[i], err = object.Attached(archive); err != nil {
			return err
		}
	}
	for _, pkg := range packages {
		for i, exit := range pkg.Exits {
			pkg.Exits[i].File = withGoroot(exit.File)
		}
	}
	plan := image.NewPlan(packages)

	// The table's object stands in for the barrier's package, which has no code of its own.
	s := newScratch(t)
	source, tableObject := s.write("branchd_table.s", plan.Assembly()), s.path("table.o")
	importcfg := s.write("importcfg", config.extended(rewrite.BarrierPackage, tableObject))
	if s.err != nil {
		return s.err
	}
	if err := t.sibling("asm", "-p", "runtime", "-trimpath", s.dir+"=>", "-o", tableObject, source).runQuietly(); err != nil {
		return err
	}
	if err := (tool{t.path, t.args[:last]}).with("-importcfg="+importcfg, archives[0]).run(); err != nil {
		return err
	}
	if err := plan.Finish(t.value("o")); err != nil {
		os.Remove(t.value("o")) // the go command takes nothing from a failed link
		return fmt.Errorf("cannot prepare the linked program: %w: try without your -ldflags", err)
	}
	warnIfUntested(t)
	// A test may well link none of the chosen code.
	if plan.Counters() == 0 && len(options.Include) > 0 && !strings.Contains(os.Getenv("TOOLEXEC_IMPORTPATH"), ".test") {
		warnf("no code in this program matches --include %s, so it has no counters", strings.Join(options.Include, ", "))
	}
	return nil
}

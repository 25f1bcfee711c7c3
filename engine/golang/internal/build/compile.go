package build

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/hooks"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/golang/internal/object"
	"github.com/branchd/branchd/engine/golang/internal/rewrite"
	"github.com/branchd/branchd/engine/internal/table"
)

// A compilation is one run of the compiler.
type compilation struct {
	flags      tool // without the files
	importPath string
	files      []*sourceFile
	// added holds files that the package gains, by name.
	added map[string][]byte
}

func compile(t tool, options Options) error {
	switch {
	case t.has("coveragecfg"):
		return errors.New("go's own coverage cannot be combined with counters: drop -cover, and use `branchd run --all -- go test ./...` and `branchd report --format lcov`")
	case t.has("dynlink"):
		return refuseMode("plugin or shared")
	}
	c, err := newCompilation(t)
	if err != nil {
		return err
	}
	if t.has("std") {
		if err := c.hook(); err != nil {
			return err
		}
	}
	c.choose(options)
	if !slices.ContainsFunc(c.files, (*sourceFile).chosen) {
		return c.withoutCounters(nil)
	}
	cause := c.withCounters(options)
	if cause == nil {
		return nil
	}
	// If the user's code is wrong, this fails too, and with the compiler's usual words.
	unit := &table.Unit{}
	for _, file := range c.files {
		if file.chosen() {
			unit.Skipped = append(unit.Skipped, branch.SkippedFile{Name: file.name, Reason: cause.Error()})
		}
	}
	if err := c.withoutCounters(unit.Encode()); err != nil {
		return err
	}
	warnf("package %s is built without counters: %v", c.importPath, cause)
	return nil
}

func warnf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "branchd: warning: "+format+"\n", args...)
}

func newCompilation(t tool) (*compilation, error) {
	first := firstFile(t.args)
	// The user's -gcflags, which come later, may have a -trimpath of their own.
	trimpath := tool{args: t.args[:min(slices.Index(t.args, "-trimpath")+2, first)]}.value("trimpath")
	c := &compilation{flags: tool{t.path, t.args[:first]}}
	// A variant of a package is described as "path [variant]".
	c.importPath, _, _ = strings.Cut(os.Getenv("TOOLEXEC_IMPORTPATH"), " ")
	for _, arg := range t.args[first:] {
		file, err := newSourceFile(arg, trimpath)
		if err != nil {
			return nil, err
		}
		c.files = append(c.files, file)
	}
	return c, nil
}

// firstFile finds where the compiler's flags end. A file's name does not tell, since an overlay's may be any.
func firstFile(args []string) int {
	first := len(args)
	for first > 0 && !strings.HasPrefix(args[first-1], "-") {
		first--
	}
	if first > 0 && first < len(args) && slices.Contains([]string{"-importcfg", "-embedcfg", "-asmhdr"}, args[first-1]) {
		first++ // its value
	}
	return first
}

// hook changes a package of the standard library.
func (c *compilation) hook() error {
	byName := map[string]*sourceFile{}
	for _, file := range c.files {
		byName[filepath.Base(file.written)] = file
	}
	patched, err := hooks.Patch(c.importPath, func(name string) ([]byte, error) {
		if byName[name] == nil {
			return nil, fmt.Errorf("package %s has no %s: use a supported Go, or upgrade branchd", c.importPath, name)
		}
		return os.ReadFile(byName[name].path)
	})
	for name, text := range patched {
		byName[name].patched = text
	}
	c.added = hooks.Added(c.importPath)
	return err
}

// withoutCounters compiles the package as it is. Inlining may still bring sites into it.
func (c *compilation) withoutCounters(unit []byte) error {
	compiler, err := c.commandLine(make([][]byte, len(c.files)), c.added, nil)
	if err != nil {
		return err
	}
	if err := compiler.run(); err != nil {
		return err
	}
	if err := c.describe(image.Package{Unit: unit}); err != nil {
		return fmt.Errorf("%w: leave the package that it came from out with --exclude", err)
	}
	return nil
}

func (c *compilation) withCounters(options Options) error {
	config, err := readImportConfig(c.flags)
	if err != nil {
		return err
	}
	pkg := rewrite.Package{
		Symbol: c.flags.value("p"), Importer: newImporter(config),
		NoInlining: slices.ContainsFunc([]string{"l", "N"}, c.flags.has),
		Sanitized:  slices.ContainsFunc([]string{"race", "msan", "asan"}, c.flags.has),
		Tree:       options.Tree, Calm: config.calm(), Values: options.Values, ExactLines: options.Run,
	}
	if options.Weights != "" {
		if pkg.Weights, err = readWeights(options.Weights, c.files); err != nil {
			return err
		}
	}
	for _, file := range c.files {
		input, err := file.load(c.flags.value("trimpath"))
		if err != nil {
			return err
		}
		pkg.Files = append(pkg.Files, input)
	}
	result := rewrite.Instrument(pkg)
	description := image.Package{Symbol: result.Symbol, Counters: result.Unit.Counters, Unit: result.Unit.Encode()}
	description.ValuesSymbol, description.ValueSites = result.ValuesSymbol, result.Unit.ValueSites
	if describeExits(&description, result); options.Tree {
		description.Traits = image.Derives
	}
	if pkg.NoInlining || pkg.Sanitized {
		description.Traits |= image.SitesApart
	}
	var added map[string][]byte
	var coverage []byte
	if description.Counters > 0 {
		added, coverage = map[string][]byte{"branchd_counters.go": result.Support}, coverageConfig()
	}
	compiler, err := c.commandLine(result.Sources, added, coverage)
	if err != nil {
		return err
	}
	if language := c.flags.value("lang"); description.ValueSites > 0 && language != "" && version.Compare(language, "go1.18") < 0 {
		compiler.args = slices.Insert(compiler.args, len(c.flags.args), "-lang=go1.18") // it only adds to the language
	}
	output, err := compiler.command().CombinedOutput()
	if err != nil {
		first, _, _ := strings.Cut(string(output), "\n")
		return fmt.Errorf("the compiler refused the rewritten source: %s", first)
	}
	if err := c.describe(description); err != nil {
		return err
	}
	for _, skipped := range result.Unit.Skipped {
		warnf("%s is built without counters: %s", skipped.Name, skipped.Reason)
	}
	_, err = os.Stdout.Write(output) // what -m and -S print
	return err
}

// coverageConfig borrows the compiler's coverage mode, in which it charges the
// inliner nothing for a counter, hides counters from the race detector, and has
// the linker gather them. Mode "testmain" registers nothing with the runtime.
func coverageConfig() []byte {
	config, _ := json.Marshal(map[string]any{ // strings cannot fail
		"MetaVar": rewrite.MetaVar, "MetaLen": 1, "MetaHash": strings.Repeat("0", 32), "PkgIdVar": rewrite.PackageIDVar,
		"CounterPrefix": rewrite.CountersVar, "CounterMode": "testmain", "CounterGranularity": "perblock",
	})
	return config
}

// commandLine writes out the changed and added files, and returns the command that compiles them.
func (c *compilation) commandLine(rewritten [][]byte, added map[string][]byte, coverage []byte) (tool, error) {
	s := newScratch(c.flags)
	var flags, paths []string
	for i, file := range c.files {
		text := rewritten[i]
		if text == nil && file.patched != nil {
			text = append(rewrite.LineDirective(file.path), file.patched...)
		}
		if text == nil {
			paths = append(paths, file.arg)
		} else {
			dir, base := filepath.Split(file.path)
			paths = append(paths, s.write(filepath.Join(mirror, dir, fmt.Sprintf("%d_%s", i, base)), text))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(added)) {
		paths = append(paths, s.write(name, added[name]))
	}
	if coverage != nil {
		flags = append(flags, "-coveragecfg="+s.write("coveragecfg", coverage))
	}
	if len(added) > 0 {
		config, err := readImportConfig(c.flags)
		if err != nil {
			return tool{}, err
		}
		flags = append(flags, "-importcfg="+s.write("importcfg", config.extended(rewrite.BarrierPackage, c.compileBarrier(s))))
	}
	// The folder's name is random, and must not reach the output.
	flags = append(flags, "-trimpath="+c.unmirror(s.path(mirror))+s.dir+"=>;"+c.flags.value("trimpath"))
	return c.flags.with(flags...).with(paths...), s.err
}

// mirror is the folder under which each changed file keeps its whole path. From Go 1.27 on,
// a relative name in a line directive is taken from the folder in which the compiler finds it.
const mirror = "mirror"

// unmirror returns the rules of -trimpath that give a path under root the name of its original.
func (c *compilation) unmirror(root string) string {
	var rules []string
	for rule := range strings.SplitSeq(c.flags.value("trimpath"), ";") {
		if filepath.IsAbs(rule) {
			rules = append(rules, root+rule+";")
		}
	}
	for _, file := range c.files {
		top, _, _ := strings.Cut(file.path[1:], "/")
		rules = append(rules, fmt.Sprintf("%s/%s=>/%[2]s;", root, top))
	}
	return strings.Join(slices.Compact(rules), "")
}

// compileBarrier returns the archive of the barrier's package. The compiler imports
// that path but will not compile it, so it is compiled under another of the same length.
func (c *compilation) compileBarrier(s *scratch) string {
	standIn := strings.ToUpper(rewrite.BarrierPackage)
	archive, source := s.path("barrier.a"), s.write("barrier.go", []byte(rewrite.BarrierSource))
	if s.err == nil {
		s.err = c.flags.sibling("compile", "-p", standIn, "-trimpath", s.dir+"=>", "-pack", "-o", archive, source).runQuietly()
	}
	var data []byte
	if s.err == nil {
		data, s.err = os.ReadFile(archive)
	}
	return s.write("barrier.a", bytes.ReplaceAll(data, []byte(standIn), []byte(rewrite.BarrierPackage)))
}

// describe checks the compiler's output, and adds to it what the link step needs.
func (c *compilation) describe(pkg image.Package) (err error) {
	archive := c.flags.value("o")
	if pkg.Sites, err = object.CountSites(archive, rewrite.CountersVar); err != nil {
		return err
	}
	if pkg.Sites == 0 && pkg.Unit == nil {
		return nil
	}
	if pkg.Sites > 0 && slices.ContainsFunc(c.files, mayRunAtRest) {
		pkg.Traits |= image.RunsAtRest
	}
	return object.Attach(archive, pkg)
}

// Package js is the engine for JavaScript and TypeScript on Node and Bun. A preloaded
// script has each file rewritten as it loads, and switches its counters on request.
package js

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/internal/handover"
	"github.com/branchd/branchd/engine/internal/identity"
	"github.com/branchd/branchd/engine/js/internal/bypass"
	"github.com/branchd/branchd/engine/js/internal/instrument"
	"github.com/branchd/branchd/engine/js/internal/live"
	"github.com/branchd/branchd/engine/js/internal/loader"
	"github.com/branchd/branchd/engine/js/internal/server"
	"github.com/branchd/branchd/engine/js/internal/store"
	"github.com/branchd/branchd/engine/js/internal/wrapper"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/process"
)

// Engine returns the engine for JavaScript.
func Engine() engine.Engine { return jsEngine{} }

// RewriterCommand is the subcommand of branchd that Node and Bun start for a file that is not in the cache.
const RewriterCommand = "js-rewriter"

// Environment returns a command's env changed so that Node and Bun load with counters, off. They
// will run this same executable as `js-rewriter ...`, which must then call Rewriter.
func Environment(chosen pattern.Set, command, env []string) ([]string, error) {
	return environment(server.Options{Chosen: chosen}, command, env)
}

// environment fills in the rest of the options.
func environment(options server.Options, command, env []string) ([]string, error) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return nil, fmt.Errorf("counters exist only for linux/amd64 and linux/arm64, not linux/%s", runtime.GOARCH)
	}
	route, public := wrapper.Follow(command), store.Public()
	if changer := route.NewRoot; changer != "" || route.NewUser != "" && public == "" {
		changer = cmp.Or(changer, route.NewUser)
		return nil, branch.WithRemedy(fmt.Errorf("behind %s, Node and Bun might not be able to read branchd's preload, and would not start", changer), "put branchd after "+changer)
	}
	private, privateErr := store.Private()
	executable, executableErr := os.Executable()
	self, selfErr := identity.OfSelf()
	if err := errors.Join(privateErr, executableErr, selfErr); err != nil {
		return nil, err
	}
	options.Self, options.Root, options.Cache = self, projectRoot(), filepath.Join(private, "rewritten")
	settings := loader.Settings{Branchd: executable, Options: options.Encode(), Key: identity.Of(options.Encode()), Cache: options.Cache, Foreign: "/node_modules/"}
	if chosen := options.Chosen; chosen.Spells("node_modules", options.Root) || len(chosen.Include) > 0 && strings.Contains(options.Root, settings.Foreign) {
		settings.Foreign = "(?!)" // matches nothing: only the rewriter knows the patterns
	}
	preload, err := loader.Install(private, public, settings)
	if err != nil {
		return nil, err
	}
	env = append(loader.Environment(env, preload), stackSettings()...)
	if os.Geteuid() == 0 && route.Opaque {
		return env, nil // Bun aborts if it cannot write its jitdump, and no other user may write root's
	}
	return append(env, frameSettings(private, route.Buns)...), nil
}

// projectRoot is the nearest folder with a package.json, or else the current one.
func projectRoot() string {
	here, _ := os.Getwd() // if it is gone, names stay absolute
	if real, err := filepath.EvalSymlinks(here); err == nil {
		here = real
	}
	for dir := here; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "package.json")); err == nil {
			return dir
		}
	}
	return here
}

// Rewriter serves a program over standard input, given the arguments after `js-rewriter`.
func Rewriter(args []string) error {
	if len(args) != 1 {
		args = []string{""}
	}
	return server.Serve(args[0], os.Stdin)
}

type jsEngine struct{}

var _ interface {
	engine.Watcher
	engine.TextReader
	engine.Preparer
	engine.HelperNamer
	engine.CodeNamer
} = jsEngine{}

func (jsEngine) Name() string { return "JavaScript" }

func (jsEngine) Open(p *process.Process, _ engine.Options) (engine.Driver, error) {
	return live.Open(p)
}

func (jsEngine) HowToPrepare() string {
	if runtime.GOARCH != "amd64" {
		return "start Node with `branchd exec`"
	}
	return "start Node or Bun with `branchd exec`"
}

func (jsEngine) HelperCommand() string { return RewriterCommand }

func (jsEngine) Texts(name string, source []byte) []branch.Function {
	return instrument.Texts(name, source)
}

func (jsEngine) Watch(cmd *exec.Cmd, o engine.Options, collect func(branch.Counts)) (engine.Run, error) {
	r := &run{chosen: o.Chosen, collect: collect, loaded: map[string]bool{}, skipped: map[string]bool{}}
	env, err := environment(server.Options{Chosen: o.Chosen, ExactLines: true}, append([]string{cmd.Path}, cmd.Args[1:]...), cmd.Environ())
	if err != nil {
		// The command may have nothing to do with JavaScript.
		collect(branch.Counts{Notes: branch.Notes{branch.NoCounts.Notef("JavaScript gets no counters: %v", err)}})
		env = cmd.Environ()
	}
	if r.Collector, err = handover.NewCollector(r.kind(), r.add); err != nil {
		return nil, err
	}
	r.Mark()
	cmd.Env = append(env, r.Environment())
	return r, nil
}

type run struct {
	*handover.Collector
	chosen  pattern.Set
	collect func(branch.Counts)

	mutex sync.Mutex
	heard bool
	// loaded holds the path of each file that was counted or skipped.
	loaded map[string]bool
	// skipped holds the name of each file whose lack of counters the profile explains.
	skipped  map[string]bool
	evidence bypass.Evidence
	// temporary holds back the counts that are no part of the project's coverage.
	temporary branch.Counts
}

func (r *run) add(counts branch.Counts) {
	r.mutex.Lock()
	r.heard = true
	for _, file := range counts.Files {
		r.loaded[file.Path] = true
	}
	for _, file := range counts.Skipped {
		r.loaded[file.Name], r.skipped[file.Name] = true, true
	}
	root := projectRoot()
	counts.Files = moveIf(counts.Files, &r.temporary.Files, func(f branch.File) bool { return instrument.IsTemporary(root, r.chosen, f.Name) })
	counts.Skipped = moveIf(counts.Skipped, &r.temporary.Skipped, func(f branch.SkippedFile) bool { return instrument.IsTemporary(root, r.chosen, f.Name) })
	r.mutex.Unlock()
	r.collect(counts)
}

// moveIf appends to moved the items that match, and returns the rest.
func moveIf[T any](items []T, moved *[]T, matches func(T) bool) (rest []T) {
	for _, item := range items {
		if matches(item) {
			*moved = append(*moved, item)
		} else {
			rest = append(rest, item)
		}
	}
	return rest
}

func (r *run) Finish(all bool) {
	if r.Collector.Finish(); !all {
		r.collect(r.temporary)
	}
	if r.heard && len(r.loaded) == 0 && r.chosen.Empty() {
		r.collect(branch.Counts{Notes: branch.Notes{branch.NothingMatched.Notef("JavaScript ran, but none of your own: dependencies, tests and tools' settings get counters only from an --include that names them")}})
	}
	// If no runtime ran, the project's scripts are not what was being tested.
	if root := projectRoot(); all && r.heard {
		r.collect(instrument.Zeros(root, r.chosen, func(path string) bool {
			name, _ := filepath.Rel(root, path)
			return r.loaded[path] || r.loaded[name]
		}))
	}
}

var _ interface {
	engine.GapFinder
	engine.PatternMatcher
	engine.CodeLogKeeper
} = (*run)(nil)

func (r *run) TakeCodeLog(id process.FileID) *os.File { return r.TakeLog(id) }

func (r *run) Gaps(counts branch.Counts) []branch.File {
	return instrument.AllGaps(projectRoot(), counts)
}

func (r *run) NotCounted(patterns pattern.Set, counts branch.Counts) pattern.Set {
	return instrument.NotCounted(projectRoot(), patterns, counts)
}

// NotFound looks only for what was excluded: a script that is included and never loads had no effect.
func (r *run) NotFound(patterns pattern.Set, _ branch.Counts) (pattern.Set, string) {
	left, root := Unmatched(pattern.Set{Exclude: patterns.Exclude}, r.chosen)
	return pattern.Set{Include: patterns.Include, Exclude: left.Exclude}, root
}

// Unmatched returns those of the patterns that match no source file in the project, and the
// project's folder. chosen says whether to look among its dependencies.
func Unmatched(patterns, chosen pattern.Set) (left pattern.Set, root string) {
	root = projectRoot()
	return instrument.Unmatched(root, patterns, chosen), root
}

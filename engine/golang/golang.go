// Package golang is the engine for Go. It compiles counters in through the go
// command's -toolexec, and switches them by patching the live process's code.
package golang

import (
	"errors"
	"fmt"
	"os/exec"
	"path"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/golang/internal/build"
	"github.com/branchd/branchd/engine/golang/internal/excerpts"
	"github.com/branchd/branchd/engine/golang/internal/live"
	"github.com/branchd/branchd/engine/internal/handover"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/process"
)

// Options say how counters are built in. The zero value puts one on every outcome.
type Options struct {
	// Tree puts sites only where counts cannot be derived from others.
	Tree bool
	// Weights, if not nil, is an earlier profile from which Tree learns what is hot.
	Weights *branch.Profile
	// Values adds value sites: dynamic types, and loops' trips.
	Values bool
}

func (o Options) forBuild(chosen pattern.Set) (options build.Options, err error) {
	options = build.Options{Set: chosen, Tree: o.Tree, Values: o.Values}
	if o.Tree && o.Weights != nil {
		if options.Weights, err = build.SaveWeights(o.Weights.Files); err != nil {
			err = fmt.Errorf("the profile given for weights cannot be used: %w", err)
		}
	}
	return options, err
}

// Engine returns an engine whose watched commands build with these options.
func (o Options) Engine() engine.Engine { return goEngine{o} }

// Command returns the command line that does `go ARGS...` with counters compiled in
// and off. ARGS begins with the verb. The go command will run this same executable
// as `toolexec ...`, which must then call Toolexec.
func (o Options) Command(chosen pattern.Set, args []string) ([]string, error) {
	options, err := o.forBuild(chosen)
	if err != nil {
		return nil, err
	}
	return build.GoCommand(options, args)
}

// Unmatched returns the patterns that match none of the Go code that cmd could build.
// known is false if that code cannot be listed, as outside a module.
func Unmatched(chosen pattern.Set, cmd *exec.Cmd) (left pattern.Set, known bool) {
	return build.Unmatched(chosen, cmd)
}

// Toolexec runs one of the go command's tools, given the arguments after `toolexec`.
// If the tool fails it has said why, and the error is an *exec.ExitError.
func Toolexec(args []string) error { return build.Toolexec(args, selfCheck) }

type goEngine struct{ options Options }

var _ interface {
	engine.Watcher
	engine.JumpJoiner
	engine.TextReader
	engine.Preparer
	engine.ToolChecker
	engine.ToolNamer
	engine.FrameHider
} = goEngine{}

func (goEngine) Name() string { return "Go" }

func (goEngine) Open(p *process.Process, _ engine.Options) (engine.Driver, error) {
	return live.Open(p)
}

func (goEngine) HowToPrepare() string {
	if !CountsHere {
		return ""
	}
	return "build a Go program with `branchd go build`"
}

func (goEngine) CheckTools() (string, error) {
	if !CountsHere {
		return "its programs are sampled, but have no counters on " + runtime.GOARCH, errors.New("for counts, build and run them on linux/amd64")
	}
	args, err := Options{}.Command(pattern.Set{}, []string{"build"})
	if err != nil {
		return "`branchd go` and `demo` cannot build; `attach` needs no Go", err
	}
	return args[0] + " can build with counters", nil
}

// Texts puts all decisions and value sites in one nameless function.
func (goEngine) Texts(name string, source []byte) []branch.Function {
	if !isGo(name) {
		return nil
	}
	return []branch.Function{excerpts.Of(source)}
}

func isGo(name string) bool { return path.Ext(name) == ".go" }

func (e goEngine) Watch(cmd *exec.Cmd, o engine.Options, collect func(branch.Counts)) (engine.Run, error) {
	if !CountsHere {
		cmd.Env = append(cmd.Environ(), build.PlainGoFlags())
		return &plainRun{}, nil
	}
	options, err := e.options.forBuild(o.Chosen)
	if err != nil {
		return nil, err
	}
	flags, err := build.GoFlags(options)
	if err != nil {
		return nil, err
	}
	r := &run{cmd: cmd, chosen: o.Chosen, collect: collect}
	kind := live.Handover
	kind.Identify = identify
	r.Collector, err = handover.NewCollector(kind, func(counts branch.Counts) {
		r.heard.Store(true)
		collect(counts)
	})
	if err != nil {
		return nil, err
	}
	r.Mark()
	cmd.Env = append(cmd.Environ(), flags, r.Environment())
	return r, nil
}

type run struct {
	*handover.Collector
	cmd     *exec.Cmd
	chosen  pattern.Set
	collect func(branch.Counts)
	heard   atomic.Bool // some prepared program ran
}

func (r *run) Finish(all bool) {
	r.Collector.Finish()
	if !all {
		return
	}
	zeros, err := build.Zeros(r.chosen, r.cmd, r.heard.Load())
	if err != nil {
		zeros.Notes = append(zeros.Notes, branch.FilesMissing.Notef("--all lists no Go code that was never built: %v", err))
	}
	r.collect(zeros)
}

var _ engine.PatternMatcher = (*run)(nil)

func (r *run) NotCounted(patterns pattern.Set, counts branch.Counts) pattern.Set {
	for _, f := range counts.Files {
		if isGo(f.Name) {
			patterns = patterns.Without(pattern.Subject{Path: f.Path, Name: f.Name, Package: path.Dir(f.Name), Own: true, Standard: true})
		}
	}
	return patterns
}

func (r *run) NotFound(patterns pattern.Set, counts branch.Counts) (pattern.Set, string) {
	left, listed := build.Unmatched(patterns, r.cmd)
	if !listed && slices.ContainsFunc(counts.Files, func(f branch.File) bool { return isGo(f.Name) }) {
		left.Exclude = nil // what was excluded has left no trace
	}
	return left, ""
}

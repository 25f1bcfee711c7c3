package build

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/object"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/internal/pattern"
)

// GoCommand returns the command line for `go ARGS...` with counters. It refuses
// at once what the tools' wrappers would refuse only later, and less clearly.
func GoCommand(options Options, args []string) ([]string, error) {
	goPath, err := exec.LookPath("go")
	if err != nil {
		return nil, fmt.Errorf("building with counters needs the go command, %s or later, on PATH: install it from https://go.dev/dl", oldestGo)
	}
	// -C must stay the first flag.
	head := 1 + len(chdirFlag(args[1:]))
	settings, err := goEnv(goPath, args[1:head], "GOVERSION", "GOOS", "GOARCH", "GOFLAGS")
	if err != nil {
		return nil, err
	}
	flags, packages := splitArguments(args)
	given := tool{args: append(splitGoFlags(settings[3]), flags...)}
	_, versionErr := checkVersion(settings[0])
	if err := errors.Join(versionErr, checkPlatform(settings[1], settings[2]), checkMode(given.value("buildmode"))); err != nil {
		return nil, err
	}
	if other := given.value("toolexec"); other != "" && !strings.Contains(settings[3], " "+Verb+" ") {
		return nil, fmt.Errorf("branchd builds through -toolexec, so it cannot be combined with -toolexec=%s: drop that flag", other)
	}
	for _, arg := range packages {
		if importPath, _, versioned := strings.Cut(arg, "@"); versioned {
			options.Remote = append(options.Remote, importPath)
		}
	}
	flag, err := options.Flag()
	return slices.Concat([]string{goPath}, args[:head], []string{flag}, args[head:]), err
}

func chdirFlag(args []string) []string {
	switch {
	case len(args) > 1 && (args[0] == "-C" || args[0] == "--C"):
		return args[:2]
	case len(args) > 0 && (strings.HasPrefix(args[0], "-C=") || strings.HasPrefix(args[0], "--C=")):
		return args[:1]
	}
	return nil
}

// splitArguments returns the go command's own flags, as -name or -name=value, and
// its packages. It leaves out what goes to the program that is run.
func splitArguments(args []string) (flags, packages []string) {
	takesValue := strings.Fields("C o p asmflags buildmode compiler covermode coverpkg exec gccgoflags gcflags installsuffix ldflags mod modfile overlay pgo pkgdir tags toolexec")
	for i := 1; i < len(args) && args[i] != "-args" && args[i] != "--"; i++ {
		switch name, isFlag := strings.CutPrefix(args[i], "-"); {
		case isFlag && slices.Contains(takesValue, strings.TrimPrefix(name, "-")) && i+1 < len(args):
			flags = append(flags, args[i]+"="+args[i+1])
			i++
		case isFlag:
			flags = append(flags, args[i])
		case args[0] == "run" || args[0] == "tool":
			return flags, args[i : i+1]
		default:
			packages = append(packages, args[i])
		}
	}
	return flags, packages
}

func goEnv(goPath string, flags []string, names ...string) ([]string, error) {
	output, err := goOutput(exec.Command(goPath, slices.Concat([]string{"env"}, flags, names)...))
	values := strings.Split(output, "\n")
	if err == nil && len(values) < len(names) {
		err = fmt.Errorf("%s does not answer as the go command does", goPath)
	}
	return values, err
}

func goOutput(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("`go %s` failed (%s): %s", cmd.Args[1], err.Error(), strings.Join(strings.Fields(stderr.String()), " "))
	}
	return string(output), nil
}

// GoFlags returns the GOFLAGS, as NAME=value, under which any go command builds
// with counters and runs its tests anew: a cached result would count nothing.
func GoFlags(options Options) (string, error) {
	options.Run = true
	flag, err := options.Flag()
	return fmt.Sprintf("%s '%s'", PlainGoFlags(), flag), err
}

// PlainGoFlags is GoFlags for builds without counters.
func PlainGoFlags() string {
	own := os.Getenv("GOFLAGS")
	if own == "" {
		own = savedGoFlags()
	}
	return "GOFLAGS=-count=1 " + own
}

// savedGoFlags returns those of `go env -w`, which the variable would hide.
func savedGoFlags() string {
	file := os.Getenv("GOENV")
	if dir, err := os.UserConfigDir(); file == "" && err == nil {
		file = filepath.Join(dir, "go", "env")
	}
	text, _ := os.ReadFile(file) // most users have none
	for line := range strings.Lines(string(text)) {
		if flags, ok := strings.CutPrefix(line, "GOFLAGS="); ok {
			return strings.TrimSpace(flags)
		}
	}
	return ""
}

// ownPackages returns the go command's pattern for the user's own code. Without modules,
// "work" would be every package on the machine.
func ownPackages(goPath string, like *exec.Cmd) string {
	ask := exec.Command(goPath, "env", "GOMOD")
	ask.Env, ask.Dir = like.Env, like.Dir
	if goMod, err := goOutput(ask); err == nil && goMod == "\n" {
		return "./..."
	}
	return "work"
}

// listLike begins a `go list` that has the flags which choose files, if cmd is the go command.
func listLike(cmd *exec.Cmd) (goPath string, args []string, isGo bool) {
	if filepath.Base(cmd.Path) != "go" || len(cmd.Args) < 2 {
		return "go", []string{"list"}, false
	}
	words := cmd.Args[1:]
	before := chdirFlag(words)
	flags, _ := splitArguments(words[len(before):])
	args = append([]string{"list"}, before...)
	for _, flag := range flags {
		switch name, _, _ := strings.Cut(strings.TrimLeft(flag, "-"), "="); name {
		case "C", "tags", "mod", "modfile", "overlay", "race", "msan", "asan", "pgo", "trimpath":
			args = append(args, flag)
		}
	}
	return cmd.Path, args, true
}

// Zeros compiles all the chosen code, and returns its decisions with counts of zero.
// It follows cmd's environment and, if that is the go command, the flags that choose files.
// heard says whether any prepared program ran under it.
func Zeros(chosen pattern.Set, cmd *exec.Cmd, heard bool) (branch.Counts, error) {
	goPath, args, isGo := listLike(cmd)
	if !isGo && len(MainModules()) == 0 {
		return branch.Counts{}, nil // not a Go project
	} else if !isGo && !heard {
		// The code may well have run, in a plain build.
		return branch.Counts{}, branch.WithRemedy(errors.New("no Go program with counters ran"), "build it with `branchd go build`, and see that the command keeps GOFLAGS")
	}
	args = append(args, "-e", "-export", "-deps", "-f", "{{if .Error}}!{{.ImportPath}}{{else}}{{.Export}}{{end}}", ownPackages(goPath, cmd))
	for _, p := range chosen.Include {
		if pattern.IsPackagePattern(p) && p != "work" {
			args = append(args, p)
		}
	}
	list := exec.Command(goPath, args...)
	list.Env, list.Dir = cmd.Env, cmd.Dir
	output, err := goOutput(list)
	if err != nil {
		return branch.Counts{}, err
	}
	resolver := table.Resolver{Evidence: branch.Exact}
	for line := range strings.Lines(output) {
		archive := strings.TrimSpace(line)
		if broken, ok := strings.CutPrefix(archive, "!"); ok {
			resolver.Counts.Skipped = append(resolver.Counts.Skipped, branch.SkippedFile{Name: broken, Reason: "the package does not build"})
			continue
		}
		pkg, err := object.Attached(archive)
		if err == nil && pkg.Unit != nil {
			err = resolver.Add(pkg.Unit, nil)
		}
		if err != nil {
			return branch.Counts{}, err
		}
	}
	return resolver.Counts, nil
}

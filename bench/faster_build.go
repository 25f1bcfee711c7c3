package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The faster sections need clang-19, llvm-19, bolt-19, libbolt-19-dev, libclang-rt-19-dev, linux-perf, dpkg-dev, tcl-dev and python3-pytest.
const llvm = "/usr/lib/llvm-19/bin/"

// These are the flags of docs/faster.md.
var (
	boltFlags     = strings.Fields("-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-all-cold")
	profiledFlags = strings.Fields("-gline-tables-only -fdebug-info-for-profiling -funique-internal-linkage-names")
	sampleFlags   = strings.Fields("-fprofile-sample-accurate -fsample-profile-use-profi")
)

var (
	boltVariants  = []string{"bolt-branchd", "bolt-instrumentation", "bolt-perf"}
	clangVariants = []string{"clang-branchd", "clang-instrumentation"}
)

// An optimisable is a real program, with one input to train on and one to time.
type optimisable struct {
	name           string
	arguments      []string
	trained, timed func() string
}

func fasterCache() string { return filepath.Join(must(os.UserCacheDir()), "branchd-bench", "faster") }

func optimisables() []optimisable {
	text := func(name string) func() string {
		return func() string { return string(must(os.ReadFile("faster/" + name))) }
	}
	files := func(patterns ...string) func() string {
		return func() (list string) {
			for _, pattern := range patterns {
				list += strings.Join(must(filepath.Glob(filepath.Join(fasterCache(), "source", pattern))), "\n") + "\n"
			}
			return list
		}
	}
	return []optimisable{
		{"sqlite", nil, text("train.sql"), text("time.sql")},
		{"python", []string{must(filepath.Abs("faster/work.py"))}, files("python3.11/Lib/email/*.py", "python3.11/Lib/logging/*.py"), files("python3.11/Lib/asyncio/st*.py")},
		{
			"cppcheck", []string{"--quiet", "--enable=style", "--max-configs=1", "--file-list=-"},
			files("sqlite3/ext/misc/*.c", "sqlite3/ext/fts5/*.c", "sqlite3/ext/rtree/*.c"), files("sqlite3/src/attach.c", "sqlite3/src/trigger.c"),
		},
	}
}

func (p optimisable) path(name string) string { return filepath.Join(fasterCache(), p.name, name) }

func (p optimisable) command(variant string, input func() string, wrapper ...string) *exec.Cmd {
	words := slices.Concat(wrapper, []string{p.path(variant)}, p.arguments)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdin, cmd.Env = strings.NewReader(input()), append(cmd.Environ(), "PYTHONHASHSEED=0", "LLVM_PROFILE_FILE="+p.path("clang.profraw"))
	return cmd
}

// make keeps a file that is there, since all of them take most of an hour.
func (p optimisable) make(name string, how func(path string)) string {
	if _, err := os.Stat(p.path(name)); err != nil {
		fmt.Println("making", p.path(name))
		how(p.path(name))
	}
	return p.path(name)
}

func (p optimisable) compile(variant string, flags ...string) string {
	return p.make(variant, func(string) {
		output(exec.Command("faster/build", slices.Concat([]string{fasterCache(), p.name, variant}, flags)...))
	})
}

// bolt fails if a profile of branchd's does not fit.
func (p optimisable) bolt(variant, fdata string) {
	p.make(variant, func(path string) {
		log := output(exec.Command(llvm+"llvm-bolt", slices.Concat([]string{p.path("plain"), "-data", fdata, "-o", path}, boltFlags)...))
		must(0, os.WriteFile(path+".log", []byte(log), 0o644))
		if misfit := regexp.MustCompile(`.*(stale|mismatch).*`).FindString(log); misfit != "" && variant == "bolt-branchd" {
			must(0, os.Remove(path))
			panic(misfit)
		}
	})
}

// fasterBuild makes each program in every way, from the same training. It keeps them in the user's cache.
func (b *bench) fasterBuild() {
	for _, p := range optimisables() {
		plain := p.compile("plain", profiledFlags...)
		profile := p.make("branchd.pb.gz", func(path string) { b.trainLive(p, path) })
		export := func(format string) string {
			return p.make("branchd."+format, func(path string) {
				fmt.Println(output(exec.Command(b.branchd, "report", "--format", format, "--binary", plain, "-o", path, profile)))
			})
		}
		p.bolt("bolt-branchd", export("bolt"))
		p.bolt("bolt-instrumentation", p.make("instrumentation.bolt", func(path string) {
			output(exec.Command(llvm+"llvm-bolt", plain, "-instrument", "-instrumentation-file", path, "-o", p.path("bolt-instrumented")))
			output(p.command("bolt-instrumented", p.trained))
		}))
		p.bolt("bolt-perf", p.make("perf.bolt", func(path string) {
			output(p.command("plain", p.trained, "perf", "record", "-e", "cpu-clock:u", "-o", p.path("perf.data"), "--"))
			output(exec.Command(llvm+"perf2bolt", plain, "-nl", "-p", p.path("perf.data"), "-o", path))
		}))

		samples := p.make("branchd.prof", func(path string) {
			output(exec.Command(llvm+"llvm-profgen", "--binary", plain, "--unsymbolized-profile", export("autofdo"), "--output", path))
		})
		p.compile("clang-branchd", slices.Concat(profiledFlags, sampleFlags, []string{"-fprofile-sample-use=" + samples})...)
		p.compile("clang-instrumentation", "-fprofile-use="+p.make("clang.profdata", func(path string) {
			p.compile("clang-instrumented", "-fprofile-generate")
			output(p.command("clang-instrumented", p.trained))
			output(exec.Command(llvm+"llvm-profdata", "merge", "-o", path, p.path("clang.profraw")))
		}))
	}
}

// trainLive attaches to a process that has started, and then gives it its work.
func (b *bench) trainLive(p optimisable, profile string) {
	target := p.command("plain", p.trained)
	target.Stdin = nil
	input := must(target.StdinPipe())
	pid := strconv.Itoa(b.start(target).Process.Pid)
	time.Sleep(time.Second)
	attach := b.start(exec.Command(b.branchd, "attach", "--exact", pid, "-F", "999", "-d", "1h", "-o", profile))
	for tries := 0; !b.isLeased(pid); tries++ {
		if time.Sleep(200 * time.Millisecond); tries == 600 {
			panic("attach did not begin")
		}
	}
	must(io.WriteString(input, p.trained()))
	must(0, input.Close())
	must(0, attach.Wait())
}

// fasterTests runs each program's own tests on the two builds that branchd's profile made.
func (b *bench) fasterTests() {
	for _, p := range optimisables() {
		for _, variant := range []string{"bolt-branchd", "clang-branchd"} {
			lines := strings.Split(output(exec.Command("faster/test", fasterCache(), p.name, variant)), "\n")
			fmt.Printf("%s, %s: %s\n", p.name, variant, lines[len(lines)-1])
		}
	}
}

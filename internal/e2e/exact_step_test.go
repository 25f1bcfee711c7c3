//go:build amd64

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/testenv"
)

var exactScale = flag.Int("exact-scale", 1, "how many times the usual work the single-stepped programs do; above 1, all cases run")

const exactPrograms = "testdata/programs/exact"

// A steppedProgram pauses as testdata/programs/exact/pause.h says.
type steppedProgram struct {
	path    string
	watched []*watchedBinary
	// share is the least part of the jumps that run which must be counted.
	share float64
	// flags are for branchd.
	flags []string
	// env is set if the program must find its stack laid out the same way each time.
	env  []string
	want stepResult
}

// compileStepped runs a compiler, whose output is the program.
func compileStepped(t *testing.T, compiler string, args ...string) *steppedProgram {
	t.Helper()
	path := filepath.Join(openDir(t), "program")
	succeed(t, command(exactPrograms, testenv.NeedProgram(t, compiler), append(args, "-o", path)...))
	return &steppedProgram{path: path, watched: []*watchedBinary{watchBinary(t, path)}, share: 0.9}
}

// fixLayout is for a program with a C library in it, which walks the environment and minds the edges of pages.
func (p *steppedProgram) fixLayout(t *testing.T) {
	end := run(t, command("", branchd, "run", "--exact", "-o", filepath.Join(openDir(t), "out.pb.gz"), "--", "env", "-0"))
	p.env = strings.Split(end.stdout[:strings.LastIndexByte(end.stdout, 0)], "\x00")
}

// command must be started by the goroutine that asked for it.
func (p *steppedProgram) command(t *testing.T, before ...string) *exec.Cmd {
	words := append(before, p.path, fmt.Sprint(*exactScale))
	cmd := command("", words[0], words[1:]...)
	if p.env != nil {
		const noRandomAddresses = 0x40000
		runtime.LockOSThread() // for good, so the thread ends with the test
		if _, _, errno := syscall.RawSyscall(syscall.SYS_PERSONALITY, noRandomAddresses, 0, 0); errno != 0 {
			testenv.Missing(t, "needs to turn random addresses off: "+errno.Error())
		}
	}
	if before == nil {
		cmd.Env = p.env
	}
	return cmd
}

func (p *steppedProgram) step(t *testing.T) {
	p.want = stepProgram(t, p.command(t), p.watched)
	t.Logf("%d steps", p.want.steps)
}

func (p *steppedProgram) wantRunAlike(t *testing.T) {
	profile := filepath.Join(openDir(t), "out.pb.gz")
	cmd := p.command(t, slices.Concat([]string{branchd, "run", "--exact", "-o", profile}, p.flags, []string{"--"})...)
	cmd.Stdin = strings.NewReader("\n\n")
	if end := run(t, cmd); end.status != 0 || !strings.HasPrefix(end.stdout, p.want.stdout) {
		t.Fatalf("got %+v, and when stepped %q", end, p.want.stdout)
	}
	if a := wantStepped(t, profile, p.watched, p.want.whole, p.share); a.bound != 0 {
		t.Errorf("a whole run has a bound of %d", a.bound)
	}
}

// wantAttachAlike attaches while the program waits, and leaves when it waits again.
func (p *steppedProgram) wantAttachAlike(t *testing.T) {
	s := startService(t, p.command(t))
	awaitRead := func() {
		eventually(t, "a read of stdin", func() bool { return strings.HasPrefix(readFile(t, "/proc/"+s.pid+"/syscall"), "0 0x0 ") })
	}
	awaitRead()
	profile := filepath.Join(openDir(t), "out.pb.gz")
	attach := command("", branchd, slices.Concat([]string{"attach", "--exact", "-d", "5m", "-o", profile}, p.flags, []string{s.pid})...)
	wait := begin(t, attach)
	eventually(t, "the counters", func() bool {
		time.Sleep(50 * time.Millisecond) // asking takes CPU from the planner
		return strings.Contains(run(t, command("", branchd, "counters", "status", s.pid)).stdout, "are on")
	})
	s.do("")
	awaitRead()
	check(t, attach.Process.Signal(syscall.SIGINT))
	if end := wait(); end.status != 0 {
		t.Fatalf("attach: %+v", end)
	}
	fmt.Fprintln(s.input)
	s.expect(strings.Fields(p.want.stdout)[2])
	wantStepped(t, profile, p.watched, p.want.window, p.share)
}

// wantAlike compares under the usual verbs, or under both in the long form.
func (p *steppedProgram) wantAlike(t *testing.T, usual ...string) {
	p.step(t)
	if *exactScale > 1 || slices.Contains(usual, "run") {
		t.Run("run", p.wantRunAlike)
	}
	if *exactScale > 1 || slices.Contains(usual, "attach") {
		t.Run("attach", p.wantAttachAlike)
	}
}

// systemLibrary finds one that is installed for other programs' sake.
func systemLibrary(t *testing.T, name string) string {
	path := strings.TrimSpace(succeed(t, command("", testenv.NeedProgram(t, "gcc"), "-print-file-name="+name)))
	if _, err := os.Stat(path); err != nil {
		testenv.Missing(t, "needs "+name)
	}
	return path
}

func TestExactLibrariesAgreeWithStepping(t *testing.T) {
	for _, c := range []struct{ driver, library, usual string }{
		{"z", "libz.so.1", "run"},
		{"zstd", "libzstd.so.1", ""},
		{"expat", "libexpat.so.1", "attach"},
		{"pcre2", "libpcre2-8.so.0", ""},
		{"sqlite3", "libsqlite3.so.0", "attach"},
		{"lzma", "liblzma.so.5", ""},
		{"bz2", "libbz2.so.1.0", ""},
	} {
		if c.usual == "" && *exactScale == 1 {
			continue
		}
		t.Run(c.driver, func(t *testing.T) {
			library := systemLibrary(t, c.library)
			p := compileStepped(t, "gcc", "-O1", "-D"+c.driver, "libraries.c", library)
			p.watched, p.share = append(p.watched, watchBinary(t, library)), 0.97
			p.wantAlike(t, c.usual)
		})
	}
}

// The C library has run before any constructor, so only a window of it can be compared.
func TestExactLibcAgreesWithStepping(t *testing.T) {
	p := compileStepped(t, "gcc", "-O1", "-Dexpat", "-Wl,-z,now", "libraries.c", systemLibrary(t, "libexpat.so.1"))
	p.watched, p.flags, p.share = []*watchedBinary{watchBinary(t, systemLibrary(t, "libc.so.6"))}, []string{"--include", "libc.so.6"}, 0.5
	p.fixLayout(t)
	p.step(t)
	p.wantAttachAlike(t)
}

func TestExactLanguagesAgreeWithStepping(t *testing.T) {
	t.Run("C++", func(t *testing.T) { compileStepped(t, "g++", "-O2", "shapes.cc").wantAlike(t, "attach") })
	t.Run("Rust", func(t *testing.T) {
		compileStepped(t, "rustc", "-O", "--edition=2021", "-Cstrip=debuginfo", "words.rs").wantAlike(t, "run")
	})
}

func TestExactGoAgreesWithStepping(t *testing.T) {
	builds := map[string][]string{"stripped": {"-ldflags=-s -w"}}
	if *exactScale > 1 {
		builds["plain"], builds["PIE"] = nil, []string{"-buildmode=pie"}
	}
	for name, flags := range builds {
		t.Run(name, func(t *testing.T) {
			p := compileStepped(t, "go", slices.Concat([]string{"build", "-C", "golang", "-buildvcs=false"}, flags)...)
			p.watched, p.share = []*watchedBinary{watchBinary(t, p.path, "main", "sort", "strconv", "strings", "unicode/utf8")}, 0.95
			p.wantAlike(t, "run", "attach")
		})
	}
}

func TestExactRunCountsConstructorsAndForks(t *testing.T) {
	for _, compiler := range []string{"gcc", "musl-gcc"} {
		t.Run(compiler, func(t *testing.T) {
			p := compileStepped(t, compiler, "-O2", "family.c")
			p.step(t)
			p.wantRunAlike(t)
		})
	}
}

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

var exactScale = flag.Int("exact-scale", 1, "how many times the usual work the single-stepped programs do")

const exactPrograms = "testdata/programs/exact"

// A steppedProgram pauses as testdata/programs/exact/pause.h says.
type steppedProgram struct {
	path    string
	watched []*watchedBinary
	// share is the least part of the jumps that run which must be counted.
	share float64
	// flags are for branchd.
	flags []string
	want  stepResult
}

// compileStepped runs a compiler, whose output is the program.
func compileStepped(t *testing.T, compiler string, args ...string) *steppedProgram {
	t.Helper()
	path := filepath.Join(openDir(t), "program")
	succeed(t, command(exactPrograms, testenv.NeedProgram(t, compiler), append(args, "-o", path)...))
	return &steppedProgram{path: path, watched: []*watchedBinary{watchBinary(t, path)}, share: 0.8}
}

func (p *steppedProgram) command(before ...string) *exec.Cmd {
	words := append(before, p.path, fmt.Sprint(*exactScale))
	return command("", words[0], words[1:]...)
}

func (p *steppedProgram) step(t *testing.T) {
	p.want = stepProgram(t, p.command(), p.watched)
	t.Logf("%d steps", p.want.steps)
}

func (p *steppedProgram) wantRunAlike(t *testing.T) {
	profile := filepath.Join(openDir(t), "out.pb.gz")
	cmd := p.command(slices.Concat([]string{branchd, "run", "--exact", "-o", profile}, p.flags, []string{"--"})...)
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
	s := startService(t, p.command())
	awaitRead := func() {
		eventually(t, "a read of stdin", func() bool { return strings.HasPrefix(readFile(t, "/proc/"+s.pid+"/syscall"), "0 0x0 ") })
	}
	awaitRead()
	profile := filepath.Join(openDir(t), "out.pb.gz")
	attach := command("", branchd, slices.Concat([]string{"attach", "--exact", "-d", "5m", "-o", profile}, p.flags, []string{s.pid})...)
	wait := begin(t, attach)
	eventually(t, "the counters", func() bool {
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

func (p *steppedProgram) wantAlike(t *testing.T) {
	p.step(t)
	t.Run("run", p.wantRunAlike)
	t.Run("attach", p.wantAttachAlike)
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
	for _, c := range []struct{ driver, library string }{
		{"z", "libz.so.1"}, {"lzma", "liblzma.so.5"}, {"zstd", "libzstd.so.1"}, {"bz2", "libbz2.so.1.0"},
		{"expat", "libexpat.so.1"}, {"pcre2", "libpcre2-8.so.0"}, {"sqlite3", "libsqlite3.so.0"},
	} {
		t.Run(c.driver, func(t *testing.T) {
			library := systemLibrary(t, c.library)
			p := compileStepped(t, "gcc", "-O1", "-D"+c.driver, "libraries.c", library)
			p.watched, p.share = append(p.watched, watchBinary(t, library)), 0.97
			p.wantAlike(t)
		})
	}
}

// The C library has run before any constructor, so only a window of it can be compared.
func TestExactLibcAgreesWithStepping(t *testing.T) {
	p := compileStepped(t, "gcc", "-O1", "-Dexpat", "-Wl,-z,now", "libraries.c", systemLibrary(t, "libexpat.so.1"))
	p.watched, p.flags = append(p.watched, watchBinary(t, systemLibrary(t, "libc.so.6"))), []string{"--include", "libc.so.6"}
	p.step(t)
	p.wantAttachAlike(t)
}

func TestExactLanguagesAgreeWithStepping(t *testing.T) {
	for name, words := range map[string][]string{
		"C++":  {"g++", "-O2", "shapes.cc"},
		"Rust": {"rustc", "-O", "--edition=2021", "-Cstrip=debuginfo", "words.rs"},
	} {
		t.Run(name, func(t *testing.T) { compileStepped(t, words[0], words[1:]...).wantAlike(t) })
	}
}

func TestExactGoAgreesWithStepping(t *testing.T) {
	for name, flags := range map[string][]string{"plain": nil, "stripped PIE": {"-buildmode=pie", "-ldflags=-s -w"}} {
		t.Run(name, func(t *testing.T) {
			p := compileStepped(t, "go", slices.Concat([]string{"build", "-C", "golang", "-buildvcs=false"}, flags)...)
			p.watched, p.share = []*watchedBinary{watchBinary(t, p.path, "main", "sort", "strconv", "strings", "unicode/utf8")}, 0.97
			p.wantAlike(t)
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

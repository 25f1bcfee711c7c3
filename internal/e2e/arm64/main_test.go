package arm64

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
	"github.com/branchd/branchd/pprofexport"
)

var (
	programs = os.Getenv("BRANCHD_TEST_PROGRAMS")
	fixtures = os.Getenv("BRANCHD_TEST_FIXTURES")
	// branchd is the one that the .deb holds.
	branchd = filepath.Join(programs, "package/usr/bin/branchd")
)

func TestMain(m *testing.M) {
	if runtime.GOARCH != "arm64" || programs == "" {
		fmt.Println("skipped: needs arm64, which `vm/run -arch arm64` provides")
		return
	}
	m.Run()
}

// A user is root, who samples by eBPF, or one who has only the perf ring.
type user struct {
	name, event string
	id          uint32
}

var root, nobody = user{"root", "(eBPF)", 0}, user{"nobody", "(perf ring)", 65534}

// A session is a folder in which one user runs commands.
type session struct {
	*testing.T
	user
	dir string
}

func begin(t *testing.T, u user) session {
	dir, err := os.MkdirTemp("", "arm64")
	if err == nil {
		err = os.Chown(dir, int(u.id), int(u.id))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return session{t, u, dir}
}

func asEachUser(t *testing.T, test func(session)) {
	for _, u := range []user{root, nobody} {
		t.Run(u.name, func(t *testing.T) { test(begin(t, u)) })
	}
}

func (s session) command(words ...string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "HOME="+s.dir, "GOROOT="+s.dir, "PATH="+programs+":/usr/bin:/bin")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: s.id, Gid: s.id}}
	return cmd
}

// run returns all that a command prints.
func (s session) run(words ...string) string {
	s.Helper()
	output, err := s.command(words...).CombinedOutput()
	if err != nil {
		s.Fatalf("%q: %v\n%s", words, err, output)
	}
	return string(output)
}

// A target is a program that has printed its first line.
type target struct {
	*exec.Cmd
	pid    string
	input  io.WriteCloser
	output *bufio.Reader
}

func (s session) start(words ...string) *target {
	s.Helper()
	x := &target{Cmd: s.command(words...)}
	x.input, _ = x.StdinPipe() // only a command that has started refuses
	output, _ := x.StdoutPipe()
	x.Stderr = os.Stderr
	testenv.Start(s, x.Cmd)
	x.pid, x.output = fmt.Sprint(x.Process.Pid), bufio.NewReader(output)
	s.line(x)
	return x
}

func (s session) line(x *target) string {
	s.Helper()
	line, err := x.output.ReadString('\n')
	if err != nil {
		s.Fatalf("%q has ended: %v", x.Args, err)
	}
	return line
}

func (s session) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("gave up waiting for ", what)
		}
	}
}

func (s session) profile(path string) *branch.Profile {
	s.Helper()
	data, err := os.ReadFile(filepath.Join(s.dir, path))
	if err != nil {
		s.Fatal(err)
	}
	p, err := pprofexport.Read(bytes.NewReader(data))
	if err != nil {
		s.Fatal(err)
	}
	if !strings.HasSuffix(p.Samples.Event, s.event) {
		s.Errorf("the event is %q, want %s; notes %q", p.Samples.Event, s.event, p.Notes)
	}
	return p
}

func names(stack branch.Stack) (names []string) {
	for _, location := range stack.Locations {
		for _, frame := range location.Frames {
			names = append(names, frame.Function)
		}
	}
	return names
}

// wantCallers checks that a share of the samples under a function, or of all for "", match a pattern of names, leaf first.
func (s session) wantCallers(p *branch.Profile, function, pattern string, percent uint64) {
	s.Helper()
	var all, matched uint64
	var others []string
	for _, stack := range p.Samples.Stacks {
		if stack.Count == 0 || function != "" && !slices.Contains(names(stack), function) {
			continue
		}
		all += stack.Count
		if text := strings.Join(names(stack), " "); regexp.MustCompile(pattern).MatchString(text) {
			matched += stack.Count
		} else if len(others) < 6 {
			others = append(others, fmt.Sprintf("%#x %.400s", stack.Locations[0].Address, text))
		}
	}
	report := s.Logf
	if all < 10 || 100*matched < percent*all {
		report = s.Errorf
	}
	report("%d of %d samples in %q match %q\n%s", matched, all, function, pattern, strings.Join(others, "\n"))
}

// wantWhole checks that a share of all stacks are neither broken nor truncated.
func (s session) wantWhole(p *branch.Profile, percent uint64) {
	s.Helper()
	s.wantCallers(p, "", `(^|[^]]|[^k]])$`, percent) // both markers end in "stack]"
}

func (s session) wantText(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("no %q in:\n%s", part, text)
		}
	}
}

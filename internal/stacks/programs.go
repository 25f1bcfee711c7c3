package stacks

import (
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// noteProgram keeps the file that a launched process has exec'd, for noteThread.
func (t *tracker) noteProgram(s *space, m process.Mapping) {
	// A tool may start the user's own programs too, as `go generate` does.
	if t.started == nil || s.tool && (t.hooks.IsTool(m.Path, false) || isBranchd(m.Path)) {
		return
	}
	if t.files.needsOpening(m) {
		t.withProcess(s.pid, func(p *process.Process) { t.files.open(p, m) })
	}
	s.starting = t.files.mapping(m)
	s.insert(s.starting) // which keeps the file open
}

// noteThread reports a program as started. Every runtime that has counters makes a thread
// before it runs the user's code, so a process that is killed sooner has nothing to count.
func (t *tracker) noteThread(s *space) {
	if s.starting == nil {
		return
	}
	if f := s.starting.file; f != nil && f.handle != nil {
		t.started(s.pid, s.starting.Path, f.handle)
	} else if !s.tool {
		t.started(s.pid, s.starting.Path, nil)
	}
	s.starting = nil
}

// noteGenerating reports that a program has an engine that compiles, and so that it has started.
func (t *tracker) noteGenerating(s *space) {
	if t.generates == nil || s.generating {
		return
	}
	s.generating = true
	t.noteThread(s)
	t.generates(s.pid)
}

var ownProgram = sync.OnceValue(func() string {
	program, _ := os.Executable() // else the name alone decides
	return program
})

func isBranchd(program string) bool {
	return program == ownProgram() || path.Base(program) == "branchd"
}

// isOwnCommand reports whether a branchd process works for the launched command. One
// that is gone, or has no arguments yet, is taken to.
func (t *tracker) isOwnCommand(p *process.Process) bool {
	if p == nil {
		return true
	}
	file, err := p.OpenFile("cmdline", unix.O_RDONLY)
	if err != nil {
		return true
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 8<<10))
	_, arguments, _ := strings.Cut(string(text), "\x00")
	command, _, _ := strings.Cut(arguments, "\x00")
	return len(text) == 0 || slices.Contains(t.hooks.OwnCommands, command)
}

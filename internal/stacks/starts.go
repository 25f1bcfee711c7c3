package stacks

import "github.com/branchd/branchd/internal/process"

// noteProgram keeps the file that a launched process has exec'd, for noteThread.
func (t *tracker) noteProgram(s *space, m process.Mapping) {
	// The toolchain may start the user's own programs too, as `go generate` does.
	if t.started == nil || s.toolchain && (isToolchain(m.Path, false) || isBranchd(m.Path)) {
		return
	}
	if t.objects.needsOpening(m) {
		t.withProcess(s.pid, func(p *process.Process) { t.objects.open(p, m) })
	}
	s.starting = t.objects.mapping(m)
	s.insert(s.starting) // which keeps the file open
}

// noteThread reports a program as started. Every runtime that has counters makes a thread
// before it runs the user's code, so a process that is killed sooner has nothing to count.
func (t *tracker) noteThread(s *space) {
	if s.starting == nil {
		return
	}
	if o := s.starting.object; o != nil && o.file != nil {
		t.started(s.pid, s.starting.Path, o.file)
	} else if !s.toolchain {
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

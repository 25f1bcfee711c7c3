package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks"
)

// An exactRun is an attachment to a command that is held at its start. The processes
// that it forks count too, but not the programs that they or it go on to run.
type exactRun struct {
	cmd     *exec.Cmd
	process *process.Process
	err     error

	mutex sync.Mutex
	// programs are the paths of those that were started, the command's own first.
	programs []string
	again    bool
}

func newExactRun(cmd *exec.Cmd, o *stacks.Options) *exactRun {
	x, started := &exactRun{cmd: cmd}, o.Started
	if runtime.GOARCH != "amd64" { // to hold it is to run x86-64 code in it
		x.err = fmt.Errorf("it can be counted only on amd64, not %s", runtime.GOARCH)
		return x
	}
	if gainsRights(cmd.Path) {
		x.err = branch.WithRemedy(errors.New("it would lose its setuid or its capabilities"), "run with sudo")
		return x
	}
	if x.err = process.CheckTracingChildren(); x.err != nil {
		return x
	}
	// If branchd dies while it plans, the kernel lets the command go on.
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Pdeathsig: unix.SIGCONT}
	o.Launched = func(pid int) { x.err = process.HoldAtStart(pid) }
	o.Started = func(pid int, path string, program *os.File) {
		x.started(path)
		started(pid, path, program)
	}
	return x
}

// gainsRights reports whether a program would run with fewer rights under a tracer.
func gainsRights(program string) bool {
	info, err := os.Stat(program)
	_, noCapabilities := unix.Getxattr(program, "security.capability", nil)
	return os.Geteuid() != 0 && err == nil && (info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 || noCapabilities == nil)
}

func (x *exactRun) started(program string) {
	const most = 64
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if i := slices.Index(x.programs, program); i < 0 && len(x.programs) < most {
		x.programs = append(x.programs, program)
	} else if i == 0 {
		x.again = true
	}
}

// count switches the counters on, and lets the command go.
func (x *exactRun) count(r *Recorder) {
	if x.err != nil {
		return
	}
	defer func() { _ = x.cmd.Process.Signal(unix.SIGCONT) }() // it may have been killed
	if x.process, x.err = process.Open(x.cmd.Process.Pid); x.err != nil {
		return
	}
	_, copiers := r.options.Engines.Split()
	l := &lease{process: x.process, engine: copiers}
	r.leases = append(r.leases, l)
	r.openCounters(Settings{Exact: true})
	l.take(0, nil)
	if status, _ := x.process.Status(); status.State != 'T' && status.State != 'R' { // it passes through R after a pause
		l.interrupted = true
	}
	r.began = time.Now()
}

// finish is for the profile of a command that has ended. x may be nil.
func (x *exactRun) finish(p *branch.Profile) {
	if x == nil {
		return
	} else if x.process != nil {
		x.process.Close()
	}
	if err := trouble(x.err); err != nil {
		p.Notes.Add(branch.NoCounts.Notef("no counts of machine code: %v", err))
	}
	x.mutex.Lock()
	defer x.mutex.Unlock()
	var others []string
	for i, program := range x.programs {
		if i > 0 || x.again {
			others = append(others, path.Base(program))
		}
	}
	if len(others) > 0 && len(p.Files) > 0 {
		const shown = 5
		p.Notes.Add(branch.RanUncounted.Notef("--exact did not count the programs that the command started, such as %s", strings.Join(others[:min(len(others), shown)], ", ")).
			Fix("give the program itself as the command, or attach to it"))
	}
	for i := 0; x.again && i < len(p.Files); i++ {
		p.Files[i].MarkPartial()
	}
}

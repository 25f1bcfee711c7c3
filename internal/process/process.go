// Package process holds on to a live Linux process: it reads its /proc entry,
// sees it exit, and pauses it. It knows nothing of counters or samples.
//
// A Process is held by descriptors, so a pid that is reused is never touched.
package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
)

// ErrExited reports that the process has ended.
var ErrExited = errors.New("the process has exited")

// A Process is a handle on one process. It is safe for concurrent use.
type Process struct {
	pid    int
	dir    *os.File // /proc/PID, which goes dead rather than follow a reused pid
	pidfd  *os.File
	exited chan struct{}
	reader *Reader

	pausing sync.Mutex // guards ids
	ids     threadIDs
}

// Open takes hold of a process. Its errors name the cause and the remedy.
func Open(pid int) (*Process, error) {
	dir, err := os.Open("/proc/" + strconv.Itoa(pid))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, branch.WithRemedy(fmt.Errorf("no process has pid %d", pid),
			"find the pid with `pgrep NAME`; for a container, use the pid that the host sees")
	}
	if err != nil {
		return nil, branch.WithRemedy(fmt.Errorf("cannot look at process %d: %w", pid, err), "run as its user, or with sudo")
	}
	p := &Process{pid: pid, dir: dir, exited: make(chan struct{})}
	if err := p.hold(); err != nil {
		p.Close()
		return nil, err
	}
	go p.watch()
	return p, nil
}

func (p *Process) hold() error {
	fd, openErr := unix.PidfdOpen(p.pid, 0)
	if openErr == nil {
		// Non-blocking, so that the runtime's poller takes it.
		openErr = unix.SetNonblock(fd, true)
		p.pidfd = os.NewFile(uintptr(fd), "pidfd")
	}
	// Reading through dir after pidfd_open shows that both name one process.
	status, err := p.Status()
	p.ids = threadIDs{status.nested, map[int]int{}}
	switch {
	case err != nil:
		return fmt.Errorf("process %d: %w", p.pid, err)
	case status.Group != p.pid:
		return branch.WithRemedy(fmt.Errorf("%d is a thread of process %d", p.pid, status.Group), "give that pid instead")
	case status.KernelThread:
		return branch.WithRemedy(fmt.Errorf("%d (%q) is a kernel thread, which runs no user code", p.pid, status.Name), "give the pid of a program")
	case status.dead() && status.Threads <= 1:
		return branch.WithRemedy(fmt.Errorf("process %d (%q) is a zombie: it has exited, and waits for its parent %d to reap it", p.pid, status.Name, status.Parent),
			"start it again and give the new pid")
	case openErr != nil:
		return branch.WithRemedy(fmt.Errorf("cannot hold process %d: pidfd_open: %w", p.pid, openErr),
			"branchd needs Linux 5.3 or later, and a seccomp policy that allows the call")
	}
	return nil
}

func (p *Process) watch() {
	conn, err := p.pidfd.SyscallConn()
	if err != nil {
		return
	}
	if conn.Read(readable) == nil {
		close(p.exited)
	}
}

func readable(fd uintptr) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// PID is the process's id in branchd's pid namespace.
func (p *Process) PID() int { return p.pid }

// Exited is closed once every thread of the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Alive reports whether the process, and so its pid, still exists right now.
func (p *Process) Alive() bool {
	conn, err := p.pidfd.SyscallConn()
	if err != nil {
		return false
	}
	alive := false
	_ = conn.Control(func(fd uintptr) { alive = !readable(fd) }) // fails only once closed
	return alive
}

// CPUTime is what all the threads have used. The share of one that is running lags by
// up to a scheduler tick, so it is exact only in a pause.
func (p *Process) CPUTime() (time.Duration, error) {
	const sched = 2 // the kernel's make_process_cpuclock(pid, CPUCLOCK_SCHED)
	var used unix.Timespec
	err := unix.ClockGettime(^int32(p.pid)<<3|sched, &used)
	if !p.Alive() { // or the pid may have been another's
		return 0, ErrExited
	}
	return time.Duration(used.Nano()), err
}

// Close lets go of the process.
func (p *Process) Close() {
	if p.pidfd != nil {
		p.pidfd.Close()
	}
	p.dir.Close()
}

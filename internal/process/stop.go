package process

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
)

// PtraceRemedy says how to get the right to pause a process and open its memory.
const PtraceRemedy = "run with sudo, or give branchd CAP_SYS_PTRACE and CAP_DAC_OVERRIDE"

// ErrTraced reports that a process has another tracer.
var ErrTraced = errors.New("already traced")

// seize becomes a thread's tracer, and reports whether it is one of the process's that still runs.
func (t *tracer) seize(tid int) (bool, error) {
	p := t.process
	// The id may be one that the target made up, or may pass to another process at any time.
	isOwn := func() bool { return unix.Faccessat(int(p.dir.Fd()), threadDir(tid), unix.F_OK, 0) == nil }
	if !isOwn() {
		return false, nil
	}
	t.progress()
	// This can block, so the scheduler must know of it.
	_, _, err := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(tid), 0, 0, 0, 0)
	if err == 0 {
		t.seized.Store(tid, nil)
		return isOwn(), nil
	}
	if p.threadEnded(tid) {
		return false, nil
	}
	if status, err := p.statusIn(threadDir(tid)); err == nil && status.Tracer != 0 {
		return false, branch.WithRemedy(fmt.Errorf("process %d is %w by pid %d", p.pid, ErrTraced, status.Tracer), "detach that debugger or tracer first")
	}
	return false, branch.WithRemedy(fmt.Errorf("cannot pause process %d: ptrace: %w", p.pid, err), PtraceRemedy)
}

func (p *Process) threadEnded(tid int) bool {
	status, err := p.statusIn(threadDir(tid))
	return errors.Is(err, ErrExited) || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) || err == nil && status.dead()
}

// A slowThread did not stop in time.
type slowThread struct {
	id    int
	state byte
}

func (t slowThread) Error() string {
	if t.state == 'R' {
		return fmt.Sprintf("thread %d gets no CPU to stop on, as on a machine that is overloaded or in a cgroup that is throttled", t.id)
	}
	return fmt.Sprintf("thread %d does not stop, as when it is frozen, or waits on a disk or in vfork", t.id)
}

// stop interrupts seized threads, and calls stopped for each as it stops. It gives
// up when none has stopped for as long as its patience.
func (t *tracer) stop(running []int, patience time.Duration, stopped func(Thread)) error {
	before := time.Now()
	for _, tid := range running {
		_ = ptrace(unix.PTRACE_INTERRUPT, tid, 0, nil) // it fails only for a thread that has ended
	}
	for round, latest := 1, time.Now(); ; round++ {
		t.progress()
		looked, still := time.Now(), running[:0]
		for _, tid := range running {
			if thread, ok := stoppedThread(tid); ok {
				thread.lastRan = before
				stopped(thread)
			} else if round%16 != 0 || len(still) > 0 || !t.process.threadEnded(tid) { // asking is slow, and seldom the reason
				still = append(still, tid)
			}
		}
		switch {
		case len(still) == 0:
			return nil
		case len(still) < len(running):
			latest = time.Now()
		case looked.Sub(latest) > patience:
			status, _ := t.process.statusIn(threadDir(still[0])) // it only words the error
			return branch.WithRemedy(slowThread{still[0], status.State}, "try again later")
		}
		running, before = still, looked
		// The threads need a CPU to stop on, and it may be this one. One that is slow to come is waiting for another task.
		nap(20*time.Microsecond + time.Duration(len(still))*2*time.Microsecond + time.Since(latest)/16)
	}
}

// nap keeps the scheduler out, as ptrace does.
func nap(d time.Duration) {
	length := unix.NsecToTimespec(int64(d))
	_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&length)), 0, 0)
}

// retrying repeats an attempt that met a slow thread, with more patience and a longer rest each time.
func retrying(attempt func(patience time.Duration) error) error {
	const firstPatience, mostPatience, limit = 50 * time.Millisecond, 400 * time.Millisecond, 5 * time.Second
	giveUp := time.Now().Add(limit)
	for rest := firstPatience; ; rest *= 2 {
		err := attempt(min(max(rest/2, firstPatience), mostPatience))
		if !errors.As(err, new(slowThread)) || time.Now().Add(rest).After(giveUp) {
			return err
		}
		time.Sleep(rest)
	}
}

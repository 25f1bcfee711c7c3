package process

import (
	"os"
	"os/signal"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Tracing must end whatever becomes of branchd, so it is built on what the kernel
// undoes by itself:
//
//   - Threads are stopped with PTRACE_SEIZE and PTRACE_INTERRUPT, never with a
//     signal. When the tracing thread ends, by SIGKILL or otherwise, they go on.
//   - Stops are seen with PTRACE_GETSIGINFO, never with wait, which would take a
//     signal that was being delivered out of the kernel's hands.
//   - The tracing thread ends after each use. That frees threads that never
//     stopped, which PTRACE_DETACH cannot, and reaps those that exited.
//   - A timer sends branchd SIGCONT, in case it is itself suspended meanwhile.
//   - Another sends it SIGKILL if the tracing thread makes no progress. No other
//     signal reaches into a frozen cgroup.

const (
	continueEvery = 100 * time.Millisecond
	// spareEvery is below killAfter, and out of step with continueEvery.
	spareEvery = 1031 * time.Millisecond
	// killAfter is far above any throttling, and below the timeouts of most health checks.
	killAfter = 2 * time.Second
)

// A tracer is the thread that traces a process.
type tracer struct {
	process *Process
	kill    timer
	// fed is when that timer was last put back.
	fed time.Time
	// seized is a set of thread ids.
	seized sync.Map
}

// trace calls f as the tracer, and returns once that thread is gone.
func (p *Process) trace(f func(*tracer) error) (err error) {
	onThrowawayThread(func() {
		defer ForbidSuspension()()
		t := &tracer{process: p, kill: newTimer(unix.SIGKILL)}
		defer t.kill.delete()
		t.progress()
		done := make(chan struct{})
		defer close(done)
		defer time.AfterFunc(killAfter/4, func() { t.reapEnded(done) }).Stop()
		// Without priority, each thread that resumes could push this one aside while the rest wait.
		_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1, Flags: unix.SCHED_FLAG_RESET_ON_FORK}, 0)
		const timerSlack = 1000 // nanoseconds
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, timerSlack, 0, 0, 0)
		err = f(t)
	})
	return p.explain(err)
}

func (t *tracer) progress() {
	if time.Since(t.fed) > killAfter/20 {
		t.fed = time.Now()
		t.kill.set(killAfter)
	}
}

// reapEnded gets the tracer out of a deadlock. An exec waits for each thread that it ends
// to be reaped by its tracer, and holds a lock that the tracer needs to seize the next.
func (t *tracer) reapEnded(done <-chan struct{}) {
	for {
		t.seized.Range(func(tid, _ any) bool {
			if tid != t.process.pid && t.process.threadEnded(tid.(int)) {
				_ = unix.Waitid(unix.P_PID, tid.(int), nil, unix.WEXITED|unix.WNOHANG|unix.WALL, nil) // it may be gone already
			}
			return true
		})
		select {
		case <-done:
			return
		case <-time.After(continueEvery):
		}
	}
}

// handleContinue is what makes a timer of SIGCONT repeat: the kernel rests one whose signal is ignored.
var handleContinue = sync.OnceFunc(func() { signal.Notify(make(chan os.Signal, 1), unix.SIGCONT) })

// ForbidSuspension has the kernel undo a SIGSTOP or Ctrl-Z of branchd, until allow is called.
func ForbidSuspension() (allow func()) {
	handleContinue()
	// A stop discards a SIGCONT that is yet to be taken, and that timer then never repeats. So there is a spare.
	resume, spare := newTimer(unix.SIGCONT), newTimer(unix.SIGCONT)
	resume.set(continueEvery)
	spare.set(spareEvery)
	return func() {
		resume.delete()
		spare.delete()
	}
}

// WhileTracing calls work as the tracer of the main thread, and stops none. Some kernels
// let only that thread write to code. A signal would hold the main thread up, so work must be short.
func (p *Process) WhileTracing(work func() error) error {
	return p.trace(func(t *tracer) error {
		if _, err := t.seize(p.pid); err != nil {
			return err
		}
		return work()
	})
}

// onThrowawayThread calls f on a thread of its own, and returns once that thread is gone.
func onThrowawayThread(f func()) {
	done := make(chan int)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The main thread never ends. Holding it makes the next goroutine get another.
			defer runtime.UnlockOSThread()
			onThrowawayThread(f)
			done <- 0
			return
		}
		f()
		done <- unix.Gettid()
	}()
	for tid := <-done; tid != 0 && unix.Tgkill(os.Getpid(), tid, 0) == nil; {
		time.Sleep(100 * time.Microsecond)
	}
}

// A timer sends branchd a signal. It is negative if the kernel had none to give.
type timer int32

func newTimer(sends unix.Signal) (t timer) {
	event := [16]int32{2: int32(sends)} // struct sigevent, with SIGEV_SIGNAL
	if _, _, errno := unix.RawSyscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&t))); errno != 0 {
		return -1
	}
	return t
}

func (t timer) set(every time.Duration) {
	when := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(every)), Interval: unix.NsecToTimespec(int64(every))}
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMER_SETTIME, uintptr(t), 0, uintptr(unsafe.Pointer(&when)), 0, 0, 0)
}

func (t timer) delete() { _, _, _ = unix.RawSyscall(unix.SYS_TIMER_DELETE, uintptr(t), 0, 0) }

// ptrace makes a request that does not block. It keeps the scheduler out, which
// could otherwise leave this goroutine waiting while the target is stopped.
func ptrace(request, tid int, address uintptr, data unsafe.Pointer) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, uintptr(data), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

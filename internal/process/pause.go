package process

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A pause must end whatever becomes of branchd, so it is built on what the kernel
// undoes by itself:
//
//   - Threads are stopped with PTRACE_SEIZE and PTRACE_INTERRUPT, never with a
//     signal. When the tracing thread ends, by SIGKILL or otherwise, they go on.
//   - Stops are seen with PTRACE_GETSIGINFO, never with wait, which would take a
//     signal that was being delivered out of the kernel's hands.
//   - The tracing thread ends after each pause. That frees threads that never
//     stopped, which PTRACE_DETACH cannot, and reaps those that exited.
//   - Timers send branchd SIGCONT, in case it is itself suspended mid-pause.

const (
	// stopLimit is how long stopped threads wait for the rest.
	stopLimit = 50 * time.Millisecond
	// retryLimit is how long branchd keeps trying, resting longer each time.
	retryLimit = 5 * time.Second
)

// A Thread is the id of a stopped thread.
type Thread int

// GSBase returns the base address of the thread's GS segment, on amd64.
func (t Thread) GSBase() (uint64, error) {
	const offset = 22 * 8 // in struct user_regs_struct
	var base uint64
	err := ptrace(unix.PTRACE_PEEKUSR, int(t), offset, unsafe.Pointer(&base))
	return base, err
}

// slowThread is the id of a thread that did not stop in time.
type slowThread int

func (t slowThread) Error() string {
	return fmt.Sprintf("thread %d does not stop, as when it waits on a disk or in vfork: try again later", int(t))
}

// WhilePaused stops every thread, calls work, and lets them all go on. It returns
// how long the first to stop was held, over all attempts. A process that was stopped stays stopped.
func (p *Process) WhilePaused(work func([]Thread) error) (held time.Duration, err error) {
	giveUp := time.Now().Add(retryLimit)
	for rest := stopLimit; ; rest *= 2 {
		var attempt time.Duration
		onDoomedThread(func() { attempt, err = p.pauseOnce(work) })
		held += attempt
		if !errors.As(err, new(slowThread)) || time.Now().Add(rest).After(giveUp) {
			return held, p.explain(err)
		}
		time.Sleep(rest)
	}
}

// onDoomedThread calls f on a thread of its own, and returns once that thread is gone.
func onDoomedThread(f func()) {
	done := make(chan int)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The main thread never ends. Holding it makes the next goroutine get another.
			defer runtime.UnlockOSThread()
			onDoomedThread(f)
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

// A pause is one attempt to stop a process.
type pause struct {
	process *Process
	seen    map[int]bool
	// running are seized and not yet stopped.
	running []int
	stopped []Thread
	// signals holds the signal that a thread stopped on its way to handle.
	signals map[Thread]int32
}

func (p *Process) pauseOnce(work func([]Thread) error) (held time.Duration, err error) {
	defer continueSelfLater()()
	// Without priority, each thread that resumes could push this one aside while the rest wait.
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1, Flags: unix.SCHED_FLAG_RESET_ON_FORK}, 0)
	const timerSlack = 1000 // nanoseconds
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, timerSlack, 0, 0, 0)

	s := &pause{process: p, seen: map[int]bool{}, signals: map[Thread]int32{}}
	if err := s.seizeNew(); err != nil {
		return 0, err
	}
	start := time.Now()
	defer func() {
		s.resume()
		held = time.Since(start)
	}()
	// A thread can start another until it stops, so look again until none is new.
	for len(s.running) > 0 {
		if err := s.stop(start.Add(stopLimit)); err != nil {
			return 0, err
		}
		if err := s.seizeNew(); err != nil {
			return 0, err
		}
	}
	if len(s.stopped) == 0 {
		return 0, ErrExited
	}
	return 0, work(s.stopped)
}

func (s *pause) seizeNew() error {
	tids, err := s.process.Threads()
	if err != nil {
		return err
	}
	for _, tid := range tids {
		if s.seen[tid] {
			continue
		}
		if err := ptrace(unix.PTRACE_SEIZE, tid, 0, nil); err != nil {
			if s.ended(tid) {
				continue
			}
			return s.refusal(tid, err)
		}
		// The id may have passed to another process since it was listed.
		if unix.Faccessat(int(s.process.dir.Fd()), threadDir(tid), unix.F_OK, 0) == nil {
			s.seen[tid] = true
			s.running = append(s.running, tid)
		}
	}
	return nil
}

func (s *pause) ended(tid int) bool {
	status, err := s.process.statusIn(threadDir(tid))
	return errors.Is(err, ErrExited) || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) || err == nil && status.dead()
}

func (s *pause) refusal(tid int, cause error) error {
	if status, err := s.process.statusIn(threadDir(tid)); err == nil && status.Tracer != 0 {
		return fmt.Errorf("process %d is already traced by pid %d: detach that debugger or tracer first", s.process.pid, status.Tracer)
	}
	return fmt.Errorf("cannot pause process %d: ptrace: %w: %s", s.process.pid, cause, PtraceRemedy)
}

// PtraceRemedy says how to get the right to pause a process and open its memory.
const PtraceRemedy = "run with sudo, or give branchd CAP_SYS_PTRACE and CAP_DAC_OVERRIDE"

func (s *pause) stop(deadline time.Time) error {
	for _, tid := range s.running {
		_ = ptrace(unix.PTRACE_INTERRUPT, tid, 0, nil) // it fails only for a thread that has ended
	}
	for round := 1; ; round++ {
		still := s.running[:0]
		for _, tid := range s.running {
			var info unix.Siginfo
			if ptrace(unix.PTRACE_GETSIGINFO, tid, 0, unsafe.Pointer(&info)) == nil {
				s.stopped = append(s.stopped, Thread(tid))
				if info.Code>>8 != unix.PTRACE_EVENT_STOP {
					s.signals[Thread(tid)] = info.Signo
				}
			} else if round%16 != 0 || !s.ended(tid) { // asking is slow, and seldom the reason
				still = append(still, tid)
			}
		}
		if s.running = still; len(still) == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return slowThread(still[0])
		}
		// The threads need a CPU to stop on, and it may be this one.
		nap := unix.NsecToTimespec(int64(20*time.Microsecond) + int64(len(still))*int64(2*time.Microsecond))
		_ = unix.Nanosleep(&nap, nil)
	}
}

func (s *pause) resume() {
	for _, thread := range s.stopped {
		// If this fails the thread was killed.
		_, _, _ = unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(thread), 0, uintptr(s.signals[thread]), 0, 0)
	}
}

// ptrace makes a request that does not block. It keeps the scheduler out, which
// could otherwise leave this goroutine waiting while the target is stopped.
func ptrace(request, tid int, address uintptr, data unsafe.Pointer) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, uintptr(data), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// continueSelfLater arms timers that undo a SIGSTOP or Ctrl-Z of branchd, and returns their undoing.
func continueSelfLater() (cancel func()) {
	var timers []int32
	for _, delay := range []time.Duration{2 * stopLimit, time.Second} {
		event := [16]int32{2: int32(unix.SIGCONT)} // struct sigevent, with SIGEV_SIGNAL
		var timer int32
		if _, _, errno := unix.RawSyscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&timer))); errno != 0 {
			continue
		}
		timers = append(timers, timer)
		when := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(delay))}
		_, _, _ = unix.RawSyscall6(unix.SYS_TIMER_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&when)), 0, 0, 0)
	}
	return func() {
		for _, timer := range timers {
			_, _, _ = unix.RawSyscall(unix.SYS_TIMER_DELETE, uintptr(timer), 0, 0)
		}
	}
}

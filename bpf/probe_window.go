package bpf

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// Probed code runs hundreds of times slower, and only closing the link ends that. So
// nothing may come between making the link and closing it:
//
//   - If branchd dies, the kernel closes it.
//   - The thread has real-time priority where that is permitted, so neither load nor a
//     cgroup's CPU quota holds it up.
//   - It makes bare system calls from a function that Go cannot preempt, so neither the
//     scheduler nor the collector does.
//   - A timer sends branchd SIGCONT, in case it is suspended, and another SIGKILL, in case it is frozen.
//
// Closing removes the breakpoints at once, and then waits tens of milliseconds for RCU.

// MaxHits is the highest Limit. The ring has room for as many again, which come while
// the probes are being removed.
const MaxHits = 5000

// An ArmedWindow is one stretch of time in which instructions are probed. It is used once.
type ArmedWindow struct {
	// PID is the process, in branchd's pid namespace. No other is probed, but for a
	// child that it forks meanwhile: that is slowed until the window ends, and not counted.
	PID int
	// Offsets are the starts of instructions in File. Any other offset corrupts the process.
	File    *os.File
	Offsets []uint64
	// The window ends after Length, or after Limit hits by all threads together.
	Length time.Duration
	Limit  int
	// CPU, unless negative, is where to do the work. Changing a running thread's code from
	// another CPU interrupts it twice for each probe, which costs more than taking its place.
	// Follow says that one thread does the process's work. If the scheduler moves it away
	// meanwhile, the probes are taken out from where it went.
	CPU    int
	Follow bool

	// The rest is the result. These times are CLOCK_MONOTONIC, in nanoseconds, and may be
	// read while the window is open: before the first probe went in, after the last did,
	// and before the first came out.
	Arming, Armed, Disarming atomic.Uint64
	// Switching is the CPU time that it took to put the probes in and take them out.
	Switching time.Duration
	// Prioritized says that the thread had real-time priority.
	Prioritized bool
	// Hits are in order of time on each CPU. Overflowed says that the last may be missing.
	Hits       []Hit
	Overflowed bool
}

// linkAttr mirrors union bpf_attr, for BPF_LINK_CREATE with BPF_TRACE_UPROBE_MULTI.
type linkAttr struct {
	program, _, attachType, _ uint32
	path                      *byte
	offsets, _, cookies       *uint64
	count, _, pid, _          uint32
}

func (p *Prober) linkAttr(path string, pid int, offsets []uint64, limit int) *linkAttr {
	cookies := make([]uint64, len(offsets))
	for i := range cookies {
		cookies[i] = uint64(limit)<<16 | uint64(i)
	}
	return &linkAttr{
		program: uint32(p.objects.BranchdProbe.FD()), attachType: unix.BPF_TRACE_UPROBE_MULTI,
		path: &append([]byte(path), 0)[0], offsets: &offsets[0], cookies: &cookies[0],
		count: uint32(len(offsets)), pid: uint32(pid),
	}
}

// A span is all that hold needs, laid out beforehand.
type span struct {
	window *ArmedWindow
	link   *linkAttr
	alarm  unix.PollFd
	length unix.Timespec
	// blocked has every signal, as one would end the wait early.
	blocked uint64
	now     unix.Timespec
	// lastCPU is nil unless the thread is to follow the target. moved is room for that.
	lastCPU *atomic.Uint32
	moved   [1024 / 64]uint64
	// timer sends SIGCONT: over and over while the window is open, and once more in case
	// branchd is suspended just before it closes the link.
	timer           int32
	repeat, oneMore unix.ItimerSpec
}

// Open probes the process for one window, and fills in the result.
func (p *Prober) Open(w *ArmedWindow) error {
	// To the kernel, a pid of 0 means every process.
	if w.PID <= 0 || len(w.Offsets) == 0 || len(w.Offsets) > 1<<16 || w.Limit <= 0 || w.Limit > MaxHits {
		return errors.New("a window needs a process, 1 to 65,536 offsets, and a limit of 1 to " + strconv.Itoa(MaxHits) + " hits")
	}
	const grace = 3 * time.Millisecond
	overdue := unix.NsecToTimespec(int64(w.Length + grace))
	s := &span{
		window:  w,
		link:    p.linkAttr("/proc/self/fd/"+strconv.Itoa(int(w.File.Fd())), w.PID, w.Offsets, w.Limit),
		alarm:   unix.PollFd{Fd: int32(p.objects.Alarm.FD()), Events: unix.POLLIN},
		length:  unix.NsecToTimespec(int64(w.Length)),
		blocked: ^uint64(0),
		repeat:  unix.ItimerSpec{Value: overdue, Interval: overdue},
		oneMore: unix.ItimerSpec{Value: unix.NsecToTimespec(int64(grace))},
	}
	// For as long as the killer is set, which includes the wait for RCU.
	defer process.ForbidSuspension()()
	var killer int32
	for signal, timer := range map[unix.Signal]*int32{unix.SIGCONT: &s.timer, unix.SIGKILL: &killer} {
		event := [16]int32{2: int32(signal)} // struct sigevent, with SIGEV_SIGNAL
		if _, _, errno := unix.RawSyscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(timer))); errno != 0 {
			return os.NewSyscallError("timer_create", errno)
		}
		defer func() { _, _, _ = unix.RawSyscall(unix.SYS_TIMER_DELETE, uintptr(*timer), 0, 0) }()
	}
	// Far longer than the kernel's own waits in making and closing a link.
	deadline := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(w.Length + 5*time.Second))}
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMER_SETTIME, uintptr(killer), 0, uintptr(unsafe.Pointer(&deadline)), 0, 0, 0)

	pinned, restore := w.takeThread()
	if pinned && w.Follow {
		s.lastCPU = (*atomic.Uint32)(unsafe.Pointer(&p.lastCPU[0]))
		s.lastCPU.Store(uint32(w.CPU))
	}
	before := threadTime()
	errno := s.hold()
	w.Switching = threadTime() - before
	restore()
	runtime.KeepAlive(w.File)
	// A link that failed part-way may have had hits too.
	if err := p.collect(w); errno == 0 {
		return err
	}
	return os.NewSyscallError("BPF_LINK_CREATE", errno)
}

// hold makes the link, waits, and closes it.
//
//go:nosplit
//go:norace
func (s *span) hold() unix.Errno {
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMER_SETTIME, uintptr(s.timer), 0, uintptr(unsafe.Pointer(&s.repeat)), 0, 0, 0)
	s.stamp(&s.window.Arming)
	link, _, errno := unix.RawSyscall(unix.SYS_BPF, unix.BPF_LINK_CREATE, uintptr(unsafe.Pointer(s.link)), unsafe.Sizeof(*s.link))
	s.stamp(&s.window.Armed)
	if errno == 0 {
		_, _, _ = unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&s.alarm)), 1, uintptr(unsafe.Pointer(&s.length)), uintptr(unsafe.Pointer(&s.blocked)), 8, 0)
		s.follow()
	}
	s.stamp(&s.window.Disarming)
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMER_SETTIME, uintptr(s.timer), 0, uintptr(unsafe.Pointer(&s.oneMore)), 0, 0, 0)
	if errno == 0 {
		_, _, _ = unix.Syscall(unix.SYS_CLOSE, link, 0, 0)
	}
	return errno
}

//go:nosplit
//go:norace
func (s *span) follow() {
	if s.lastCPU == nil {
		return
	}
	if cpu := s.lastCPU.Load(); int(cpu) != s.window.CPU && cpu/64 < uint32(len(s.moved)) {
		s.moved[cpu/64] = 1 << (cpu % 64)
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_SETAFFINITY, 0, unsafe.Sizeof(s.moved), uintptr(unsafe.Pointer(&s.moved)))
	}
}

//go:nosplit
//go:norace
func (s *span) stamp(at *atomic.Uint64) {
	_, _, _ = unix.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&s.now)), 0)
	at.Store(uint64(s.now.Sec)*1e9 + uint64(s.now.Nsec))
}

// takeThread gives the calling goroutine a thread with priority, on the window's CPU,
// and returns the undoing of that.
func (w *ArmedWindow) takeThread() (pinned bool, restore func()) {
	runtime.LockOSThread()
	policy, err := unix.SchedGetAttr(0, 0)
	if err == nil {
		err = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1, Flags: unix.SCHED_FLAG_RESET_ON_FORK}, 0)
	}
	// Without priority, the target's CPU is the last place to wait for a turn.
	if w.Prioritized = err == nil; !w.Prioritized {
		return false, runtime.UnlockOSThread
	}
	var allowed, only unix.CPUSet
	pinned = w.CPU >= 0 && unix.SchedGetaffinity(0, &allowed) == nil && allowed.IsSet(w.CPU)
	if pinned {
		only.Set(w.CPU)
		pinned = unix.SchedSetaffinity(0, &only) == nil
	}
	return pinned, func() {
		if pinned {
			_ = unix.SchedSetaffinity(0, &allowed) // the kernel widens it if those CPUs are gone
		}
		// Only a privileged thread may clear the flag.
		if unix.SchedSetAttr(0, policy, 0) != nil {
			policy.Flags |= unix.SCHED_FLAG_RESET_ON_FORK
			_ = unix.SchedSetAttr(0, policy, 0)
		}
		runtime.UnlockOSThread()
	}
}

func threadTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // this clock is always there
	return time.Duration(t.Nano())
}

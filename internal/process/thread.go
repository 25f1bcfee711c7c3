package process

import (
	"fmt"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Thread is a stopped thread, on amd64.
type Thread struct {
	ID int
	// These are the registers with which it goes on.
	PC, SP, BP, FSBase, GSBase uint64
	// Call is the number of the system call that it is to begin again, just before PC, or else -1.
	Call int64
	// signal is the one that it stopped on its way to handle.
	signal int32
	// lastRan is when it was last seen not to have stopped.
	lastRan time.Time
}

// Indexes in struct user_regs_struct.
const (
	regBP, regR11, regR10, regR9, regR8, regAX, regCX, regDX, regSI, regDI = 4, 6, 7, 8, 9, 10, 11, 12, 13, 14
	regCall, regPC, regSP, regFSBase, regGSBase, regCount                  = 15, 16, 19, 21, 22, 27
)

// What a system call gives that a stop has interrupted. No program sees these.
const restartIfAsked, restartAlways, restartUnlessHandled, restartWhereItWas = -512, -513, -514, -516

type registers [regCount]uint64

func (r *registers) restarts() bool {
	switch int64(r[regAX]) {
	case restartIfAsked, restartAlways, restartUnlessHandled, restartWhereItWas:
		return int64(r[regCall]) >= 0
	}
	return false
}

// SetPC moves a thread that is in no system call.
func (t *Thread) SetPC(pc uint64) error {
	t.PC = pc
	return t.set(regPC, pc)
}

// SetGSBase changes what its GS points to.
func (t *Thread) SetGSBase(base uint64) error {
	t.GSBase = base
	return t.set(regGSBase, base)
}

func (t *Thread) set(register uintptr, value uint64) error {
	switch _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_POKEUSR, uintptr(t.ID), register*8, uintptr(value), 0, 0); errno {
	case 0:
		return nil
	case unix.ESRCH: // only SIGKILL ends a stop
		return ErrExited
	default:
		return errno
	}
}

// stoppedThread looks at a seized thread. If the stop has failed its system call, that will begin again.
func stoppedThread(tid int) (t Thread, stopped bool) {
	var info unix.Siginfo
	var regs registers
	if ptrace(unix.PTRACE_GETSIGINFO, tid, 0, unsafe.Pointer(&info)) != nil || ptrace(unix.PTRACE_GETREGS, tid, 0, unsafe.Pointer(&regs)) != nil {
		return t, false
	}
	t = Thread{ID: tid, PC: regs[regPC], SP: regs[regSP], BP: regs[regBP], FSBase: regs[regFSBase], GSBase: regs[regGSBase], Call: -1}
	if info.Code>>8 != unix.PTRACE_EVENT_STOP {
		t.signal = info.Signo
	}
	if _, fails := failsOnStop(regs[regCall], regs[regR9]); fails && int64(regs[regAX]) == -int64(unix.EINTR) {
		restart := int64(restartUnlessHandled) // which makes it EINTR again
		regs[regAX] = uint64(restart)
		_ = t.set(regAX, regs[regAX]) // it may have been killed
	}
	if regs.restarts() {
		t.Call = int64(regs[regCall])
	}
	return t, true
}

func (t Thread) resume() {
	// If this fails the thread was killed.
	_, _, _ = unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(t.ID), 0, uintptr(t.signal), 0, 0)
}

// failsOnStop knows the system calls that a mere stop can end with EINTR, having done nothing:
// see signal(7). Some do so only on a socket. sixth is the call's last argument.
func failsOnStop(call, sixth uint64) (onlyOnSockets, fails bool) {
	switch call {
	case 0, 1, 19, 20, 40: // read, write, readv, writev, sendfile
		return true, true
	case 42, 43, 44, 45, 46, 47, 288, 299, 307: // connect, accept, sendto, recvfrom, sendmsg, recvmsg, accept4, recvmmsg, sendmmsg
		return false, true
	case 65, 220, 128, 208, 426, 232, 441: // semop, semtimedop, rt_sigtimedwait, io_getevents, io_uring_enter, epoll_wait, epoll_pwait2
		return false, true
	case 281: // epoll_pwait
		// Only Go's scheduler gives no size of a signal set. It expects EINTR, and its timers would be late without it.
		return false, sixth != 0
	}
	return false, false
}

// inInterruptibleCall reports whether a thread is in a call that a stop would fail or, restarted, make wait anew.
func (p *Process) inInterruptibleCall(tid int) bool {
	text, _ := p.readEntry(threadDir(tid) + "/syscall") // if it cannot be read, stopping the thread will tell why
	var call uint64
	var args [6]uint64
	if _, err := fmt.Sscan(text, &call, &args[0], &args[1], &args[2], &args[3], &args[4], &args[5]); err != nil {
		return false
	}
	onlyOnSockets, fails := failsOnStop(call, args[5])
	if fails && onlyOnSockets {
		link, _ := p.Readlink(fmt.Sprint("fd/", int32(args[0])))
		return strings.HasPrefix(link, "socket:")
	}
	return fails
}

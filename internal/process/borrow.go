package process

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A thread makes a system call for branchd by running a stub, which then gives it back its
// registers and jumps to where it was. branchd stops it before that part, and restores it itself.
// But if branchd dies at any point, the thread needs nobody's help.

// StubSize is the room that a stub needs, in bytes.
const StubSize = 112

// ErrBusy reports that a thread was not where it could be worked on. A later pause may do.
var ErrBusy = errors.New("a thread is at a point where it cannot be moved")

// A Call is a system call.
type Call struct {
	Number uint64
	Args   [6]uint64
}

var argumentRegisters = [6]int{regDI, regSI, regDX, regR10, regR8, regR9}

// A Borrowed thread makes system calls within a pause.
type Borrowed struct {
	pause  *Pause
	thread *Thread
	own    registers
	stub   Address
	filter filter
	// lost is set once it can make no more, and inStub if it may still have to run the stub.
	lost   error
	inStub bool
}

// Borrow picks a thread, and writes nothing yet. stub is executable memory that no code
// uses. If trusted is set, the thread's seccomp filter is taken to be branchd's own.
func (s *Pause) Borrow(stub Address, trusted bool) (*Borrowed, error) {
	// One that waits loses no time, and is in no sequence that a detour would spoil.
	i := slices.IndexFunc(s.Threads, func(t Thread) bool { return t.signal == 0 && t.Call >= 0 })
	if i < 0 {
		i = slices.IndexFunc(s.Threads, func(t Thread) bool { return t.signal == 0 })
	}
	if i < 0 {
		return nil, ErrBusy
	}
	b := &Borrowed{pause: s, thread: &s.Threads[i], stub: stub}
	if ptrace(unix.PTRACE_GETREGS, b.thread.ID, 0, unsafe.Pointer(&b.own)) != nil {
		return nil, ErrExited
	}
	var err error
	if !trusted {
		b.filter, err = s.tracer.process.filterOf(b.thread.ID)
	}
	return b, err
}

// Allows says why a call could harm the process, if it could.
func (b *Borrowed) Allows(c Call) error { return b.filter.allows(c, b.stub+2) }

// While has the stub in place for some work, and zeros there afterwards.
func (b *Borrowed) While(memory io.WriterAt, work func() error) error {
	if _, err := memory.WriteAt(b.own.stub(), int64(b.stub)); err != nil {
		return err
	}
	err := work()
	if !b.inStub {
		_, clearErr := memory.WriteAt(make([]byte, StubSize), int64(b.stub))
		err = errors.Join(err, clearErr)
	}
	return err
}

// IsStub recognizes what a branchd left that was killed while it had a thread.
func IsStub(code []byte) bool {
	return len(code) == StubSize && code[0] == 0x0f && code[1] == 0x05 && string(code[StubSize-len(stubMark):]) == stubMark
}

const stubMark = "brchd\x00"

// Name is where a stub holds a string, for a call that needs one.
func (b *Borrowed) Name() uint64 { return uint64(b.stub) + StubSize - uint64(len(stubMark)) }

func (r registers) stub() []byte {
	if r.restarts() { // as the kernel would, were there no signal
		if r[regPC] -= 2; int64(r[regAX]) == restartWhereItWas {
			r[regCall] = unix.SYS_RESTART_SYSCALL
		}
		r[regAX] = r[regCall]
	}
	code := []byte{0x0f, 0x05} // syscall
	for _, to := range []struct {
		register    int
		rex, opcode byte
	}{
		{regAX, 0x48, 0xb8}, {regCX, 0x48, 0xb9}, {regDX, 0x48, 0xba}, {regSI, 0x48, 0xbe}, {regDI, 0x48, 0xbf},
		{regR8, 0x49, 0xb8}, {regR9, 0x49, 0xb9}, {regR10, 0x49, 0xba}, {regR11, 0x49, 0xbb},
	} {
		code = binary.LittleEndian.AppendUint64(append(code, to.rex, to.opcode), r[to.register]) // movabs
	}
	code = binary.LittleEndian.AppendUint64(append(code, 0xff, 0x25, 0, 0, 0, 0), r[regPC]) // jmp *0(%rip)
	return append(append(code, make([]byte, StubSize-len(code)-len(stubMark))...), stubMark...)
}

// Do makes a call, within While. It gives ErrBusy, having done nothing, if a signal came first.
func (b *Borrowed) Do(c Call) (uint64, error) {
	if err := errors.Join(b.lost, b.Allows(c)); err != nil {
		return 0, err
	}
	regs, tid := b.own, b.thread.ID
	regs[regPC], regs[regAX], regs[regCall] = uint64(b.stub), c.Number, ^uint64(0)
	for i, register := range argumentRegisters {
		regs[register] = c.Args[i]
	}
	// Without this option, a tracer that died at a call's entry would leave a SIGTRAP behind.
	if unix.PtraceSetOptions(tid, unix.PTRACE_O_TRACESYSGOOD) != nil || ptrace(unix.PTRACE_SETREGS, tid, 0, unsafe.Pointer(&regs)) != nil {
		return 0, ErrExited
	}
	b.inStub = true
	if b.lost = b.runStub(&regs); b.lost != nil && !errors.Is(b.lost, ErrBusy) {
		return 0, b.lost
	}
	if ptrace(unix.PTRACE_SETREGS, tid, 0, unsafe.Pointer(&b.own)) != nil {
		return 0, ErrExited
	}
	const mostErrno = 4095
	switch b.inStub = false; {
	case b.lost != nil:
		return 0, b.lost
	case -regs[regAX] <= mostErrno && regs[regAX] != 0:
		return 0, unix.Errno(-regs[regAX])
	}
	return regs[regAX], nil
}

// runStub leaves the thread in the kind of stop in which it was found, so that its own call can begin again.
func (b *Borrowed) runStub(regs *registers) error {
	for tid, request := b.thread.ID, unix.PTRACE_SYSCALL; ; {
		if ptrace(request, tid, 0, nil) != nil {
			return ErrExited
		}
		info, err := b.await()
		switch {
		case err != nil:
			return err
		case info.Signo == int32(unix.SIGTRAP) && info.Code == int32(unix.SIGTRAP|0x80): // at the call's entry
			_ = ptrace(unix.PTRACE_INTERRUPT, tid, 0, nil) // or the next request fails too
			request = unix.PTRACE_CONT
		case info.Code>>8 != unix.PTRACE_EVENT_STOP:
			if b.thread.signal = info.Signo; request == unix.PTRACE_SYSCALL {
				return ErrBusy
			}
			fallthrough
		case request == unix.PTRACE_CONT:
			return ptrace(unix.PTRACE_GETREGS, tid, 0, unsafe.Pointer(regs))
		}
	}
}

func (b *Borrowed) await() (info unix.Siginfo, err error) {
	const patience = 500 * time.Millisecond
	t, tid := b.pause.tracer, b.thread.ID
	for start := time.Now(); ptrace(unix.PTRACE_GETSIGINFO, tid, 0, unsafe.Pointer(&info)) != nil; t.progress() {
		if waited := time.Since(start); waited > 5*time.Millisecond && t.process.threadEnded(tid) {
			return info, ErrExited
		} else if waited > patience {
			return info, fmt.Errorf("thread %d gets no CPU, as in a cgroup that is frozen or throttled", tid)
		}
		nap(10*time.Microsecond + time.Since(start)/16)
	}
	return info, nil
}

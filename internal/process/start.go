package process

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
)

// HoldAtStart is for the thread that has just started a child with SysProcAttr.Ptrace. It lets the
// loader map the libraries, and leaves the child stopped by SIGSTOP before any of them or the
// program has run. Unless it gives an error, SIGCONT then lets it go on.
func HoldAtStart(pid int) (err error) {
	s := starter{pid: pid}
	if err = s.await(); err == nil {
		// A breakpoint that was left would end it all the same.
		_ = unix.PtraceSetOptions(pid, unix.PTRACE_O_EXITKILL)
		err = s.runLoader()
	}
	signal := unix.SIGSTOP
	if err != nil {
		signal = 0
	}
	_, _, _ = unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(pid), 0, uintptr(signal), 0, 0) // it may have exited
	if err == nil {
		err = s.await()
	}
	return err
}

// CheckTracingChildren says why a child with SysProcAttr.Ptrace would not start, if that is so.
func CheckTracingChildren() error {
	if !errors.Is(withTracedChild(func(int) {}), unix.EPERM) {
		return nil
	}
	return branch.WithRemedy(errors.New("branchd may not trace the command, as when Yama's ptrace_scope is 2 or 3, or under a debugger or a seccomp filter"),
		"run with sudo, and under neither of those")
}

// withTracedChild calls f as the tracer of a child that never runs.
func withTracedChild(f func(pid int)) (err error) {
	onThrowawayThread(func() {
		var child *os.Process
		child, err = os.StartProcess("/proc/self/exe", []string{"branchd"}, &os.ProcAttr{Sys: &syscall.SysProcAttr{Ptrace: true, Pdeathsig: unix.SIGKILL}})
		if err == nil {
			f(child.Pid)
			_ = child.Kill()
			_, _ = child.Wait()
		}
	})
	return err
}

type starter struct{ pid int }

// await leaves an exit for whoever waits for the child.
func (s starter) await() error {
	for {
		var info unix.Siginfo
		const trapped, stopped = 4, 5 // CLD_TRAPPED, CLD_STOPPED
		switch err := unix.Waitid(unix.P_PID, s.pid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil); {
		case errors.Is(err, unix.EINTR):
		case err == nil && info.Code != trapped && info.Code != stopped:
			return ErrExited
		default:
			return err
		}
	}
}

// runLoader stops where the loader tells debuggers that it is done, or else at the program's entry.
// glibc's tells them of its start too.
func (s starter) runLoader() error {
	const atBase, atEntry = 7, 9
	vector, err := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", s.pid))
	if err != nil {
		return err
	}
	values := map[uint64]uint64{}
	for entry := range slices.Chunk(vector[:len(vector)/16*16], 16) {
		values[binary.NativeEndian.Uint64(entry)] = binary.NativeEndian.Uint64(entry[8:])
	}
	if values[atBase] == 0 {
		return nil
	}
	entry, tells := values[atEntry], s.debugHook(values[atBase])
	for range 2 {
		at, err := s.runTo(entry, tells)
		if err != nil || at == entry {
			return err
		}
	}
	return nil
}

// debugHook gives the address of _dl_debug_state, or 0.
func (s starter) debugHook(base uint64) uint64 {
	p, err := Open(s.pid)
	if err != nil {
		return 0
	}
	defer p.Close()
	regions, _ := p.Regions()
	i := slices.IndexFunc(regions, func(r Region) bool { return uint64(r.Start) == base })
	if i < 0 {
		return 0
	}
	file, err := p.OpenMapped(regions[i].Mapping)
	if err != nil {
		return 0
	}
	defer file.Close()
	loader, err := elf.NewFile(file) // it is about to run with branchd's rights, and so is trusted
	if err != nil {
		return 0
	}
	symbols, _ := loader.DynamicSymbols()
	if i = slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "_dl_debug_state" }); i < 0 {
		return 0
	}
	return base + symbols[i].Value
}

// runTo takes one step, and then runs to one of some addresses. It passes over 0.
func (s starter) runTo(addresses ...uint64) (at uint64, err error) {
	if err := s.resume(unix.PTRACE_SINGLESTEP); err != nil {
		return 0, err
	}
	for _, address := range slices.DeleteFunc(addresses, func(a uint64) bool { return a == 0 }) {
		old := make([]byte, 1)
		if _, err := unix.PtracePeekText(s.pid, uintptr(address), old); err != nil {
			return 0, err
		}
		if _, err := unix.PtracePokeText(s.pid, uintptr(address), []byte{0xcc}); err != nil { // int3
			return 0, err
		}
		defer func() { _, _ = unix.PtracePokeText(s.pid, uintptr(address), old) }() // it may have exited
	}
	var regs registers
	if err := errors.Join(s.resume(unix.PTRACE_CONT), ptrace(unix.PTRACE_GETREGS, s.pid, 0, unsafe.Pointer(&regs))); err != nil {
		return 0, err
	}
	thread := Thread{ID: s.pid}
	return regs[regPC] - 1, thread.SetPC(regs[regPC] - 1)
}

// resume goes on to the next trap, and passes other signals on.
func (s starter) resume(request int) error {
	for signal := int32(0); ; {
		if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(s.pid), 0, uintptr(signal), 0, 0); errno != 0 {
			return ErrExited
		}
		if err := s.await(); err != nil {
			return err
		}
		var info unix.Siginfo
		_ = ptrace(unix.PTRACE_GETSIGINFO, s.pid, 0, unsafe.Pointer(&info)) // a stop by job control has none
		if signal = info.Signo; signal == int32(unix.SIGTRAP) {
			return nil
		}
	}
}

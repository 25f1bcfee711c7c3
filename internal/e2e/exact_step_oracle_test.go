//go:build amd64

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The oracle for exact counts single-steps a program, and shares no code with branchd.
//
// A step takes tens of microseconds, and the loader alone has 100,000. So when the program stays
// outside the watched code, all of that is filled with int3 and the program runs freely. Its next
// instruction there traps, and the code is put back. Only a process's first thread is followed,
// so no other may run watched code.

// A codePlace is an ELF address in a binary, which goes by its base name.
type codePlace struct {
	binary  string
	address uint64
}

// A stepTally is what the oracle saw in watched code.
type stepTally struct {
	// jumps has taken and not taken.
	jumps map[codePlace][2]uint64
	// arrivals counts how often control came to each instruction, by the address of the direct jump that led there, or else by 0.
	arrivals map[codePlace]map[uint64]uint64
}

// A stepResult has the whole life of a program, and the part between its first two reads of stdin.
type stepResult struct {
	whole, window stepTally
	stdout        string
	steps         int
}

type oracle struct {
	stepResult
	t       *testing.T
	watched []*watchedBinary
	reads   int
}

// stepProgram runs a command to its end. Its stdin has two lines, and its children may not wait for it.
func stepProgram(t *testing.T, cmd *exec.Cmd, watched []*watchedBinary) stepResult {
	o := &oracle{t: t, watched: watched}
	for _, tally := range []*stepTally{&o.whole, &o.window} {
		*tally = stepTally{map[codePlace][2]uint64{}, map[codePlace]map[uint64]uint64{}}
	}
	dir := openDir(t)
	writeFile(t, filepath.Join(dir, "stdin"), "\n\n")
	stdin, err := os.Open(filepath.Join(dir, "stdin"))
	check(t, err)
	defer stdin.Close()
	stdout, err := os.Create(filepath.Join(dir, "stdout"))
	check(t, err)
	defer stdout.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer keepToOneCPU(t)()
	check(t, cmd.Start())
	defer func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }()
	p := &tracee{oracle: o, processImage: openImage(t, cmd.Process.Pid), pid: cmd.Process.Pid}
	p.wait()
	check(t, unix.PtraceSetOptions(p.pid, unix.PTRACE_O_EXITKILL|unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_TRACEFORK|unix.PTRACE_O_TRACEEXEC))
	p.findBinaries(watched)
	p.arrive(0)
	p.follow()
	o.stdout = readFile(t, stdout.Name())
	return o.stepResult
}

// keepToOneCPU binds this thread and its children, so that a step wakes no other CPU.
func keepToOneCPU(t *testing.T) (undo func()) {
	var before, one unix.CPUSet
	check(t, unix.SchedGetaffinity(0, &before))
	for cpu := 0; one.Count() == 0; cpu++ {
		if before.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	check(t, unix.SchedSetaffinity(0, &one))
	return func() { check(t, unix.SchedSetaffinity(0, &before)) }
}

func (o *oracle) count(add func(stepTally)) {
	if add(o.whole); o.reads == 1 {
		add(o.window)
	}
}

// A tracee is one process of the program.
type tracee struct {
	*oracle
	*processImage
	pid       int
	status    unix.WaitStatus
	registers unix.PtraceRegs
	// signal is to be delivered as it goes on.
	signal unix.Signal
	gone   bool
}

func (p *tracee) wait() {
	// Raw calls spare each step a turn of Go's scheduler.
	for errno := unix.EINTR; errno != 0; {
		_, _, errno = unix.RawSyscall6(unix.SYS_WAIT4, uintptr(p.pid), uintptr(unsafe.Pointer(&p.status)), unix.WALL, 0, 0, 0)
		if errno != 0 && errno != unix.EINTR {
			p.t.Fatal(errno)
		}
	}
	if p.gone = !p.status.Stopped(); !p.gone {
		if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_GETREGS, uintptr(p.pid), 0, uintptr(unsafe.Pointer(&p.registers)), 0, 0); errno != 0 {
			p.t.Fatal(errno)
		}
	} else if p.status.ExitStatus() != 0 {
		p.t.Fatalf("the stepped program ended with status %#x", p.status)
	}
}

func (p *tracee) follow() {
	defer p.memory.Close()
	for outside := 0; !p.gone; {
		if _, watched := p.place(p.registers.Rip); watched {
			outside = 0
		} else if outside++; outside > p.patience() {
			p.runFreely()
			continue
		}
		p.step()
	}
}

// resume goes on to the next trap or signal, and reports whether it is a trap. A forked child is followed to its end meanwhile.
func (p *tracee) resume(request int) (trapped bool) {
	for {
		if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(p.pid), 0, uintptr(p.signal), 0, 0); errno != 0 {
			p.t.Fatal(errno)
		}
		p.signal = 0
		switch p.wait(); {
		case p.gone:
			return false
		case p.status.TrapCause() == unix.PTRACE_EVENT_FORK:
			p.followChild()
		case p.status.TrapCause() == unix.PTRACE_EVENT_EXEC:
			check(p.t, unix.PtraceDetach(p.pid))
			p.gone = true
			return false
		case p.status.StopSignal()&0x7f == unix.SIGTRAP:
			return true
		case p.status.StopSignal() != unix.SIGCHLD && p.status.StopSignal() != unix.SIGURG: // no program here needs those
			p.signal = p.status.StopSignal()
			return false
		}
	}
}

func (p *tracee) followChild() {
	pid, err := unix.PtraceGetEventMsg(p.pid)
	check(p.t, err)
	child := &tracee{oracle: p.oracle, processImage: openImage(p.t, int(pid)), pid: int(pid)}
	child.wait()
	child.findBinaries(p.watched)
	child.fill(false)
	child.follow()
}

// step runs one instruction, or enters the handler of a signal.
func (p *tracee) step() {
	before, entersHandler := p.registers, p.signal != 0
	code := p.instructionAt(before.Rip)
	isSyscall := !entersHandler && bytes.HasPrefix(code, []byte{0x0f, 0x05})
	if isSyscall {
		p.noteSyscall(before.Rax)
	}
	if p.steps++; !p.resume(unix.PTRACE_SINGLESTEP) {
		return
	}
	from, watched := p.place(before.Rip)
	switch jump := recognizeJump(code); {
	case isSyscall && before.Rax == unix.SYS_RT_SIGRETURN: // control had come there before the signal
	case isSyscall && before.Rax == unix.SYS_MMAP:
		p.findBinaries(p.watched)
		p.arrive(0)
	case entersHandler || !watched || jump.length == 0:
		p.arrive(0)
	case !jump.conditional:
		p.arrive(from.address)
	default:
		p.countJump(from, jump, &before)
	}
}

func (p *tracee) countJump(at codePlace, jump plainJump, before *unix.PtraceRegs) {
	// The flags tell the outcomes apart even where both lead to one place.
	outcome, next, by := 1, before.Rip+jump.length, uint64(0)
	if jump.holds(before.Eflags) {
		outcome, next, by = 0, next+jump.distance, at.address
	}
	if next != p.registers.Rip {
		p.t.Fatalf("the jump at %x went to %#x, not %#x", at, p.registers.Rip, next)
	}
	p.count(func(tally stepTally) {
		counts := tally.jumps[at]
		counts[outcome]++
		tally.jumps[at] = counts
	})
	p.arrive(by)
}

func (p *tracee) arrive(by uint64) {
	if at, watched := p.place(p.registers.Rip); watched {
		p.count(func(tally stepTally) {
			if tally.arrivals[at] == nil {
				tally.arrivals[at] = map[uint64]uint64{}
			}
			tally.arrivals[at][by]++
		})
	}
}

func (p *tracee) noteSyscall(number uint64) {
	if number == unix.SYS_READ && p.registers.Rdi == 0 {
		p.reads++
	}
}

// runFreely runs up to the next watched instruction.
func (p *tracee) runFreely() {
	p.fill(true)
	for inSyscall, number := false, uint64(0); ; {
		trapped := p.resume(unix.PTRACE_SYSCALL)
		if p.gone {
			return
		} else if !trapped {
			continue
		}
		if p.status.StopSignal() == unix.SIGTRAP {
			p.registers.Rip-- // back over the int3
			check(p.t, unix.PtraceSetRegs(p.pid, &p.registers))
			p.arrive(0)
			break
		}
		if inSyscall = !inSyscall; inSyscall {
			number = p.registers.Orig_rax
			p.noteSyscall(number)
		} else if _, watched := p.place(p.registers.Rip); watched { // back from a handler
			break
		} else if number == unix.SYS_MMAP && p.findBinaries(p.watched) {
			p.fill(true)
		}
	}
	p.fill(false)
}

// A plainJump is a jmp or a jcc with a distance. Its length is 0 for any other instruction.
type plainJump struct {
	length, distance uint64
	conditional      bool
	condition        byte
}

func recognizeJump(whole []byte) (j plainJump) {
	code := whole
	for len(code) > 6 && (code[0] == 0x2e || code[0] == 0x3e || code[0] == 0xf2) { // hints, bnd
		code = code[1:]
	}
	opcode, size := 1, 1
	switch {
	case code[0]&0xf0 == 0x70:
		j.conditional, j.condition = true, code[0]&0xf
	case code[0] == 0x0f && code[1]&0xf0 == 0x80:
		j.conditional, j.condition, opcode, size = true, code[1]&0xf, 2, 4
	case code[0] == 0xe9:
		size = 4
	case code[0] != 0xeb:
		return j
	}
	j.length, j.distance = uint64(len(whole)-len(code)+opcode+size), uint64(int8(code[opcode+size-1]))
	for i := size - 2; i >= 0; i-- {
		j.distance = j.distance<<8 | uint64(code[opcode+i])
	}
	return j
}

func (j plainJump) holds(flags uint64) bool {
	carry, parity, zero, sign, overflow := flags, flags>>2, flags>>6, flags>>7, flags>>11
	tests := [8]uint64{overflow, carry, zero, carry | zero, sign, parity, sign ^ overflow, zero | (sign ^ overflow)}
	return (tests[j.condition/2]^uint64(j.condition))&1 == 1
}

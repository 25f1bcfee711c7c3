package e2e

import (
	"debug/elf"
	"errors"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
)

// A takenBranch is one entry of the kernel's, struct perf_branch_entry.
type takenBranch struct{ From, To, Flags uint64 }

const flagMispredicted, flagPredicted = 1, 2

// singleStep follows a waiting program's main thread from main.begin to main.end, and
// returns the branches that it takes, oldest first. It predicts that each goes as last time.
func singleStep(t *testing.T, s *service) (trace []takenBranch) {
	file, err := elf.Open(s.cmd.Path)
	check(t, err)
	defer file.Close()
	symbols, err := file.Symbols()
	check(t, err)
	addressOf := func(name string) uint64 {
		return symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })].Value
	}
	begin, end := addressOf("main.begin"), addressOf("main.end")

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pid := s.cmd.Process.Pid
	// On one CPU, a step wakes no other.
	var before, one unix.CPUSet
	check(t, unix.SchedGetaffinity(0, &before))
	for cpu := 0; one.Count() == 0; cpu++ {
		if before.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	check(t, errors.Join(unix.SchedSetaffinity(0, &one), unix.SchedSetaffinity(pid, &one)))
	defer func() { check(t, unix.SchedSetaffinity(0, &before)) }()
	stopped := func() uint64 {
		var status unix.WaitStatus
		var registers unix.PtraceRegs
		_, err := unix.Wait4(pid, &status, unix.WALL, nil)
		check(t, err)
		check(t, unix.PtraceGetRegs(pid, &registers))
		return registers.PC()
	}
	check(t, unix.PtraceAttach(pid))
	at := stopped()
	defer func() { check(t, unix.PtraceDetach(pid)) }()
	_, err = s.input.Write([]byte{'\n'})
	check(t, err)

	code, went := map[uint64]x86.Instruction{}, map[uint64]uint64{}
	for begun := false; at != end; {
		in, known := code[at]
		if !known {
			text := make([]byte, 15)
			n, _ := unix.PtracePeekText(pid, uintptr(at), text) // short at the end of a mapping
			in, _ = x86.First(text[:n], object.Address(at))
			code[at] = in
		}
		check(t, unix.PtraceSingleStep(pid))
		next := stopped()
		begun = begun || at == begin
		// A string instruction repeats in place, and a jump may go to the next instruction.
		if begun && (next != uint64(in.Next()) && next != at || in.Kind == x86.Jump || in.Kind == x86.IndirectJump) {
			flags := uint64(flagMispredicted)
			if went[at] == next {
				flags = flagPredicted
			}
			trace = append(trace, takenBranch{at, next, flags})
		}
		went[at], at = next, next
	}
	return trace
}

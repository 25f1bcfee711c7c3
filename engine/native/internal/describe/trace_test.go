package describe

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/regular"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A program is a binary of which the functions with some names are counted.
type program struct {
	Binary
	// retries are the jumps of functions to their own start, as after Go has grown a stack.
	retries map[object.Address]int
	jumps   []x86.Instruction
}

func load(t testing.TB, path, chosen string) *program {
	file, err := os.Open(path)
	check(t, err)
	t.Cleanup(func() { file.Close() })
	parsed, err := elf.NewFile(file)
	check(t, err)
	symbols, err := parsed.Symbols()
	check(t, err)
	symbols = slices.DeleteFunc(symbols, func(s elf.Symbol) bool { return elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Size == 0 })
	slices.SortFunc(symbols, func(a, b elf.Symbol) int { return int(a.Value) - int(b.Value) })
	code, err := object.OpenFile(file)
	check(t, err)
	p, pattern := &program{retries: map[object.Address]int{}, Binary: Binary{File: file, Mapping: process.Mapping{Path: path}, OpenSource: regular.Open}}, regexp.MustCompile(chosen)
	for _, s := range slices.CompactFunc(symbols, func(a, b elf.Symbol) bool { return a.Value == b.Value }) {
		f, bytes := Function{Start: object.Address(s.Value), Size: s.Size}, make([]byte, s.Size)
		check(t, code.ReadLoaded(bytes, f.Start))
		if !pattern.MatchString(s.Name) {
			continue
		}
		decoded, err := x86.Decode(bytes, f.Start)
		if err != nil {
			continue
		}
		for _, in := range decoded.Instructions {
			if in.Kind == x86.Conditional {
				f.Jumps, p.jumps = append(f.Jumps, in.Address), append(p.jumps, in)
			} else if in.Kind == x86.Jump && in.Target == f.Start {
				p.retries[in.Address] = len(p.Functions)
			}
		}
		p.Functions = append(p.Functions, f)
	}
	return p
}

func (p *program) zeros() Tally {
	return Tally{Calls: make([]uint64, len(p.Functions)), Jumps: make([][2]uint64, len(p.jumps)), Evidence: "exact"}
}

// trace runs a program with a breakpoint on each jump and entry. They must all run in its first thread.
func (p *program) trace(t testing.TB) Tally {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.Command(p.Mapping.Path)
	cmd.Env, cmd.SysProcAttr = []string{"GODEBUG=asyncpreemptoff=1"}, &syscall.SysProcAttr{Ptrace: true, Pdeathsig: syscall.SIGKILL}
	check(t, cmd.Start())
	defer func() { _ = cmd.Process.Release() }()
	pid, tally := cmd.Process.Pid, p.zeros()
	wait := func() (status syscall.WaitStatus) {
		_, err := syscall.Wait4(pid, &status, 0, nil)
		check(t, err)
		return status
	}
	wait()
	base := loadBase(t, pid, uint64(p.Functions[0].Start))
	swap := func(at uint64, b byte) byte {
		old := make([]byte, 1)
		_, err := syscall.PtracePeekText(pid, uintptr(at), old)
		check(t, err)
		_, err = syscall.PtracePokeText(pid, uintptr(at), []byte{b})
		check(t, err)
		return old[0]
	}
	const int3 = 0xcc
	jumps, entries, saved := map[uint64]int{}, map[uint64]int{}, map[uint64]byte{}
	for i, f := range p.Functions {
		at := base + uint64(f.Start)
		entries[at], saved[at] = i, swap(at, int3)
	}
	retries := map[uint64]int{}
	for address, i := range p.retries {
		at := base + uint64(address)
		retries[at], saved[at] = i, swap(at, int3)
	}
	for i, in := range p.jumps {
		jumps[base+uint64(in.Address)] = i
		swap(base+uint64(in.Address), int3)
	}
	for {
		check(t, syscall.PtraceCont(pid, 0))
		if status := wait(); !status.Stopped() || status.StopSignal() != syscall.SIGTRAP {
			if status.Exited() {
				return tally
			}
			t.Fatalf("the program has status %#x", status)
		}
		var regs syscall.PtraceRegs
		check(t, syscall.PtraceGetRegs(pid, &regs))
		at := regs.Rip - 1
		if i, isEntry := entries[at]; isEntry {
			tally.Calls[i]++
		}
		if i, again := retries[at]; again {
			tally.Calls[i]--
		}
		i, isJump := jumps[at]
		switch regs.Rip = at; {
		case !isJump:
		case p.jumps[i].Condition.Taken(regs.Eflags):
			tally.Jumps[i][0]++
			regs.Rip = base + uint64(p.jumps[i].Target)
		default:
			tally.Jumps[i][1]++
			regs.Rip = base + uint64(p.jumps[i].Next())
		}
		if check(t, syscall.PtraceSetRegs(pid, &regs)); !isJump {
			swap(at, saved[at])
			check(t, syscall.PtraceSingleStep(pid))
			wait()
			swap(at, int3)
		}
	}
}

// loadBase is 0 unless the program is position-independent, and so has lower addresses than its first mapping.
func loadBase(t testing.TB, pid int, address uint64) (base uint64) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	check(t, err)
	if _, err = fmt.Sscanf(string(maps), "%x-", &base); err != nil || base <= address {
		return 0
	}
	return base
}

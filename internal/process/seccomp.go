package process

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
)

// A filter is the seccomp programs of a thread.
type filter []*bpf.VM

// filterOf is for the tracer of a stopped thread.
func (p *Process) filterOf(tid int) (f filter, err error) {
	if status, err := p.statusIn(threadDir(tid)); err != nil || !status.filtered {
		return nil, err
	}
	for {
		var raw [unix.BPF_MAXINSNS]bpf.RawInstruction // laid out as struct sock_filter
		n, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_SECCOMP_GET_FILTER, uintptr(tid), uintptr(len(f)), uintptr(unsafe.Pointer(&raw)), 0, 0)
		if errno == unix.ENOENT && f != nil {
			return f, nil
		} else if errno != 0 {
			return nil, branch.WithRemedy(fmt.Errorf("its seccomp filter cannot be read (%w), and might end it for a call that counters need", errno),
				"run branchd with CAP_SYS_ADMIN, and under no such filter itself")
		}
		program, _ := bpf.Disassemble(raw[:n]) // what is not understood fails below
		vm, err := bpf.NewVM(program)
		if err != nil {
			return nil, fmt.Errorf("its seccomp filter is not understood: %w", err)
		}
		f = append(f, vm)
	}
}

// ErrFiltered reports a system call that a process may not make.
var ErrFiltered = errors.New("its seccomp filter does not allow a system call that counters need")

func (f filter) allows(c Call, next Address) error {
	// This is struct seccomp_data. The interpreter is for packets, and so reads each 32 bits big-endian.
	var data []byte
	for _, word := range append([]uint64{c.Number | unix.AUDIT_ARCH_X86_64<<32, uint64(next)}, c.Args[:]...) {
		data = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(data, uint32(word)), uint32(word>>32))
	}
	for _, vm := range f {
		verdict, err := vm.Run(data)
		if action := uint32(verdict) & unix.SECCOMP_RET_ACTION_FULL; err != nil || action != unix.SECCOMP_RET_ALLOW && action != unix.SECCOMP_RET_LOG {
			return fmt.Errorf("%w (number %d)", ErrFiltered, c.Number)
		}
	}
	return nil
}

package sampler

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/perfrecord"
)

// Events are opened with the bare system call, as go-perf lacks inherit_thread.

const (
	callingThread     = 0
	anyThread, anyCPU = -1, -1

	bitInheritThread = 1 << 35
	// changeBits ask for the records of mappings, execs, forks and exits.
	changeBits = unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask

	topBytes = 64
	// ordinarySample is the size of a sample with a stack of common depth, and no copy of it. A record holds 64 KiB.
	ordinarySample, maxStackCopy = 768, 62 << 10
)

// An event is an open perf event.
type event struct {
	fd      int
	purpose purpose
}

type purpose int

const (
	forChanges purpose = iota
	forTime
	forBranches
	// forReference takes no samples, and is never kept waiting, so it runs for all the CPU time.
	forReference
)

// perfEventOpen is replaced by tests, with hardware that the machine lacks.
var perfEventOpen = unix.PerfEventOpen

// changeAttr describes an event that reports changes and takes no samples.
func changeAttr() unix.PerfEventAttr {
	return unix.PerfEventAttr{
		Type:        unix.PERF_TYPE_SOFTWARE,
		Config:      unix.PERF_COUNT_SW_DUMMY,
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ID,
		Clockid:     unix.CLOCK_MONOTONIC, // eBPF's clock
		Bits: changeBits | unix.PerfBitDisabled | unix.PerfBitInherit | unix.PerfBitSampleIDAll |
			unix.PerfBitUseClockID | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}
}

// generalRegisters has the machines whose stacks are unwound.
var generalRegisters = map[string]uint64{"amd64": perfrecord.General, "arm64": perfrecord.GeneralARM64}

// samplingAttr describes an event that samples CPU time.
func (c clock) samplingAttr() unix.PerfEventAttr {
	attr := changeAttr()
	attr.Bits &^= changeBits
	attr.Config = unix.PERF_COUNT_SW_CPU_CLOCK
	attr.Sample = uint64(c.interval)
	attr.Sample_type |= unix.PERF_SAMPLE_CALLCHAIN
	attr.Read_format = readTimes
	if c.userOnly {
		attr.Bits |= unix.PerfBitExcludeCallchainKernel
	} else {
		attr.Bits &^= unix.PerfBitExcludeKernel
	}
	if c.countsLost {
		attr.Read_format |= unix.PERF_FORMAT_LOST
	}
	if attr.Sample_regs_user = generalRegisters[runtime.GOARCH]; attr.Sample_regs_user != 0 {
		attr.Sample_type |= unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER
		attr.Sample_stack_user = topBytes
	}
	return attr
}

// inheritBits say whether events pass to child processes.
func (s *Sampler) inheritBits() uint64 {
	if s.Children {
		return 0
	}
	return s.clock.threadBits()
}

// threadBits keep an event from passing to child processes, where the kernel can.
func (c clock) threadBits() uint64 {
	if c.threadsOnly {
		return bitInheritThread
	}
	return 0
}

func openEvent(attr *unix.PerfEventAttr, thread, cpu int) (int, error) {
	attr.Size = uint32(unsafe.Sizeof(*attr))
	fd, err := perfEventOpen(attr, thread, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	return fd, os.NewSyscallError("perf_event_open", err)
}

// open opens a disabled event, which is closed with the sampler.
func (s *Sampler) open(attr unix.PerfEventAttr, thread, cpu int) (int, error) {
	fd, err := openEvent(&attr, thread, cpu)
	if err != nil {
		return fd, err
	}
	e := event{fd: fd}
	if attr.Sample != 0 {
		e.purpose = forTime
	}
	s.events = append(s.events, e)
	return fd, nil
}

// openInto opens a disabled event that writes to a ring.
func (s *Sampler) openInto(r *ring, attr unix.PerfEventAttr, thread int) (int, error) {
	if attr.Sample_stack_user != 0 {
		attr.Sample_stack_user = r.stackCopy
	}
	r.layout = perfrecord.LayoutOf(attr)
	fd, err := s.open(attr, thread, r.cpu)
	if err != nil {
		return fd, err
	}
	return fd, os.NewSyscallError("PERF_EVENT_IOC_SET_OUTPUT", unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, r.fd))
}

func (s *Sampler) disable() {
	for _, e := range s.events {
		_ = unix.IoctlSetInt(e.fd, unix.PERF_EVENT_IOC_DISABLE, 0) // closing it follows in any case
	}
}

// closeEvents closes all but the first keep events.
func (s *Sampler) closeEvents(keep int) {
	for _, e := range s.events[keep:] {
		unix.Close(e.fd)
	}
	s.events = s.events[:keep]
}

// eventID gives the id that the samples of an event and of its inherited copies carry.
func eventID(fd int) (uint64, error) {
	var id uint64
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.PERF_EVENT_IOC_ID, uintptr(unsafe.Pointer(&id))); errno != 0 {
		return 0, os.NewSyscallError("PERF_EVENT_IOC_ID", errno)
	}
	return id, nil
}

package bpf

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"
)

// An Unwinder takes the stacks of any number of processes, its members, at the ticks of the
// events that it is attached to. Of any other process it reads only the id.
// Drain is for one goroutine at a time, and the rest is safe for concurrent use.
type Unwinder struct {
	objects stacksObjects
	links   []link.Link
	reader  *ringbuf.Reader
	raw     ringbuf.Record
}

// LoadUnwinder loads the programs, for CPUs whose numbers are below cpus, with a ring of at
// least ringSize bytes. It needs Linux 5.15 and the kernel's BTF. The error wraps
// os.ErrPermission if rights are missing, and errors.ErrUnsupported if the machine cannot run them.
func LoadUnwinder(cpus, ringSize int) (*Unwinder, error) {
	u := &Unwinder{}
	if err := classify(u.load(cpus, ringSize)); err != nil {
		u.Close()
		return nil, err
	}
	return u, nil
}

var errArchitecture = fmt.Errorf("the programs are for amd64, not %s: %w", runtime.GOARCH, errors.ErrUnsupported)

// classify turns an error of loading into one of the two that callers know.
func classify(err error) error {
	switch {
	case errors.Is(err, unix.EPERM):
		// The library's text blames the locked-memory limit, which is rarely the cause.
		return os.NewSyscallError("bpf", unix.EPERM)
	case errors.Is(err, ebpf.ErrNotSupported), errors.Is(err, unix.EINVAL):
		return fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	return err
}

// ringBytes rounds a size up to one that a ring may have.
func ringBytes(size int) uint32 {
	const smallest, largest = 64 << 10, 64 << 20
	rounded := smallest
	for rounded < size && rounded < largest {
		rounded *= 2
	}
	return uint32(rounded)
}

func (u *Unwinder) load(cpus, ringSize int) error {
	if runtime.GOARCH != "amd64" {
		return errArchitecture
	}
	spec, err := loadStacks()
	if err != nil {
		return err
	}
	var namespace unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &namespace); err != nil {
		return fmt.Errorf("cannot find branchd's pid namespace: %w", err)
	}
	if err := spec.Variables[stacksVarOwnNamespace].Set(uint32(namespace.Ino)); err != nil {
		return err
	}
	spec.Maps[stacksMapScratch].MaxEntries = uint32(cpus)
	spec.Maps[stacksMapRecords].MaxEntries = ringBytes(ringSize)
	if err := spec.LoadAndAssign(&u.objects, nil); err != nil {
		return err
	}
	for name, program := range map[string]*ebpf.Program{
		"sched_process_fork": u.objects.BranchdFork, "sched_process_exec": u.objects.BranchdExec, "sched_process_exit": u.objects.BranchdExit,
	} {
		attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: name, Program: program})
		if err != nil {
			return err
		}
		u.links = append(u.links, attached)
	}
	if u.reader, err = ringbuf.NewReader(u.objects.Records); err != nil {
		return err
	}
	u.reader.SetDeadline(time.Unix(1, 0)) // long past, so reads never wait
	return nil
}

// Attach takes a stack at each overflow of a perf event, until the event is closed.
func (u *Unwinder) Attach(event int) error { return attachToEvent(event, u.objects.BranchdSample) }

func attachToEvent(event int, program *ebpf.Program) error {
	return os.NewSyscallError("PERF_EVENT_IOC_SET_BPF", unix.IoctlSetInt(event, unix.PERF_EVENT_IOC_SET_BPF, program.FD()))
}

// Drain visits the stacks that are queued now, without waiting.
func (u *Unwinder) Drain(visit func(*Stack)) error {
	return drain(u.reader, &u.raw, func(raw []byte) error {
		stack, err := decodeStack(raw)
		if err == nil {
			visit(stack)
		}
		return err
	})
}

func drain(reader *ringbuf.Reader, raw *ringbuf.Record, visit func([]byte) error) error {
	for left := reader.AvailableBytes(); left > 0 && reader.AvailableBytes() > 0; {
		err := reader.ReadInto(raw)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			continue // left over from the last time that the ring ran dry
		}
		if err == nil {
			left -= len(raw.RawSample)
			err = visit(raw.RawSample)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Close releases the programs and their maps.
func (u *Unwinder) Close() {
	for _, attached := range u.links {
		attached.Close()
	}
	if u.reader != nil {
		u.reader.Close()
	}
	u.objects.Close()
}

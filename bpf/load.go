package bpf

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"
)

// tryLoad calls load on the machines where a program can run, and says what kind of failure it met.
func tryLoad(load func() error, machines ...string) error {
	if !slices.Contains(machines, runtime.GOARCH) {
		return fmt.Errorf("the program is not for %s: %w", runtime.GOARCH, errors.ErrUnsupported)
	}
	err := load()
	switch {
	case errors.Is(err, unix.EPERM):
		// The library's text blames the locked-memory limit, which is rarely the cause.
		return os.NewSyscallError("bpf", unix.EPERM)
	case errors.Is(err, ebpf.ErrNotSupported), errors.Is(err, unix.EINVAL), errors.Is(err, unix.EOPNOTSUPP):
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

// prepare reads an object that includes task.h.
func prepare(read func() (*ebpf.CollectionSpec, error)) (*ebpf.CollectionSpec, error) {
	spec, err := read()
	if err != nil {
		return nil, err
	}
	var namespace unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &namespace); err != nil {
		return nil, fmt.Errorf("cannot find branchd's pid namespace: %w", err)
	}
	return spec, spec.Variables[stacksVarOwnNamespace].Set(uint32(namespace.Ino))
}

func attachToEvent(event int, program *ebpf.Program) error {
	return os.NewSyscallError("PERF_EVENT_IOC_SET_BPF", unix.IoctlSetInt(event, unix.PERF_EVENT_IOC_SET_BPF, program.FD()))
}

// newReader returns one whose reads never wait.
func newReader(ring *ebpf.Map) (*ringbuf.Reader, error) {
	reader, err := ringbuf.NewReader(ring)
	if err == nil {
		reader.SetDeadline(time.Unix(1, 0))
	}
	return reader, err
}

// drain visits the records that a ring has now.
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

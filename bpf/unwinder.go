package bpf

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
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
	if err := tryLoad(func() error { return u.load(cpus, ringSize) }, "amd64", "arm64"); err != nil {
		u.Close()
		return nil, err
	}
	return u, nil
}

func (u *Unwinder) load(cpus, ringSize int) error {
	spec, err := prepare(loadStacks)
	if err == nil {
		err = fitMachine(spec)
	}
	if err != nil {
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
	u.reader, err = newReader(u.objects.Records)
	return err
}

// Attach takes a stack at each overflow of a perf event, until the event is closed.
func (u *Unwinder) Attach(event int) error { return attachToEvent(event, u.objects.BranchdSample) }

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

package bpf

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"
)

// A Target names a process as it sees itself, which holds wherever branchd runs.
type Target struct {
	// Device and Inode are those of its pid namespace, as stat gives them.
	Device, Inode uint64
	// PID is its id in that namespace.
	PID int
}

// A Record is one sample.
type Record struct {
	// Time is CLOCK_MONOTONIC, in nanoseconds.
	Time uint64
	// Thread is the thread's id in the target's pid namespace.
	Thread int
	// Tag is the one that was given to Attach.
	Tag int
	// SP, BP and R9 are the user registers, and Top the first words at SP, if known.
	SP, BP, R9 uint64
	Top        []uint64
	// Stack is the frame-pointer walk, leaf first.
	Stack []uint64
	// Locals holds, for each frame, the words at 40 and 32 bytes below its frame pointer.
	Locals [][2]uint64
	// BranchEntries is an array of struct perf_branch_entry. Only a collector from LoadBranches
	// gives it, and beside it only Time, Thread, Tag and the leaf of Stack.
	BranchEntries []byte
}

// A Collector gathers the samples of one process. It is not safe for concurrent use.
type Collector struct {
	kind     recordKind
	spec     *ebpf.CollectionSpec
	maps     stacksMaps
	programs map[int]*ebpf.Program // by tag
	ring     *ring
	inbox    inbox
}

// A recordKind is a program and the records that it sends.
type recordKind struct {
	program string
	size    int
	// decode copies what it needs. It gives the program's mark as the Tag.
	decode func(unsafe.Pointer) Record
}

var stackRecords = recordKind{stacksProgBranchdSample, int(unsafe.Sizeof(stacksRecord{})), func(raw unsafe.Pointer) Record {
	r := (*stacksRecord)(raw)
	return Record{
		Time: r.Time, Thread: int(r.Tid), Tag: int(r.Tag),
		SP: r.Sp, BP: r.Bp, R9: r.R9, Top: slices.Clone(r.Top[:r.TopWords]),
		Stack: slices.Clone(r.Stack[:r.Depth]), Locals: slices.Clone(r.Locals[:r.Depth]),
	}
}}

// Load loads the program, with a ring that holds about backlog samples. Collectors share
// rings, so that is of all their targets together. The error wraps os.ErrPermission if
// rights are missing, and errors.ErrUnsupported if the machine cannot run the program.
func Load(target Target, backlog int) (*Collector, error) {
	return newCollector(stackRecords, target, backlog)
}

func newCollector(kind recordKind, target Target, backlog int) (*Collector, error) {
	c := &Collector{kind: kind, programs: map[int]*ebpf.Program{}}
	if err := tryLoad(func() error { return c.load(target, backlog) }); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// tryLoad calls load where the programs can run, and says what kind of failure it met.
func tryLoad(load func() error) error {
	if runtime.GOARCH != "amd64" {
		return fmt.Errorf("the program is for amd64, not %s: %w", runtime.GOARCH, errors.ErrUnsupported)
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

func (c *Collector) load(target Target, backlog int) (err error) {
	// Only kernels before 5.11 need this, and there a failure shows below.
	_ = rlimit.RemoveMemlock()
	if c.spec, err = loadStacks(); err != nil {
		return err
	}
	if c.ring, err = joinRing(c.kind, backlog); err != nil {
		return err
	}
	c.spec.Maps[stacksMapRecords].MaxEntries = c.ring.records.MaxEntries()
	// Inside the kernel a device number is encoded otherwise than in stat.
	device := uint64(unix.Major(target.Device))<<20 | uint64(unix.Minor(target.Device))
	if err := errors.Join(
		c.spec.Variables["namespace_dev"].Set(device),
		c.spec.Variables["namespace_ino"].Set(target.Inode),
		c.spec.Variables["target_pid"].Set(uint32(target.PID)),
	); err != nil {
		return err
	}
	shared := ebpf.CollectionOptions{MapReplacements: map[string]*ebpf.Map{stacksMapRecords: c.ring.records}}
	if err := c.spec.LoadAndAssign(&c.maps, &shared); err != nil {
		return err
	}
	_, err = c.program(0)
	return err
}

// program returns the copy of the program that marks its records with tag. An
// attach cookie would not do: threads inherit an event's program but not its cookie.
func (c *Collector) program(tag int) (*ebpf.Program, error) {
	if program := c.programs[tag]; program != nil {
		return program, nil
	}
	var err error
	mark := c.ring.newRoute(&c.inbox, tag)
	// bpf_task_pt_regs needs Linux 5.15 and the kernel's BTF.
	for _, hasTaskRegs := range []uint32{1, 0} {
		if err := errors.Join(
			c.spec.Variables["tag"].Set(mark),
			c.spec.Variables["has_task_regs"].Set(hasTaskRegs),
		); err != nil {
			return nil, err
		}
		var program *ebpf.Program
		if program, err = c.loadProgram(c.kind.program); err == nil {
			c.programs[tag] = program
			return program, nil
		}
	}
	return nil, err
}

// loadProgram loads one of the object's programs, on the collector's maps.
func (c *Collector) loadProgram(name string) (*ebpf.Program, error) {
	spec := *c.spec
	spec.Programs = map[string]*ebpf.ProgramSpec{name: c.spec.Programs[name]}
	loaded, err := ebpf.NewCollectionWithOptions(&spec, ebpf.CollectionOptions{
		MapReplacements: map[string]*ebpf.Map{stacksMapRecords: c.maps.Records, stacksMapLost: c.maps.Lost},
	})
	if err != nil {
		return nil, err
	}
	defer loaded.Close()
	return loaded.DetachProgram(name), nil
}

// Attach runs the program on each overflow of a perf event, and of the events that
// later inherit from it, until the event is closed. Each new tag loads a program.
func (c *Collector) Attach(event, tag int) error {
	program, err := c.program(tag)
	if err != nil {
		return err
	}
	return os.NewSyscallError("PERF_EVENT_IOC_SET_BPF", unix.IoctlSetInt(event, unix.PERF_EVENT_IOC_SET_BPF, program.FD()))
}

// Drain visits the records that are queued now, without waiting.
func (c *Collector) Drain(visit func(Record)) error {
	records, err := c.ring.take(&c.inbox)
	for _, r := range records {
		visit(r)
	}
	return err
}

// Lost is the number of samples that found no room.
func (c *Collector) Lost() (uint64, error) {
	var lost uint64
	err := c.maps.Lost.Lookup(uint32(0), &lost)
	return lost + c.ring.dropped(&c.inbox), err
}

// Close releases the programs, and the ring if no other collector has it.
func (c *Collector) Close() {
	if c.ring != nil {
		c.ring.leave(&c.inbox)
		c.ring = nil
	}
	for _, program := range c.programs {
		program.Close()
	}
	c.maps.Close()
}

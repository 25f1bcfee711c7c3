package bpf

import (
	"slices"
	"unsafe"

	"github.com/cilium/ebpf"
)

// A Record is one sample of a hardware event.
type Record struct {
	// Time is CLOCK_MONOTONIC, in nanoseconds.
	Time uint64
	// PID and Thread are ids in branchd's namespace.
	PID, Thread int
	// Tag is the one that was given to Attach.
	Tag int
	// Address is the interrupted one.
	Address uint64
	// Entries is an array of struct perf_branch_entry. It is empty for an event that has none.
	Entries []byte
}

const recordSize = int(unsafe.Sizeof(branchesBranchRecord{}))

// decodeRecord gives the program's mark as the Tag.
func decodeRecord(raw []byte) (Record, error) {
	records := take[branchesBranchRecord](&raw, 1)
	if records == nil {
		return Record{}, errShortRecord
	}
	r := &records[0]
	return Record{r.Time, int(r.Pid), int(r.Thread), int(r.Tag), r.Ip, slices.Clone(r.Entries[:r.Size])}, nil
}

// A Collector gathers the branch records of some perf events. It is not safe for concurrent use.
type Collector struct {
	spec     *ebpf.CollectionSpec
	maps     branchesMaps
	programs map[int]*ebpf.Program // by tag
	ring     *ring
	inbox    inbox
}

// LoadCollector loads the program, with a ring that holds about backlog samples. Collectors
// share rings, so that is of all their events together. Its errors are as LoadUnwinder's.
func LoadCollector(backlog int) (*Collector, error) {
	c := &Collector{programs: map[int]*ebpf.Program{}}
	if err := tryLoad(func() error { return c.load(backlog) }, "amd64"); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Collector) load(backlog int) (err error) {
	if c.spec, err = prepare(loadBranches); err != nil {
		return err
	}
	if c.ring, err = joinRing(ringBytes(backlog * recordSize)); err != nil {
		return err
	}
	c.spec.Maps[branchesMapRecords].MaxEntries = c.ring.records.MaxEntries()
	shared := ebpf.CollectionOptions{MapReplacements: map[string]*ebpf.Map{branchesMapRecords: c.ring.records}}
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
	if err := c.spec.Variables[branchesVarTag].Set(c.ring.newRoute(&c.inbox, tag)); err != nil {
		return nil, err
	}
	program, err := c.loadProgram(branchesProgBranchdBranches)
	if err == nil {
		c.programs[tag] = program
	}
	return program, err
}

// loadProgram loads one of the object's programs, on the collector's maps.
func (c *Collector) loadProgram(name string) (*ebpf.Program, error) {
	spec := *c.spec
	spec.Programs = map[string]*ebpf.ProgramSpec{name: c.spec.Programs[name]}
	loaded, err := ebpf.NewCollectionWithOptions(&spec, ebpf.CollectionOptions{
		MapReplacements: map[string]*ebpf.Map{branchesMapRecords: c.maps.Records, branchesMapLost: c.maps.Lost},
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
	return attachToEvent(event, program)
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

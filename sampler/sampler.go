// Package sampler turns perf events into a stream, in time order, of user stacks
// and of the changes to address spaces that give their addresses a meaning. It
// knows no symbols and no language, and never pauses a process.
//
// [Attach] or [Launch] starts a [Sampler], Cut ends each window, and Close ends all.
package sampler

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/perfrecord"
	"github.com/branchd/branchd/internal/process"
)

// A Sample is where one thread was at one moment.
type Sample struct {
	PID int
	// Time is CLOCK_MONOTONIC, in nanoseconds.
	Time uint64
	// Stack is the frame-pointer walk: the interrupted address, then return
	// addresses. It is empty for a thread that had no user state.
	Stack []process.Address
	// SP and BP are the stack and frame pointers, and Top the first words at SP.
	// They let a caller that the walk skipped be found. Top is empty if unknown.
	SP, BP process.Address
	Top    []process.Address
	// Locals holds, for the first frames of the walk, the words at 40 and 32 bytes below
	// the frame pointer. There and in R9, V8's interpreter keeps its place.
	Locals [][2]uint64
	R9     uint64
	// Branches are the latest taken branches, newest first, where hardware records them.
	Branches []BranchRecord
	Trigger  Trigger
}

// A Trigger is what a sample stands for.
type Trigger int

const (
	// ByTime is a period of CPU time.
	ByTime Trigger = iota
	// ByBranches is a number of branches. The sample has Branches, and stands for no time.
	ByBranches
	// ByMisses is a number of mispredicted branches. The first address of Stack is at
	// or shortly after the last of them, and the sample stands for no time.
	ByMisses
)

// A BranchRecord is one taken branch.
type BranchRecord = perfrecord.Branch

// A Handler is told what happens, in order, by one call at a time. Pids are those
// of branchd's namespace.
type Handler interface {
	Sample(Sample)
	// Map reports new executable memory, which replaces whatever it overlaps.
	Map(pid int, m process.Mapping)
	// Fork reports a new task: a thread if child equals parent, else a process.
	Fork(parent, child int)
	// Exec reports that the process has dropped its mappings and its other threads.
	Exec(pid int)
	// Exit reports the end of one thread.
	Exit(pid int)
	// Gap reports that calls other than Sample may have been missed.
	Gap()
}

// Options configure a Sampler.
type Options struct {
	// Frequency is in Hz of CPU time.
	Frequency int
	// NoHardware leaves the processor's counters alone: cpu-clock drives sampling, and no
	// branches are sampled.
	NoHardware bool
	// Continuous suits an Attach that has no set end. Its rings are smaller and are read
	// less often, and many such samplers wake branchd no more often than one does.
	Continuous bool
}

// A Sampler is sampling that is cut into windows, with nothing lost between them.
type Sampler struct {
	continuous bool
	wake       int // an eventfd that ends waitForRecords
	polling    sync.WaitGroup

	// Halt must not wait for the handler, so it takes eventsMu alone. To change events takes both locks.
	eventsMu   sync.Mutex
	events     []event
	halted     atomic.Bool
	target     *process.Process // nil for a launched command
	usedAtHalt time.Duration

	mu      sync.Mutex // guards the rest, and the calls of the handler
	handler Handler
	clock   clock
	transport
	branches branchStream
	threads  *threadSet // nil for a launched command
	cpus     cpuSet
	counter  counterWatch
	// missesChanges is set if some thread has no event that reports its mappings.
	missesChanges bool

	// past is of the events that have been replaced, and summed what the last summary saw.
	past, summed totals
	// charged is taken as at the last call of Charge.
	taken, charged taken
	used           time.Duration // by an attached process, when last read

	queue        []record // read, but perhaps not yet in order
	held, closed bool
	notes        branch.Notes
	afterClose   func()
}

func newSampler(o Options, handler Handler) (*Sampler, error) {
	clock, note, err := chooseClock(o.Frequency)
	if err != nil {
		return nil, err
	}
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("eventfd: %w", err)
	}
	s := &Sampler{handler: handler, clock: clock, wake: wake, continuous: o.Continuous}
	if note.Code != "" {
		s.notes.Add(note)
	}
	if !o.NoHardware {
		s.branches.event, _ = chooseBranchEvent(thisPMU(), clock) // `doctor` says why there is none
	}
	return s, nil
}

// Halt stops the taking of samples, so that the next Cut is the last. It is quick, and may be called again.
func (s *Sampler) Halt() {
	s.eventsMu.Lock()
	defer s.eventsMu.Unlock()
	if s.halted.Load() {
		return
	}
	s.disable()
	if s.target != nil {
		s.usedAtHalt, _ = s.target.CPUTime() // else the last reading stands
	}
	s.halted.Store(true)
	_, _ = unix.Write(s.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // else the wait times out
}

// Cut ends a window: it hands the handler what is queued, and then calls it no more
// until Resume. Samples go on being taken. The result has all but the stacks.
func (s *Sampler) Cut() branch.Samples {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.halted.Load()
	if last {
		s.review() // a CPU may have come online since the last poll
	}
	s.deliver(last)
	s.held = true
	return s.summarize()
}

// Resume undoes Cut's hold on the handler.
func (s *Sampler) Resume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = false
}

// Charge tells a meter of the samples that have been taken since the last call.
func (s *Sampler) Charge(m *Meter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.add(taken{s.taken.ofTime - s.charged.ofTime, s.taken.ofBranches - s.charged.ofBranches}, s.clock, s.branches.event)
	s.charged = s.taken
}

// Close releases everything, and may be called again. What came after the last Cut is dropped.
func (s *Sampler) Close() {
	s.Halt()
	sharedPoller.remove(s)
	s.polling.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	s.closeAll()
	unix.Close(s.wake)
	if s.afterClose != nil {
		s.afterClose()
	}
}

// noteFailure adds a note that holds from now on.
func (s *Sampler) noteFailure(err error) {
	if err != nil {
		s.notes.Add(branch.SamplesMissing.Notef("samples may be missing: %v", err))
	}
}

// summarize describes the time since it was last called.
func (s *Sampler) summarize() branch.Samples {
	now := s.measure()
	window := now.since(s.summed)
	s.summed = now
	s.taken.lost(window)

	source, branchNotes := s.branches.summarize(window)
	event, transport := s.clock.String(), "perf ring"
	if source != "" {
		event += " + " + source
	}
	if s.collector != nil {
		transport = "eBPF"
	}
	return branch.Samples{
		Event:    fmt.Sprintf("%s (%s)", event, transport),
		Period:   window.cpuPerSample(s.clock.interval),
		Lost:     window.lost,
		Branches: branch.Branches{Source: source},
		Notes:    slices.Concat(s.notes, s.explainUnsampled(window), branchNotes),
	}
}

// closeAll closes the events, and what carries their records.
func (s *Sampler) closeAll() {
	s.closeEvents(0)
	s.closeTransport()
	s.branches.closeTransport()
	s.branches, s.missesChanges = branchStream{event: s.branches.event}, false
}

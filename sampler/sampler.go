// Package sampler turns perf events into a stream, in time order, of stacks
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

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// Options configure a Sampler.
type Options struct {
	// Frequency is in Hz of CPU time.
	Frequency int
	// NoHardware leaves the processor's counters alone, so no branches are sampled.
	NoHardware bool
	// Children has Attach sample descendants too, present and future. Launch always does.
	Children bool
	// Labels has samples carry Go's pprof labels. It needs eBPF.
	Labels bool
	// Continuous suits an Attach that has no set end. Its rings are smaller and are read
	// less often, and many such samplers wake branchd no more often than one does.
	// It takes one root.
	Continuous bool
	// Group names the continuous samplers that share timers and a ring, and that give a
	// process's time only to the nearest root at or above it. Groups know nothing of each other.
	Group string
	// Admit, if set, is asked of each present descendant, which is not sampled if it says no.
	// A process that gains privileges by an exec is then sampled no further.
	Admit func(*process.Process) bool
}

// A Sampler is sampling that is cut into windows, with nothing lost between them.
type Sampler struct {
	Options
	wake    int // an eventfd that ends waitForRecords
	polling sync.WaitGroup

	// Halt must not wait for the handler, so it takes eventsMu alone. To change events takes both locks.
	eventsMu sync.Mutex
	events   []event
	halted   atomic.Bool
	roots    []*process.Process // none for a launched command
	usage    usage
	timed    bool   // it holds its unwinder's timers
	claim    *claim // nil unless it is continuous

	mu      sync.Mutex // guards the rest, and the calls of the handler
	handler Handler
	clock   clock
	// inbox has the samples of time if eBPF is in use, and the rings of transport have all the rest.
	inbox *inbox
	transport
	branches branchStream
	threads  *threadSet // nil for a launched command
	cpus     cpuSet
	roundOf  map[uint64]int // by event id
	names    threadNames
	lineage  lineage
	// missesChanges is set if some thread has no event that reports its mappings.
	missesChanges bool

	// past is of the events that have been replaced, and summed what the last summary saw.
	past, summed totals
	// charged is taken as at the last call of Charge.
	taken, charged taken
	counted        uint64 // for totals.samples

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
	s := &Sampler{Options: o, handler: handler, clock: clock, wake: wake, roundOf: map[uint64]int{}, names: threadNames{}}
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
	s.release()
	s.stopTimers()
	s.addUsage()
	s.halted.Store(true)
	_, _ = unix.Write(s.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // else the wait times out
}

// Cut ends a window: it hands the handler what is queued, and then calls it no more
// until Resume. Samples go on being taken. The result lacks the stacks of the samples.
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
	if s.inbox != nil {
		s.inbox.close()
	}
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
	if s.inbox != nil {
		transport = "eBPF"
	}
	return branch.Samples{
		Event:       fmt.Sprintf("%s (%s)", event, transport),
		Period:      s.clock.interval,
		Stacks:      s.systemTime(window),
		Lost:        window.lost,
		Unsampled:   s.unsampled(window),
		SystemKnown: !s.clock.userOnly || s.threads != nil,
		Branches:    branch.Branches{Source: source},
		Notes:       slices.Concat(s.notes, s.explainUnsampled(window), s.explainCeded(), branchNotes),
	}
}

// closeAll closes the events on threads, and what carries their records.
func (s *Sampler) closeAll() {
	s.closeEvents(0)
	s.closeTransport()
	s.branches.closeTransport()
	if s.branches.collector != nil {
		s.branches.collector.Close()
	}
	s.branches, s.missesChanges = branchStream{event: s.branches.event}, false
}

// Package sampler turns perf events into a stream, in time order, of user stacks
// and of the changes to address spaces that give their addresses a meaning. It
// knows no symbols and no language, and never pauses a process.
package sampler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/branch"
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
type BranchRecord struct {
	From, To process.Address
	// Neither is set by hardware that does not say.
	Predicted, Mispredicted bool
}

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

// pollInterval is how often the rings are read. They wake nobody for a sample,
// since the target would pay for that.
const pollInterval = 100 * time.Millisecond

// An Option changes which events are used.
type Option int

// NoHardware leaves the processor's counters alone: cpu-clock drives sampling, and no
// branches are sampled.
const NoHardware Option = 1

// A Sampler is sampling in progress.
type Sampler struct {
	handler Handler
	clock   clock
	// collector carries the samples if eBPF is in use, and rings all the rest.
	collector *bpf.Collector
	rings     []*ring
	events    []event
	threads   *threadCover // nil for a launched command
	branches  branchStream
	// blind is set if some thread has no event that reports its mappings.
	blind bool
	// lasting is set for a Continuous, of which there may be hundreds.
	lasting bool
	cpus    cpuCover
	counter counterWatch

	// past is of the events that have been replaced, and summed what the last summary saw.
	past, summed totals
	taken        taken
	used         time.Duration // by an attached process, when last read

	queue      []record // read, but perhaps not yet in order
	lost       uint64   // as the present rings tell
	notes      branch.Notes
	afterClose func()

	mu     sync.Mutex // guards halted, and events once run has started
	halted bool
	wake   int // an eventfd that ends the wait for records
	done   chan struct{}
	result branch.Samples
}

// A record is a call of the handler that waits for its turn.
type record struct {
	time    uint64 // CLOCK_MONOTONIC, in nanoseconds
	deliver func()
}

func newSampler(frequency int, handler Handler, options ...Option) (*Sampler, error) {
	clock, note, err := chooseClock(frequency)
	if err != nil {
		return nil, err
	}
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("eventfd: %w", err)
	}
	s := &Sampler{handler: handler, clock: clock, wake: wake, done: make(chan struct{})}
	if note.Code != "" {
		s.notes.Add(note)
	}
	if !slices.Contains(options, NoHardware) {
		s.branches.rung, _ = chooseRung(thisPMU(), clock) // `doctor` says why there is none
	}
	return s, nil
}

// Halt stops the taking of samples. It is quick, and may be called again.
func (s *Sampler) Halt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.halted {
		return
	}
	s.halted = true
	s.disable()
	_, _ = unix.Write(s.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // else the wait times out
}

// Finish halts, hands the handler what is still queued, and releases everything.
// The result has all but the stacks.
func (s *Sampler) Finish() branch.Samples {
	s.Halt()
	<-s.done
	return s.result
}

func (s *Sampler) run() {
	defer close(s.done)
	for halted := false; !halted; {
		s.wait()
		s.mu.Lock()
		halted = s.halted
		if stale := s.review(); stale && !halted {
			s.restart()
		} else if !halted && s.threads != nil {
			s.coverStragglers()
		}
		s.mu.Unlock()
		s.deliver(halted)
	}
	s.result = s.summarize()
	s.release()
}

// wait returns when it is time to read the rings.
func (s *Sampler) wait() {
	waitOn := []unix.PollFd{{Fd: int32(s.wake), Events: unix.POLLIN}}
	for _, r := range slices.Concat(s.rings, s.branches.rings) {
		waitOn = append(waitOn, unix.PollFd{Fd: int32(r.fd), Events: unix.POLLIN})
	}
	if _, err := unix.Poll(waitOn, int(pollInterval.Milliseconds())); err != nil && !errors.Is(err, unix.EINTR) {
		time.Sleep(pollInterval)
	}
}

// deliver hands over what is known to be in order. The rings are read one after
// another, so a record may be seen before its cause in another ring; but a second
// pass finds the causes of all that the first one saw.
func (s *Sampler) deliver(all bool) {
	s.read()
	var horizon uint64
	for _, r := range s.queue {
		horizon = max(horizon, r.time)
	}
	s.read()
	if s.blind {
		s.handler.Gap()
	}
	slices.SortStableFunc(s.queue, func(a, b record) int { return cmp.Compare(a.time, b.time) })
	n := 0
	for ; n < len(s.queue) && (all || s.queue[n].time <= horizon); n++ {
		s.queue[n].deliver()
	}
	s.queue = slices.Delete(s.queue, 0, n)
}

func (s *Sampler) read() {
	for _, r := range s.rings {
		r.drain(func(kind uint32, misc uint16, body []byte) { s.decode(r, kind, misc, body) })
	}
	s.readBranches()
	if s.collector == nil {
		return
	}
	s.noteFailure(s.collector.Drain(func(r bpf.Record) {
		s.taken.ofTime++
		if !s.threads.admit(seat{thread: r.Thread, cpu: anyCPU}, r.Tag) {
			return
		}
		s.enqueueSample(r.Time, Sample{
			PID: s.threads.target.PID(), Stack: addresses(r.Stack),
			SP: process.Address(r.SP), BP: process.Address(r.BP), Top: addresses(r.Top),
			Locals: r.Locals, R9: r.R9,
		})
	}))
}

func (s *Sampler) enqueue(time uint64, deliver func()) {
	s.queue = append(s.queue, record{time, deliver})
}

func (s *Sampler) enqueueSample(time uint64, sample Sample) {
	sample.Time = time
	s.enqueue(time, func() { s.handler.Sample(sample) })
}

func addresses(words []uint64) []process.Address {
	result := make([]process.Address, len(words))
	for i, word := range words {
		result[i] = process.Address(word)
	}
	return result
}

// note adds a remark that holds from now on.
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
	for _, r := range s.rings {
		r.close()
	}
	if s.collector != nil {
		s.collector.Close()
	}
	s.rings, s.collector, s.lost, s.blind = nil, nil, 0, false
	s.branches.close()
}

func (s *Sampler) release() {
	s.closeAll()
	unix.Close(s.wake)
	if s.afterClose != nil {
		s.afterClose()
	}
}

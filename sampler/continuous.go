package sampler

import (
	"sync"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// A Continuous is sampling that is cut into windows, with nothing lost between them.
// Many of them together wake branchd no more often than one does.
type Continuous struct {
	mu      sync.Mutex // guards the rest, and the calls of the handler
	sampler *Sampler   // nil once closed
	held    bool
	charged taken // up to the last call of Charge
}

// restarting lets one sampler restart at a time, as a new CPU makes them all want to.
var restarting sync.Mutex

// AttachContinuous is Attach for sampling that has no set end.
func AttachContinuous(p *process.Process, frequency int, handler Handler, options ...Option) (*Continuous, error) {
	s, err := newProcessSampler(frequency, handler, options...)
	if err != nil {
		return nil, err
	}
	s.lasting = true
	if err := s.attachTo(p); err != nil {
		return nil, err
	}
	c := &Continuous{sampler: s}
	polling.add(c)
	return c, nil
}

// poll reads the rings, and reports whether the process is busy. It never waits, so that a
// slow handler cannot cost another process its samples.
func (c *Continuous) poll() (busy bool) {
	if !c.mu.TryLock() {
		return true
	}
	s := c.sampler
	if s == nil {
		c.mu.Unlock()
		return false
	}
	if s.review() {
		go func() {
			defer c.mu.Unlock()
			restarting.Lock()
			defer restarting.Unlock()
			s.restart()
		}()
		return true
	}
	s.coverStragglers()
	const mostQueued = 1 << 14 // past that the rings fill, and count what they lose
	if len(s.queue) < mostQueued {
		s.read()
	}
	if busy = len(s.queue) > 0 || s.blind; !busy || c.held {
		c.mu.Unlock()
		return busy
	}
	go func() {
		defer c.mu.Unlock()
		s.deliver(false)
	}()
	return true
}

// Cut ends a window: it hands the handler what is queued, and then calls it no more
// until Resume. Samples go on being taken. The result has all but the stacks.
func (c *Continuous) Cut() branch.Samples {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sampler
	s.deliver(false)
	c.held = true
	return s.summarize()
}

// Charge tells a meter of the samples that the process has had since the last call.
func (c *Continuous) Charge(m *Meter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sampler
	m.add(taken{s.taken.ofTime - c.charged.ofTime, s.taken.ofBranches - c.charged.ofBranches}, s.clock, s.branches.rung)
	c.charged = s.taken
}

// Resume undoes Cut's hold on the handler.
func (c *Continuous) Resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = false
}

// Close releases everything. What came after the last Cut is dropped.
func (c *Continuous) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sampler != nil {
		polling.remove(c)
		c.sampler.release()
		c.sampler = nil
	}
}

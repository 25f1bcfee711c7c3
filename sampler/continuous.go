package sampler

import (
	"slices"
	"sync"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// The rings of a Continuous hold a second of samples. They are read at the first of these
// intervals, or at the second while they are empty.
const busyPoll, idlePoll = 250 * time.Millisecond, 500 * time.Millisecond

// A Continuous is sampling that is cut into windows, with nothing lost between them.
// Many of them together wake branchd no more often than one does.
type Continuous struct {
	mu      sync.Mutex // guards the rest, and the calls of the handler
	sampler *Sampler   // nil once closed
	timer   *time.Timer
	held    bool
	lost    uint64 // up to the last cut
}

// AttachContinuous is Attach for sampling that has no set end.
func AttachContinuous(p *process.Process, frequency int, handler Handler) (*Continuous, error) {
	s, err := attach(p, frequency, handler)
	if err != nil {
		return nil, err
	}
	c := &Continuous{sampler: s}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(untilNext(busyPoll), c.poll)
	return c, nil
}

func untilNext(interval time.Duration) time.Duration {
	return interval - time.Duration(time.Now().UnixNano())%interval
}

func (c *Continuous) poll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sampler == nil {
		return
	}
	c.sampler.coverStragglers()
	const mostQueued = 1 << 14 // past that the rings fill, and count what they lose
	if len(c.sampler.queue) < mostQueued {
		c.sampler.read()
	}
	if len(c.sampler.queue) == 0 && !c.sampler.blind {
		c.timer.Reset(untilNext(idlePoll))
		return
	}
	if !c.held {
		c.sampler.deliver(false)
	}
	c.timer.Reset(untilNext(busyPoll))
}

// Cut ends a window: it hands the handler what is queued, and then calls it no more
// until Resume. Samples go on being taken. The result has all but the stacks.
func (c *Continuous) Cut() branch.Samples {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sampler
	s.deliver(false)
	c.held = true
	lasting := slices.Clone(s.notes)
	s.summarize()
	result := s.result
	s.notes, s.result = lasting, branch.Samples{}
	if total := result.Lost; total >= c.lost {
		result.Lost, c.lost = total-c.lost, total
	}
	return result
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
		c.timer.Stop()
		c.sampler.release()
		c.sampler = nil
	}
}

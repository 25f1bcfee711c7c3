package sampler

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// The rings wake nobody for a sample, since the target would pay for that. They are read
// by poll, and only who calls it differs. A sampler has a goroutine of its own, which a ring
// can wake when it is urgent or half full. Continuous ones, of which there may be hundreds,
// share one, since to wake costs more than to find a ring empty.

const (
	pollInterval = 100 * time.Millisecond
	// The rings of a continuous sampler hold a second of samples. They are read at the first
	// of these intervals, or at the second while they are empty.
	busyPoll, idlePoll = 250 * time.Millisecond, 500 * time.Millisecond
)

// A record is a call of the handler that waits for its turn.
type record struct {
	time    uint64 // CLOCK_MONOTONIC, in nanoseconds
	deliver func()
}

func (s *Sampler) enqueue(time uint64, deliver func()) {
	s.queue = append(s.queue, record{time, deliver})
}

func (s *Sampler) enqueueSample(sample Sample) {
	s.enqueue(sample.Time, func() {
		if sample.Space != nil || s.owns(&sample) {
			s.handler.Sample(sample)
		}
	})
}

// poll tends the events and reads the rings, with s.mu held. It is quick, and returns
// whatever may be slow, to be called before s.mu is released.
func (s *Sampler) poll() (slow func()) {
	if s.halted.Load() {
		return nil
	}
	if s.review() {
		return s.restart
	}
	s.openLateRound()
	const mostQueued = 1 << 13 // past that the rings fill, and count what they lose
	if len(s.queue) < mostQueued {
		s.read()
	}
	if s.held || len(s.queue) == 0 && !s.missesChanges {
		return nil
	}
	return func() { s.deliver(false) }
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
	if s.missesChanges {
		s.handler.Gap()
	}
	slices.SortStableFunc(s.queue, func(a, b record) int { return cmp.Compare(a.time, b.time) })
	n := 0
	for ; n < len(s.queue) && (all || s.queue[n].time <= horizon); n++ {
		s.queue[n].deliver()
	}
	s.queue = slices.Delete(s.queue, 0, n)
}

func (s *Sampler) startPolling() {
	if s.Continuous {
		sharedPoller.add(s)
		return
	}
	s.polling.Go(func() {
		// Until the first samples are read the unwinder has no rules, and each comes with a copy.
		for wait := pollInterval / 16; !s.halted.Load(); wait = min(2*wait, pollInterval) {
			s.waitForRecords(wait)
			s.mu.Lock()
			if slow := s.poll(); slow != nil {
				slow()
			}
			s.mu.Unlock()
		}
	})
}

func (s *Sampler) waitForRecords(atMost time.Duration) {
	waitOn := []unix.PollFd{{Fd: int32(s.wake), Events: unix.POLLIN}}
	for _, r := range slices.Concat(s.rings, s.branches.rings) {
		waitOn = append(waitOn, unix.PollFd{Fd: int32(r.fd), Events: unix.POLLIN})
	}
	if _, err := unix.Poll(waitOn, int(atMost.Milliseconds())); err != nil && !errors.Is(err, unix.EINTR) {
		time.Sleep(pollInterval)
	}
}

// A poller polls many samplers at each waking.
type poller struct {
	mu      sync.Mutex
	members map[*Sampler]struct{}
	running bool
}

var sharedPoller = poller{members: map[*Sampler]struct{}{}}

func (p *poller) add(s *Sampler) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.members[s] = struct{}{}
	if !p.running {
		p.running = true
		go p.run()
	}
}

func (p *poller) remove(s *Sampler) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.members, s)
}

// next returns the members. If there are none, run must end.
func (p *poller) next() []*Sampler {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = len(p.members) > 0
	return slices.Collect(maps.Keys(p.members))
}

func (p *poller) run() {
	for interval := busyPoll; ; {
		time.Sleep(interval - time.Duration(time.Now().UnixNano())%interval)
		members := p.next()
		if len(members) == 0 {
			return
		}
		interval = idlePoll
		for _, s := range members {
			if busy := s.pollWithoutWaiting(); busy {
				interval = busyPoll
			}
		}
	}
}

// pollWithoutWaiting keeps a slow handler from costing another process its samples.
func (s *Sampler) pollWithoutWaiting() (busy bool) {
	if !s.mu.TryLock() {
		return true
	}
	slow := s.poll()
	if slow == nil {
		defer s.mu.Unlock()
		return len(s.queue) > 0
	}
	go func() {
		defer s.mu.Unlock()
		slow()
	}()
	return true
}

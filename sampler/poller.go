package sampler

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// The rings of a Continuous hold a second of samples. They are read at the first of these
// intervals, or at the second while they are empty.
const busyPoll, idlePoll = 250 * time.Millisecond, 500 * time.Millisecond

// A poller reads the rings of many samplers at each waking, since to wake costs more than to find a ring empty.
type poller struct {
	mu      sync.Mutex
	members map[*Continuous]struct{}
	running bool
}

var polling = poller{members: map[*Continuous]struct{}{}}

func (p *poller) add(c *Continuous) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.members[c] = struct{}{}
	if !p.running {
		p.running = true
		go p.run()
	}
}

func (p *poller) remove(c *Continuous) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.members, c)
}

// next returns the members. If there are none, run must end.
func (p *poller) next() []*Continuous {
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
		for _, c := range members {
			if c.poll() {
				interval = busyPoll
			}
		}
	}
}

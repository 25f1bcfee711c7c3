package sampler

import (
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// The continuous samplers of one group divide trees of processes among them: a process's time
// goes to the nearest root at or above it, and to no other. With eBPF that is the tag of its
// member. Events on threads are inherited past other roots, so their samples are sorted out here.

// A claim is one sampler's hold on its root. It is guarded by claims.
type claim struct {
	// from and until are by the clock of records. until is 0 while it holds.
	from, until uint64
	// above takes its processes when it ends, unless that has ended too.
	above *claim
	// member says how its processes are sampled.
	member bpf.Member
	// divided is set if a claim below has held at some time since the last summary.
	divided bool
}

type claimKey struct {
	group string
	pid   int
}

// claims keeps those that have ended for as long as their samples may be queued.
var claims = struct {
	sync.Mutex
	on map[claimKey][]*claim
}{on: map[claimKey][]*claim{}}

// holder finds the claim that held on a process at some time, if any did.
func holder(group string, pid int, at uint64) *claim {
	for _, c := range slices.Backward(claims.on[claimKey{group, pid}]) {
		if c.from <= at && (c.until == 0 || at < c.until) {
			return c
		}
	}
	return nil
}

func (c *claim) heir() *claim {
	above := c.above
	for above != nil && above.until != 0 {
		above = above.above
	}
	return above
}

func (c *claim) putBelow(above *claim) { c.above, above.divided = above, true }

// stake claims a root, before any process is made a member.
func (s *Sampler) stake(root *process.Process) {
	ancestors := root.Ancestors()
	claims.Lock()
	defer claims.Unlock()
	now := monotonic()
	for key, list := range claims.on {
		const kept = uint64(time.Minute)
		if claims.on[key] = slices.DeleteFunc(list, func(c *claim) bool { return c.until != 0 && now-c.until > kept }); len(claims.on[key]) == 0 {
			delete(claims.on, key)
		}
	}
	s.claim, s.lineage = &claim{from: now, member: s.member()}, lineage{parents: map[int]int{}}
	for _, pid := range ancestors {
		if above := holder(s.Group, pid, now); above != nil && above.member.Children {
			s.claim.putBelow(above)
			break
		}
	}
	key := claimKey{s.Group, root.PID()}
	claims.on[key] = append(claims.on[key], s.claim)
}

// takeIn makes a process a member, unless it belongs to a claim below. Its parent must have been taken in.
func (s *Sampler) takeIn(p *process.Process, root bool) error {
	m := s.member()
	m.PID, m.Yields = p.PID(), !root && s.claim == nil
	if s.claim != nil {
		status, _ := p.Status() // one that has exited needs no parent
		s.lineage.add(status.Parent, p.PID())
		claims.Lock()
		defer claims.Unlock()
		now := monotonic()
		if below := holder(s.Group, p.PID(), now); !root && below != nil && !s.isCeded(status.Parent, now) {
			below.putBelow(s.claim)
		}
		if s.isCeded(p.PID(), now) {
			return nil
		}
	}
	if s.inbox == nil || !s.admits(p, root) {
		return nil
	}
	return s.inbox.unwinder.Add(m)
}

// isCeded reports whether a process belonged to a claim below at some time. The caller has locked claims.
func (s *Sampler) isCeded(pid int, at uint64) bool {
	for depth := 0; pid != 0 && !s.isRoot(pid) && depth < process.MaxAncestors; depth++ {
		if holder(s.Group, pid, at) != nil {
			return true
		}
		pid = s.lineage.parents[pid]
	}
	return false
}

// owns reports whether a sample from an inherited event is this sampler's.
func (s *Sampler) owns(sample *Sample) bool {
	if s.claim == nil {
		return true
	}
	claims.Lock()
	defer claims.Unlock()
	return !s.isCeded(sample.PID, sample.Time)
}

// release ends the claim, and leaves its members to the claim above.
func (s *Sampler) release() {
	if s.claim == nil {
		return
	}
	claims.Lock()
	defer claims.Unlock()
	s.claim.until = monotonic()
	if heir := s.claim.heir(); heir != nil && s.inbox != nil && heir.member.Tag != 0 {
		s.inbox.unwinder.Pass(s.inbox.tag, heir.member)
	}
}

// explainCeded says whether claims below have taken some of the time since it was last called.
func (s *Sampler) explainCeded() branch.Notes {
	claims.Lock()
	defer claims.Unlock()
	if s.claim == nil || !s.claim.divided {
		return nil
	}
	s.claim.divided = false
	for _, list := range claims.on {
		if slices.ContainsFunc(list, func(c *claim) bool { return c.until == 0 && c.heir() == s.claim }) {
			s.claim.divided = true
			break
		}
	}
	return branch.Notes{branch.SamplesLeftOut.Notef("descendants that have profiles of their own are left out of this one")}
}

// A lineage has the process that each descendant came from, even once that has ended.
type lineage struct {
	parents map[int]int
	pruned  int // its size after the last pruning
}

func (l *lineage) add(parent, child int) {
	if l.parents == nil || parent == child {
		return
	}
	if len(l.parents) > 2*l.pruned+4096 {
		l.prune()
	}
	l.parents[child] = parent
}

// prune forgets the processes that have ended, and gives their children the nearest ancestor that has not.
func (l *lineage) prune() {
	ended := map[int]bool{}
	for pid := range l.parents {
		ended[pid] = unix.Kill(pid, 0) == unix.ESRCH
	}
	for pid, parent := range l.parents {
		for depth := 0; !ended[pid] && ended[parent] && depth < process.MaxAncestors; depth++ {
			parent = l.parents[parent]
			l.parents[pid] = parent
		}
	}
	maps.DeleteFunc(l.parents, func(pid, _ int) bool { return ended[pid] })
	l.pruned = len(l.parents)
}

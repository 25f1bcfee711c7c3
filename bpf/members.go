package bpf

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// A Member is a process that is sampled.
type Member struct {
	// PID is its id in branchd's namespace.
	PID int
	// Tag marks its stacks, and those of the children that it forks from now on if Children is set.
	Tag      int
	Children bool
	// Thread, if not 0, makes it no more than a parent: the children of this one thread are
	// sampled, each from its exec on.
	Thread int
	// Period is that of the events which are to sample it, and is at most 4 s.
	Period time.Duration
	// Unprivileged ends its sampling if it execs a setuid program, or one with capabilities.
	Unprivileged bool
	// Labels has its stacks carry Go's pprof labels.
	Labels bool
	// Yields leaves the process with the tag that it has, if it is a member already.
	Yields bool
}

// The flags of struct member.
const (
	follow = 1 << iota
	waiting
	withLabels
	unprivileged
)

var lastSpace atomic.Uint64

const madeByBranchd = 1 << 63

func newSpace() Space { return Space(lastSpace.Add(1) | madeByBranchd) }

// IsNew reports whether a Space came of a fork or an exec, and not of Add or ForgetRules.
func (s Space) IsNew() bool { return s&madeByBranchd == 0 }

func (m Member) value() stacksMember {
	member := stacksMember{Space: uint64(newSpace()), Tag: uint32(m.Tag), OnlyThread: uint32(m.Thread), Period: uint32(m.Period)}
	for flag, set := range map[uint32]bool{follow: m.Children, waiting: m.Thread != 0, withLabels: m.Labels, unprivileged: m.Unprivileged} {
		if set {
			member.Flags |= flag
		}
	}
	return member
}

// Add starts to sample a process.
func (u *Unwinder) Add(m Member) error {
	if err := u.objects.Lost.Update(uint32(m.Tag), uint64(0), ebpf.UpdateNoExist); err != nil && !errors.Is(err, ebpf.ErrKeyExist) {
		return err
	}
	how := ebpf.UpdateAny
	if m.Yields {
		how = ebpf.UpdateNoExist
	}
	switch err := u.objects.Members.Update(uint32(m.PID), m.value(), how); {
	case errors.Is(err, unix.E2BIG):
		return fmt.Errorf("%d processes are being sampled, which is the limit", u.objects.Members.MaxEntries())
	case !errors.Is(err, ebpf.ErrKeyExist):
		return err
	}
	return nil
}

// Remove stops sampling the processes that have a tag.
func (u *Unwinder) Remove(tag int) {
	// A member may fork during a pass.
	for passes, found := 0, true; found && passes < 8; passes++ {
		found = false
		for _, pid := range u.tagged(tag) {
			found = u.objects.Members.Delete(pid) == nil || found
		}
	}
}

// Pass has the processes that have a tag sampled as another member is.
func (u *Unwinder) Pass(tag int, to Member) {
	for _, pid := range u.tagged(tag) {
		_ = u.objects.Members.Update(pid, to.value(), ebpf.UpdateExist) // or it has just exited
	}
}

// Has reports whether any process has a tag.
func (u *Unwinder) Has(tag int) bool { return len(u.tagged(tag)) > 0 }

func (u *Unwinder) tagged(tag int) (pids []uint32) {
	const batch = 256
	var cursor ebpf.MapBatchCursor
	keys, members := make([]uint32, batch), make([]stacksMember, batch)
	for {
		n, err := u.objects.Members.BatchLookup(&cursor, keys, members, nil)
		for i, member := range members[:n] {
			if member.Tag == uint32(tag) {
				pids = append(pids, keys[i])
			}
		}
		if err != nil { // the end, too
			return pids
		}
	}
}

// Lost is the number of a tag's samples that found no room in the ring.
func (u *Unwinder) Lost(tag int) (lost uint64) {
	_ = u.objects.Lost.Lookup(uint32(tag), &lost) // a tag that never had a member has lost none
	return lost
}

// Retire frees what is kept for a tag that will not be used again.
func (u *Unwinder) Retire(tag int) {
	u.Remove(tag)
	_ = u.objects.Lost.Delete(uint32(tag)) // as in Lost
}

// ForgetRules gives a member a new Space, for when code has been replaced by other code.
func (u *Unwinder) ForgetRules(pid int) {
	var member stacksMember
	if u.objects.Members.Lookup(uint32(pid), &member) == nil {
		member.Space = uint64(newSpace())
		_ = u.objects.Members.Update(uint32(pid), member, ebpf.UpdateExist) // or it has just exited
	}
}

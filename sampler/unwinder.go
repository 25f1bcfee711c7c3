package sampler

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/branchd/branchd/bpf"
)

// An unwinder is the eBPF side of sampling, with its one ring, and the timers that drive it.
// The continuous samplers of a group share one. Each other has its own, as a process can be a member only once.
type unwinder struct {
	*bpf.Unwinder
	users int // guarded by shared

	mu      sync.Mutex // guards the rest, and the inboxes
	inboxes map[int]*inbox
	lastTag int
	timers  map[time.Duration]*timers
	taught  map[chunkKey]uint64 // when, by the clock of records
}

// shared has the unwinder of each group.
var shared = struct {
	sync.Mutex
	unwinders map[string]*unwinder
}{unwinders: map[string]*unwinder{}}

// maxGroups bounds the kernel's memory that named groups take.
const maxGroups = 8

// An inbox is one sampler's share in an unwinder. It holds the stacks that have its tag, from
// when anyone reads the ring until the sampler takes them.
type inbox struct {
	unwinder *unwinder
	tag      int
	stacks   []*bpf.Stack
	copied   int // bytes, in stacks
	dropped  uint64
}

// openInbox loads an unwinder if need be, with a ring for samples at an interval on some CPUs.
func openInbox(share bool, group string, cpus []int, interval time.Duration) (*inbox, error) {
	shared.Lock()
	defer shared.Unlock()
	u := shared.unwinders[group]
	if u == nil && group != "" && len(shared.unwinders) >= maxGroups {
		return nil, errors.New("too many callers are using it")
	}
	if u == nil || !share {
		// A quarter of a second of samples that have a copy of the stack is several seconds of others.
		const usualCopy, smallest = 16 << 10, 2 << 20
		size := max(len(cpus)*int(time.Second/4/interval)*usualCopy, smallest)
		room := 2 * (slices.Max(slices.Concat(cpus, presentCPUs())) + 1) // more may be plugged in
		loaded, err := bpf.LoadUnwinder(room, min(size, 4*smallest*len(cpus)))
		if err != nil {
			return nil, err
		}
		u = &unwinder{Unwinder: loaded, inboxes: map[int]*inbox{}, timers: map[time.Duration]*timers{}, taught: map[chunkKey]uint64{}}
	}
	if share {
		shared.unwinders[group] = u
	}
	return u.newInbox(), nil
}

// borrowInbox is openInbox for a short while: it loads an unwinder only if no group has one.
func borrowInbox(cpus []int, interval time.Duration) (*inbox, error) {
	shared.Lock()
	for _, u := range shared.unwinders {
		defer shared.Unlock()
		return u.newInbox(), nil
	}
	shared.Unlock()
	return openInbox(false, "", cpus, interval)
}

// newInbox needs shared to be locked.
func (u *unwinder) newInbox() *inbox {
	u.users++
	u.mu.Lock()
	defer u.mu.Unlock()
	u.lastTag++
	in := &inbox{unwinder: u, tag: u.lastTag}
	u.inboxes[in.tag] = in
	return in
}

func (in *inbox) close() {
	u := in.unwinder
	u.Retire(in.tag)
	u.mu.Lock()
	delete(u.inboxes, in.tag)
	u.mu.Unlock()

	shared.Lock()
	defer shared.Unlock()
	if u.users--; u.users > 0 {
		return
	}
	u.Close()
	maps.DeleteFunc(shared.unwinders, func(_ string, other *unwinder) bool { return other == u })
}

// take sorts what the ring has now into the inboxes, and empties this one.
func (in *inbox) take() ([]*bpf.Stack, error) {
	u := in.unwinder
	u.mu.Lock()
	defer u.mu.Unlock()
	err := u.Drain(func(stack *bpf.Stack) {
		if to := u.inboxes[stack.Tag]; to != nil { // else it has been closed
			to.put(stack)
		}
	})
	stacks := in.stacks
	in.stacks, in.copied = nil, 0
	return stacks, err
}

// put bounds what a slow sampler can make the others keep for it.
func (in *inbox) put(stack *bpf.Stack) {
	const mostStacks, mostCopied = 1 << 16, 64 << 20
	if len(in.stacks) >= mostStacks {
		in.dropped++
		return
	}
	if in.copied += len(stack.Copy); in.copied > mostCopied {
		stack.Copy = nil
	}
	in.stacks = append(in.stacks, stack)
}

func (in *inbox) lost() uint64 {
	u := in.unwinder
	u.mu.Lock()
	defer u.mu.Unlock()
	return in.dropped + u.Lost(in.tag)
}

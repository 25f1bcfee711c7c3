package sampler

import (
	"errors"
	"math"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// A sample stops its thread for an interrupt, a walk of the stack and, in a virtual machine,
// some trips to the host. That takes five times as long on one machine as on another, and no
// account of the kernel's shows it. So branchd samples a thread of its own that does nothing
// but read the clock: a sample costs the gap in the readings that its time falls in.

// taken counts the samples that have interrupted a target, whether or not they were kept.
type taken struct{ ofTime, ofBranches uint64 }

func (t *taken) add(trigger Trigger) {
	if trigger == ByTime {
		t.ofTime++
	} else {
		t.ofBranches++
	}
}

func (t *taken) lost(window totals) {
	t.ofTime += window.lost
	t.ofBranches += window.lostBranches
}

// A price is what one sample of each kind takes from its target.
type price struct{ ofTime, ofBranches time.Duration }

func (p price) of(t taken) time.Duration {
	return time.Duration(t.ofTime)*p.ofTime + time.Duration(t.ofBranches)*p.ofBranches
}

// A Meter adds up the CPU time that samples take from their targets. It prices them by trials
// on this machine, which it repeats as the load may change. The zero value is ready, and it is
// safe for concurrent use.
type Meter struct {
	mu       sync.Mutex
	accounts map[setup]*account
	total    time.Duration
}

// A setup is what the cost of a sample depends on.
type setup struct {
	clock    clock
	branches bool
}

type account struct {
	price price
	until time.Time // when the price is too old
	// waiting is what the trial that is under way is to price.
	waiting taken
}

const (
	priceLife = 5 * time.Minute
	// unmeasured is for when no trial has worked. It is the figure of docs/performance.md.
	unmeasured = 30 * time.Microsecond
)

// Total leaves out samples that wait for a trial, which takes under a second.
func (m *Meter) Total() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.total
}

// add never waits for a trial.
func (m *Meter) add(samples taken, c clock, r *branchEvent) {
	if samples == (taken{}) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.accountOf(setup{c, r != nil})
	if time.Now().Before(a.until) {
		m.total += a.price.of(samples)
		return
	}
	if a.waiting == (taken{}) {
		go m.reprice(a, c, r)
	}
	a.waiting.ofTime += samples.ofTime
	a.waiting.ofBranches += samples.ofBranches
}

func (m *Meter) accountOf(key setup) *account {
	if m.accounts == nil {
		m.accounts = map[setup]*account{}
	}
	if m.accounts[key] == nil {
		m.accounts[key] = &account{price: price{unmeasured, unmeasured}}
	}
	return m.accounts[key]
}

func (m *Meter) reprice(a *account, c clock, r *branchEvent) {
	measured, err := measurePrice(c, r)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil { // else the old price stands
		a.price = measured
	}
	m.total += a.price.of(a.waiting)
	a.waiting, a.until = taken{}, time.Now().Add(priceLife)
}

// A trial watches the clock for a little more than one period at a time, and rests in between.
// Samples that come close together find the caches warm, and cost half as much as real ones.
const (
	trialInterval, trialWatch, trialRest = 900 * time.Microsecond, time.Millisecond, 20 * time.Millisecond
	trialSamples                         = 16
	// trialDepth is the frames on the trial's stack, about as many as a service has.
	trialDepth = 24
)

// measurePrice takes about 20 ms of CPU time.
func measurePrice(c clock, r *branchEvent) (price, error) {
	self, err := process.Open(os.Getpid())
	if err != nil {
		return price{}, err
	}
	defer self.Close()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cpu := currentCPU() // so that one ring will do
	restore, err := confine([]int{cpu})
	if err != nil {
		return price{}, err
	}
	defer restore()

	t := &trial{costs: map[Trigger][]time.Duration{}}
	s := &Sampler{
		handler: t, clock: c, Options: Options{Continuous: true}, roots: []*process.Process{self}, threads: newThreadSet(),
		cpus: cpuSet{list: []int{cpu}}, roundOf: map[uint64]int{}, names: threadNames{},
	}
	if r != nil {
		faster := *r
		faster.period = primeFrom(hasten(r.period, max(c.interval, time.Millisecond)))
		s.branches.event = &faster
	}
	if s.inbox, err = borrowInbox(s.cpus.list, c.interval); err == nil {
		defer s.inbox.close()
	}
	defer s.closeAll()
	if err := s.openTransports(); err != nil { // before the rate rises, as that sets how much of the stack is copied
		return price{}, err
	}
	s.clock.interval = min(c.interval-1, trialInterval) // unlike the targets' timers, which must pass branchd by
	if err := s.openTrial(); err != nil {
		return price{}, err
	}
	s.openBranchesOn([]int{unix.Gettid()})
	for round := 0; round < 2*trialSamples && len(t.costs[ByTime]) < trialSamples; round++ {
		time.Sleep(min(c.interval-min(c.interval, trialWatch), trialRest))
		t.watchClock(trialDepth)
		s.deliver(true)
	}
	return t.price()
}

// openTrial samples the calling thread alone. With eBPF its timer is like a CPU's, but interrupts nobody else.
func (s *Sampler) openTrial() error {
	if s.inbox == nil {
		return s.openOnThread(unix.Gettid())
	}
	if err := s.takeIn(s.roots[0], true); err != nil {
		return err
	}
	fd, err := s.inbox.unwinder.openTimer(s.clock.interval, callingThread, anyCPU)
	if err == nil {
		s.events = append(s.events, event{fd: fd})
	}
	return err
}

// hasten shortens the period of an event that comes at an interval to that of a trial.
func hasten(period uint64, interval time.Duration) uint64 {
	return uint64(float64(period) * float64(min(trialInterval, interval)) / float64(interval))
}

func currentCPU() int {
	var cpu uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0) // it fails only for a bad address
	return int(cpu)
}

// A trial is the handler of the samples of its own thread.
type trial struct {
	gaps  []gap // of the latest watch
	costs map[Trigger][]time.Duration
}

// A gap lies between two readings of the clock of records.
type gap struct{ from, to uint64 }

// watchClock reads the clock, some frames down, and keeps the gaps.
//
//go:noinline
func (t *trial) watchClock(depth int) {
	if depth > 0 {
		t.watchClock(depth - 1)
		return
	}
	const shortest = 500 * time.Nanosecond // many readings, and less than any interrupt
	t.gaps = slices.Grow(t.gaps[:0], 64)
	// Go reads the same clock with no system call, but does not say from when it counts.
	before := monotonic()
	start := time.Now()
	base := (before + monotonic()) / 2
	for last := time.Since(start); last < trialWatch; {
		now := time.Since(start)
		if now-last > shortest {
			t.gaps = append(t.gaps, gap{base + uint64(last), base + uint64(now)})
		}
		last = now
	}
}

func (t *trial) Sample(s Sample) {
	if s.Space != nil && s.End == Unfinished { // dearer than the samples of a process that is known
		s.Space.TeachGo(GoRuntime{TextEnd: math.MaxUint64})
		return
	}
	if i := slices.IndexFunc(t.gaps, func(g gap) bool { return g.from <= s.Time && s.Time <= g.to }); i >= 0 {
		t.costs[s.Trigger] = append(t.costs[s.Trigger], time.Duration(t.gaps[i].to-t.gaps[i].from))
	}
}

func (*trial) Map(int, process.Mapping) {}
func (*trial) Fork(int, int)            {}
func (*trial) Exec(int)                 {}
func (*trial) Exit(int)                 {}
func (*trial) Gap()                     {}

// price takes a sample of branches to cost what one of time does if the trial had too few,
// as it has of mispredictions.
func (t *trial) price() (price, error) {
	ofTime, ok := usualCost(t.costs[ByTime])
	if !ok {
		return price{}, errors.New("the trial had too few samples")
	}
	ofBranches, ok := usualCost(t.costs[ByBranches])
	if !ok {
		ofBranches = ofTime
	}
	return price{ofTime, ofBranches}, nil
}

// usualCost is the mean without the longest gaps, in which another thread may have had the CPU.
func usualCost(costs []time.Duration) (mean time.Duration, ok bool) {
	if len(costs) < trialSamples/4 {
		return 0, false
	}
	slices.Sort(costs)
	limit := 4 * costs[len(costs)/2]
	costs = slices.DeleteFunc(costs, func(cost time.Duration) bool { return cost > limit })
	for _, cost := range costs {
		mean += cost
	}
	return mean / time.Duration(len(costs)), true
}

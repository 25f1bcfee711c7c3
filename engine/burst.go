package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/burst"
)

// LeaseInBursts is Lease for at most a share of the process's CPU time, where 0.01 is 1%.
// Cold functions are on for the whole window, and hot ones only now and then. An engine
// that cannot do that gives a full lease, and a note. Until End, the Counters may only be closed.
func (c *Counters) LeaseInBursts(share float64) (*Lease, error) {
	if !(share > 0 && share <= 1) {
		return nil, fmt.Errorf("a share of %v for bursts is not above 0 and at most 1", share)
	}
	some, ok := c.driver.(BurstDriver)
	if !ok {
		l, err := c.Lease()
		if err == nil {
			l.notes = append(l.notes, branch.NoBursts.Notef("JavaScript cannot count in bursts, so all counters were on for the whole window").Fix("a shorter window costs less"))
		}
		return l, err
	}
	functions, counters, err := some.Functions()
	if err != nil {
		return nil, err
	}
	b := &burstLease{BurstDriver: some, holder: c, functions: functions, counters: counters, stop: make(chan struct{})}
	_, whole := some.(burst.WholeDriver)
	b.switcher = burst.NewSwitcher(b, functions, burst.Options{
		Share: share, Whole: whole, Cores: runtime.NumCPU(), Prices: burst.MeasurePrices(), Random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	})
	if err := c.inTurn(b.begin); err != nil {
		return nil, err
	}
	c.bursts = b
	b.running.Go(b.switcher.Run)
	return &Lease{counters: c, bursts: b}, nil
}

// A burstLease is the burst.Target of a live process. It minds the other holders' wishes.
type burstLease struct {
	BurstDriver
	holder    *Counters
	functions [][]int
	counters  int
	switcher  *burst.Switcher
	// released is how many hot functions the ledger has been told of.
	released int
	start    time.Time
	watched  time.Duration
	stop     chan struct{}
	running  sync.WaitGroup
	read     bool
	notes    branch.Notes
}

func (b *burstLease) begin() (err error) {
	c := b.holder
	c.responsible = true
	var first burst.Instant
	if err = c.ledger.BeginBursts(len(b.functions)); err == nil {
		first, err = b.SwitchSome(allFunctions(b.functions, b.counters))
	}
	if err != nil {
		_ = c.ledger.EndBursts()
		_, _ = c.switchOffIfUnwanted() // a failed switch may have left some on
		return err
	}
	b.start, c.pause = time.Now(), first.Held
	b.switcher.Begin(first)
	return nil
}

func (b *burstLease) Elapsed() time.Duration { return time.Since(b.start) }

func (b *burstLease) Sleep(d time.Duration) bool {
	select {
	case <-b.stop:
		return false
	case <-time.After(d):
		return true
	}
}

func (b *burstLease) Others() (all, bursts bool, err error) {
	pinned, leased, bursts, err := b.holder.holders()
	return pinned || leased, bursts, err
}

func (b *burstLease) Keep(change burst.Change) (instant burst.Instant, err error) {
	c, began, used := b.holder, time.Now(), ownCPU()
	// A daemon's CPU time holds its other work too.
	defer func() { instant.Aside = max(min(ownCPU()-used, time.Since(began))-instant.Held, 0) }()
	err = c.inTurn(func() error {
		others, err := c.wantedByOthers(b.functions)
		if err != nil {
			return err
		}
		wants := make([]burst.Want, b.counters)
		for _, function := range change.Hot[change.From:] {
			setWants(wants, b.functions[function], change.On || others[function])
		}
		setWants(wants, change.References, true)
		// A full lease may have begun since the window looked. Then nothing goes off, and its epoch stands.
		if slices.Contains(wants, burst.WantOff) {
			if err := c.ledger.NextEpoch(); err != nil {
				return err
			}
		}
		if instant, err = b.SwitchSome(wants); err != nil {
			return err
		}
		// Only now, so that after a failure the ledger still guards what the window takes to be on.
		for ; b.released < len(change.Hot); b.released++ {
			_ = c.ledger.Release(change.Hot[b.released]) // at worst, others leave it on
		}
		instant.Caveats.Switched = c.ledger.SetInBurst(change.On) != nil
		return nil
	})
	return instant, err
}

func ownCPU() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used) // this clock always exists
	return time.Duration(used.Nano())
}

func (b *burstLease) halt() {
	if b.holder.bursts == b {
		b.holder.bursts = nil
		close(b.stop)
		b.running.Wait()
	}
}

func (b *burstLease) end() {
	b.halt()
	c := b.holder
	if err := c.inTurn(func() error { b.endInTurn(); return nil }); err != nil {
		_ = c.ledger.EndBursts() // Close unlocks too
		b.endUnswitched(err)
	}
}

func (b *burstLease) endInTurn() {
	c := b.holder
	_ = c.ledger.EndBursts()
	last, unwanted, err := c.switchToOthers(b.BurstDriver)
	if err != nil {
		b.endUnswitched(err)
		return
	}
	if b.finish(last); unwanted {
		c.driver.Reset()
	}
}

// endUnswitched reads the counters as they are, since they cannot be switched.
func (b *burstLease) endUnswitched(cause error) {
	last, err := b.Peek()
	if err != nil {
		b.notes = append(b.notes, branch.NoCounts.Notef("cannot read the counters: %v", err))
		return
	}
	last.CPU, _ = b.CPU() // without it, the window goes by the last that it saw
	if !exited(cause) {
		b.notes = append(b.notes, leftOnNote(cause))
		last.Caveats.Switched = true // nothing has shown that the sites are as they were left
	}
	b.finish(last)
}

func (b *burstLease) finish(last burst.Instant) {
	b.watched, b.read = b.Elapsed(), true
	b.switcher.End(last)
}

func (b *burstLease) counts() (branch.Counts, error) {
	if !b.read {
		return branch.Counts{Notes: b.notes}, errors.New("the counters were not read")
	}
	counts, err := b.switcher.Counts()
	for i := range counts.Files {
		counts.Files[i].Watched = b.watched
	}
	if b.switcher.Switched() {
		counts.Notes = append(counts.Notes, switchedNote)
	}
	counts.Notes = append(counts.Notes, b.notes...)
	return counts, err
}

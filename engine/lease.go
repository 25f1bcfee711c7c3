package engine

import (
	"errors"
	"time"

	"github.com/branchd/branchd/branch"
)

// A Lease keeps a process's counters on for one window. It dies with its holder.
type Lease struct {
	counters *Counters
	epoch    uint64
	start    time.Time
	from, to Reading
	watched  time.Duration
	whole    bool
	notes    branch.Notes
	// bursts, if set, does the work in place of the fields above.
	bursts *burstLease
}

// Lease switches the counters on, if they are not yet, and starts a window.
func (c *Counters) Lease() (*Lease, error) {
	l := &Lease{counters: c}
	err := c.inTurn(func() error {
		if err := c.ledger.Lease(); err != nil {
			return err
		}
		err := l.begin()
		if err != nil {
			_, _ = c.switchOffIfUnwanted() // a failed switch may have left some on
			_ = c.ledger.Unlease()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Lease) begin() (err error) {
	c := l.counters
	c.responsible = true
	if l.epoch, err = c.ledger.Epoch(); err != nil {
		return err
	}
	state, err := c.driver.State()
	if err != nil {
		return err
	}
	if state != On {
		if c.pause, l.from, err = c.driver.Switch(true); err != nil {
			return err
		}
	}
	if state != Off {
		c.forgetValues()
		l.from, err = c.driver.Read(true)
	}
	l.start = time.Now()
	return err
}

// forgetValues starts a window with empty value tables, unless someone else's window needs them.
func (c *Counters) forgetValues() {
	if d, ok := c.driver.(ValueRecorder); ok {
		if shared, err := c.ledger.LeasedByOthers(); err == nil && !shared {
			d.ForgetValues()
		}
	}
}

// Cut ends the window and begins the next at the very same reading, with the counters
// left on. It returns the ended window, which is good only for Counts. After an error
// nothing has changed: End the lease, and Counts says what the trouble was.
func (l *Lease) Cut() (*Lease, error) {
	if l.bursts != nil {
		return nil, errors.New("bursts are planned and scaled for one window")
	}
	c, ended := l.counters, *l
	err := c.inTurn(func() error {
		epoch, epochErr := c.ledger.Epoch()
		state, err := c.driver.State()
		if err := errors.Join(epochErr, err); err != nil {
			return err
		}
		if epoch != l.epoch || state != On {
			return errors.New("the counters were switched mid-window")
		}
		ended.whole = true
		ended.read(true)
		if ended.to == nil {
			return errors.New("the counters were not read")
		}
		c.forgetValues()
		l.from, l.start, l.notes = ended.to, l.start.Add(ended.watched), nil
		if reading, ok := ended.to.(ConsumedReading); ok {
			l.from = reading.Keep()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &ended, nil
}

// End ends the window, and switches the counters off unless someone else wants
// them on. It works after the process has exited. Trouble shows in Counts.
func (l *Lease) End() {
	if l.bursts != nil {
		l.bursts.end()
		return
	}
	c := l.counters
	if err := c.inTurn(func() error { l.end(); return nil }); err != nil {
		_ = c.ledger.Unlease() // Close unlocks too
		l.notes = append(l.notes, leftOnNote(err))
		l.read(false)
	}
}

func (l *Lease) end() {
	c := l.counters
	// Within the turn, or two holders that end together would each leave the switching to the other.
	_ = c.ledger.Unlease()
	epoch, epochErr := c.ledger.Epoch()
	state, err := c.driver.State()
	l.whole = epochErr == nil && epoch == l.epoch && (state == On || exited(err))
	if !l.whole {
		l.notes = append(l.notes, switchedNote)
	}
	c.atSwitch, l.watched = nil, time.Since(l.start)
	// Another holder's bursts would leave some counters moving and the rest stopped, with no one instant for all.
	if bursts, _ := c.ledger.OthersBurst(); bursts {
		l.read(true)
	}
	off, err := c.switchOffIfUnwanted()
	if err != nil && !exited(err) {
		l.notes = append(l.notes, leftOnNote(err))
	}
	if l.to == nil && off {
		l.to = c.atSwitch
	}
	if l.to == nil {
		l.read(!off && err == nil)
	}
	if off {
		c.driver.Reset()
	}
}

var switchedNote = branch.CountsPartial.Notef("counters were switched or changed mid-window, by something else or because branchd was suspended, so counts are lower bounds").Fix("attach again")

func leftOnNote(cause error) branch.Note {
	return branch.CountersLeftOn.Notef("counters are still on (%v), and branchd keeps trying for ten minutes", cause).Fix("after that, run `branchd counters off PID`")
}

func (l *Lease) read(moving bool) {
	l.watched = time.Since(l.start)
	var err error
	if l.to, err = l.counters.driver.Read(moving); err != nil {
		l.to = nil
		l.notes = append(l.notes, branch.NoCounts.Notef("cannot read the counters: %v", err))
	}
}

// Counts returns what was counted in the window, which has ended. Its notes hold even with an error.
func (l *Lease) Counts() (branch.Counts, error) {
	if l.bursts != nil {
		return l.bursts.counts()
	}
	if l.to == nil {
		return branch.Counts{Notes: l.notes}, errors.New("the counters were not read")
	}
	counts, err := l.counters.driver.Counts(l.from, l.to, l.whole)
	for i := range counts.Files {
		// A driver gives the time itself if the process was late to switch.
		if counts.Files[i].Watched == 0 {
			counts.Files[i].Watched = l.watched
		}
	}
	counts.Notes = append(counts.Notes, l.notes...)
	return counts, err
}

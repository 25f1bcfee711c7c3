package engine

import (
	"errors"
)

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

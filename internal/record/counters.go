package record

import (
	"cmp"
	"errors"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
)

// Counters are those of all the engines in one process, for callers that record nothing.
type Counters []*engine.Counters

// OpenCounters finds a process's counters, or gives engine.ErrNotPrepared. If an engine
// fails there may be both counters and an error, so always close them.
func OpenCounters(p *process.Process) (Counters, error) { return Engines().Open(p, engine.Options{}) }

// Each does something with the counters of each engine, whatever fails.
func (all Counters) Each(do func(*engine.Counters) error) (err error) {
	for _, c := range all {
		err = errors.Join(err, do(c))
	}
	return err
}

// Close lets go of them all.
func (all Counters) Close() {
	for _, c := range all {
		c.Close()
	}
}

// Status takes them as one: they are on, pinned or leased if any are.
func (all Counters) Status() (sum engine.Status, err error) {
	for i, c := range all {
		s, statusErr := c.Status()
		if i > 0 {
			s = engine.Status{
				Description: sum.Description + "; " + s.Description, On: sum.On || s.On, Mixed: sum.Mixed || s.Mixed || sum.On != s.On,
				Pinned: sum.Pinned || s.Pinned, Leased: sum.Leased || s.Leased, Patches: sum.Patches || s.Patches,
			}
		}
		sum, err = s, cmp.Or(err, statusErr)
	}
	return sum, err
}

// Abandoned reports whether counters are on that nobody wants, as after a killed attach.
func Abandoned(s engine.Status) bool { return s.On && !s.Pinned && !s.Leased }

// DescribeState says whether counters are on, and why.
func DescribeState(s engine.Status) string {
	state := "on"
	if s.Mixed {
		state = "partly on"
	}
	switch {
	case !s.On && s.Leased:
		return "off between bursts, and leased by an attachment"
	case !s.On:
		return "off"
	case s.Pinned && s.Leased:
		return state + ", pinned and leased by an attachment"
	case s.Pinned:
		return state + ", pinned"
	case s.Leased:
		return state + ", leased by an attachment"
	}
	return state + ", held by nobody"
}

package record

import "github.com/branchd/branchd/engine"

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

package stacks

import (
	"slices"
	"sort"
	"time"

	"github.com/branchd/branchd/internal/process"
)

// A space is the executable memory of one process. Nothing reports an unmapping,
// so a mapping stays until another covers it; no sample can fall in it meanwhile.
type space struct {
	pid        int
	mappings   []span // sorted, and disjoint
	threads    int
	justExeced bool
	tool       bool     // its program only builds code
	starting   *Mapping // its program, until that has made a thread
	generating bool     // it has been reported to generate code
	// branchd is set until a sample shows whether that program runs one of Hooks.OwnCommands.
	branchd, own bool
	generated    *generated // nil until it has such code

	stale    bool // changes may have been missed
	readAt   time.Time
	readTook time.Duration
}

// A span is the part of a mapping that no later one has covered.
type span struct {
	start, limit process.Address
	mapping      *Mapping
}

// after finds the first span that ends after an address.
func (s *space) after(address process.Address) int {
	return sort.Search(len(s.mappings), func(i int) bool { return s.mappings[i].limit > address })
}

func (s *space) find(address process.Address) *Mapping {
	if i := s.after(address); i < len(s.mappings) && s.mappings[i].start <= address {
		return s.mappings[i].mapping
	}
	return nil
}

func (s *space) insert(m *Mapping) {
	if m.Start >= m.Limit {
		return
	}
	first := s.after(m.Start)
	end := first
	for end < len(s.mappings) && s.mappings[end].start < m.Limit {
		end++
	}
	spans := []span{{m.Start, m.Limit, m}}
	if first < end {
		if left := s.mappings[first]; left.start < m.Start {
			spans = slices.Insert(spans, 0, span{left.start, m.Start, left.mapping})
		}
		if right := s.mappings[end-1]; right.limit > m.Limit {
			spans = append(spans, span{m.Limit, right.limit, right.mapping})
		}
	} else if len(s.mappings) >= process.MaxMappings {
		return
	}
	if len(s.mappings) >= process.MaxMappings && len(spans) > end-first {
		spans = []span{{m.Start, m.Limit, m}} // better unnamed than misnamed
	}
	s.mappings = slices.Replace(s.mappings, first, end, spans...)
}

package stacks

import (
	"slices"
	"sort"
	"time"

	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// A space is the executable memory of one process. Nothing reports an unmapping,
// so a mapping stays until another covers it; no sample can fall in it meanwhile.
type space struct {
	pid        int
	mappings   []span         // sorted, and disjoint
	threads    int            // or about uncounted
	unwinder   *sampler.Space // as at its last sample; nil without eBPF
	justExeced bool
	tool       bool     // its program only builds code
	starting   *Mapping // its program, until that has made a thread
	generating bool     // it has been reported to generate code
	// branchd is set until a sample shows whether that program runs one of Hooks.OwnCommands.
	branchd, own bool
	generated    *generated // nil until it has such code
	// copies has the answers of Hooks.Originals.
	copies map[process.Mapping]process.Originals
	// origins has the answers of tracker.original.
	origins map[process.Mapping]process.Mapping

	// vetted is when it was last seen to be the caller's, and refused is set once it was seen not to be.
	vetted  time.Time
	refused bool

	stale    bool // changes may have been missed
	readAt   time.Time
	readTook time.Duration
}

// uncounted is the number of threads of a process that was not seen to start.
const uncounted = 1 << 30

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
	if s.unwinder != nil && slices.ContainsFunc(s.mappings[first:end], func(old span) bool { return !sameCode(old.mapping, m) }) {
		s.unwinder.Forget()
	}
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

// sameCode reports whether two mappings are unwound alike where they overlap.
func sameCode(a, b *Mapping) bool {
	return a.file == b.file && (a.file == nil || a.OffsetOf(a.Start)-process.FileOffset(a.Start) == b.OffsetOf(b.Start)-process.FileOffset(b.Start))
}

package merge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
)

// A spot is an instruction's identity in any process, wherever its file was loaded.
type spot struct {
	// file is set only where there is no buildID.
	buildID, file string
	address       uint64
	// offset stands in for the ELF address in code that could not be read.
	offset uint64
}

func spotOf(at branch.Instruction) spot {
	s := spot{address: at.Address}
	var m branch.Mapping
	if at.Location.Mapping != nil {
		m = *at.Location.Mapping
	}
	if s.buildID = m.BuildID; s.buildID == "" {
		s.file = m.File
	}
	if at.Address == 0 {
		s.offset = at.Location.Address - m.Start + m.Offset
	}
	return s
}

// A keyed list holds one item for each key, in the order of their first arrival.
type keyed[K comparable, T any] struct {
	items []T
	index map[K]int
}

// put keeps an item whose key is new, and returns nil. Else it returns the earlier item.
func (k *keyed[K, T]) put(key K, item T) (earlier *T) {
	if earlier = k.get(key); earlier != nil {
		return earlier
	}
	if k.index == nil {
		k.index = map[K]int{}
	}
	k.index[key] = len(k.items)
	k.items = append(k.items, item)
	return nil
}

func (k *keyed[K, T]) get(key K) *T {
	if i, known := k.index[key]; known {
		return &k.items[i]
	}
	return nil
}

type (
	// Observations of different evidence are not alike, and stay apart.
	jumpKey struct {
		spot
		evidence branch.Evidence
	}
	rangeKey struct {
		from, to    spot
		fallThrough bool
	}
)

// A branchSet adds up what was seen of machine code. The zero set is empty.
type branchSet struct {
	// head holds the numbers of records.
	head    branch.Branches
	sources list[string]
	jumps   keyed[jumpKey, branch.Jump]
	calls   keyed[spot, branch.Instruction]
	targets keyed[[2]spot, target]
	ranges  keyed[rangeKey, branch.Range]
	paths   keyed[spot, branch.JumpPath]
	misses  keyed[spot, branch.Misses]
}

// A target knows its call, by the index among a branchSet's.
type target struct {
	branch.CallTarget
	call int
}

// add takes ownership of b.
func (s *branchSet) add(b branch.Branches) {
	if b.Source != "" {
		s.sources.add(strings.Split(b.Source, ", ")...)
	}
	h := &s.head
	h.Records = addCounts(h.Records, b.Records)
	h.Duplicates = addCounts(h.Duplicates, b.Duplicates)
	h.Kernel = addCounts(h.Kernel, b.Kernel)
	h.Unresolved = addCounts(h.Unresolved, b.Unresolved)
	h.Impossible = addCounts(h.Impossible, b.Impossible)
	for _, j := range b.Jumps {
		if total := s.jumps.put(jumpKey{spotOf(j.At), j.Observed.Evidence}, j); total != nil {
			addObservations(&total.Observed, j.Observed)
			if total.Leads == [2]branch.Step{} && len(total.Implies[0])+len(total.Implies[1]) == 0 {
				total.Leads, total.Implies = j.Leads, j.Implies
			}
		}
	}
	for _, c := range b.Calls {
		at := spotOf(c.At)
		s.calls.put(at, c.At)
		for _, t := range c.Targets {
			if total := s.targets.put([2]spot{at, spotOf(t.To)}, target{t, s.calls.index[at]}); total != nil {
				total.Count, total.Mispredicts = addCounts(total.Count, t.Count), addCounts(total.Mispredicts, t.Mispredicts)
			}
		}
	}
	for _, r := range b.Ranges {
		if total := s.ranges.put(rangeKey{spotOf(r.From), spotOf(r.To), r.FallThrough}, r); total != nil {
			total.Count = addCounts(total.Count, r.Count)
		}
	}
	for _, p := range b.Paths {
		if kept := s.paths.put(spotOf(p.Entry), p); kept != nil && s.likelySteps(p) > s.likelySteps(*kept) {
			*kept = p
		}
	}
	for _, m := range b.Misses {
		if total := s.misses.put(spotOf(m.At), m); total != nil {
			total.Count = addCounts(total.Count, m.Count)
		}
	}
}

// likelySteps returns how far a path goes before it takes a jump's rarer way. Without
// the code, a sum cannot find a new path, so it keeps the one that holds out longest.
func (s *branchSet) likelySteps(path branch.JumpPath) int {
	at := spotOf(path.Entry)
	at.offset = 0
	for i, step := range path.Steps {
		at.address = step.Address
		j := cmp.Or(s.jumps.get(jumpKey{at, branch.LBR}), s.jumps.get(jumpKey{at, branch.Probe}))
		if j == nil || len(j.Observed.Counts) != 2 {
			continue
		}
		if taken, not := j.Observed.Counts[0], j.Observed.Counts[1]; taken != not && step.Taken != (taken > not) {
			return i
		}
	}
	return len(path.Steps)
}

// sum returns the total, which shares memory with s.
func (s *branchSet) sum() branch.Branches {
	b := s.head
	b.Source = strings.Join(s.sources.items, ", ")
	b.Jumps, b.Ranges, b.Misses = s.jumps.items, s.ranges.items, s.misses.items
	for _, at := range s.calls.items {
		b.Calls = append(b.Calls, branch.IndirectCall{At: at})
	}
	for _, t := range s.targets.items {
		b.Calls[t.call].Targets = append(b.Calls[t.call].Targets, t.CallTarget)
	}
	for _, c := range b.Calls {
		slices.SortStableFunc(c.Targets, func(a, b branch.CallTarget) int { return cmp.Compare(b.Count, a.Count) })
	}
	for _, p := range s.paths.items {
		if p.Steps = p.Steps[:s.likelySteps(p)]; len(p.Steps) > 0 {
			b.Paths = append(b.Paths, p)
		}
	}
	return b
}

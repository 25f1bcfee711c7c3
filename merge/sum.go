package merge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
)

// A Sum adds up the profiles of separate windows. Its memory grows with the distinct
// files and stacks, not with the number of profiles. The zero Sum is empty.
type Sum struct {
	profiles int
	// head holds the fields that need no index.
	head            branch.Profile
	files           fileSet
	stacks          stackSet
	skipped         list[branch.SkippedFile]
	notes           list[string]
	targets, events list[string]
}

// Add adds a profile, and takes ownership of it. Counts, times and watched times add
// up where a file's name and hash both match. The sum is Whole if all its parts are.
func (s *Sum) Add(p *branch.Profile) {
	h := &s.head
	h.Whole = p.Whole && (h.Whole || s.profiles == 0)
	s.profiles++
	if h.Start.IsZero() || !p.Start.IsZero() && p.Start.Before(h.Start) {
		h.Start = p.Start
	}
	h.Duration += p.Duration
	h.Altered = cmp.Or(h.Altered, p.Altered)
	h.Samples.Period = max(h.Samples.Period, p.Samples.Period)
	h.Samples.Lost = addCounts(h.Samples.Lost, p.Samples.Lost)
	if p.Samples.Event != "" {
		s.events.add(p.Samples.Event)
	}
	s.targets.add(p.Target)
	s.skipped.add(p.Skipped...)
	// The note on versions is written anew for the sum.
	stale := versionNotes(p.Files)
	s.notes.add(slices.DeleteFunc(p.Notes, func(note string) bool { return slices.Contains(stale, note) })...)
	for _, f := range p.Files {
		s.files.add(versionOf(&f), f, successive)
	}
	s.stacks.add(p.Samples.Stacks)
	for frame, steps := range p.Enclosing {
		if h.Enclosing == nil {
			h.Enclosing = map[branch.Frame][]branch.Step{}
		}
		if earlier, known := h.Enclosing[frame]; known && !slices.Equal(earlier, steps) {
			steps = nil // versions of the file disagree about this line
		}
		h.Enclosing[frame] = steps
	}
}

// Profile returns the sum, which shares memory with s.
func (s *Sum) Profile() *branch.Profile {
	p := s.head
	switch {
	case s.profiles == 1:
		p.Target = s.targets.items[0]
	case len(s.targets.items) == 1 && s.targets.items[0] != "":
		p.Target = fmt.Sprintf("%d profiles of %s", s.profiles, s.targets.items[0])
	default:
		p.Target = fmt.Sprintf("%d profiles", s.profiles)
	}
	p.Samples.Event = strings.Join(s.events.items, ", ")
	p.Samples.Stacks = s.stacks.stacks
	p.Skipped = s.skipped.items
	if p.Altered == "" {
		p.Files = s.files.sorted()
	} else {
		p.Enclosing = nil
	}
	p.Notes = slices.Concat(s.notes.items, versionNotes(p.Files))
	findHotPaths(p.Files)
	return &p
}

package merge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
)

// A Sum adds up the profiles of separate windows. Its memory grows with the distinct
// files, stacks and jumps, not with the number of profiles. The zero Sum is empty.
type Sum struct {
	// ByAddress keeps apart the samples of different instructions in one line. Set it before the first Add.
	ByAddress bool

	profiles int
	// head holds the fields that need no index.
	head            branch.Profile
	files           fileSet
	sources         sourceSet
	stacks          stackSet
	branches        branchSet
	skipped         list[branch.SkippedFile]
	notes           list[branch.Note]
	targets, events list[string]
	// moreNotes counts the notes that were not kept.
	moreNotes int
}

const (
	// Past mostNotes a sum takes only notes of a new kind, since many hold a pid or a time and so never repeat.
	mostNotes = 20
	// mostKinds is far above the number of codes. It bounds what made-up files can add.
	mostKinds = 500
)

// Add adds a profile, and takes ownership of it. Counts, times and watched times add
// up where a file's hash matches, and its Identity or else its name. If names alone would
// mislead, the sum names files by their identities. It is Whole if all its parts are.
// Past a thousand tasks, those that later profiles bring lose their threads and labels,
// then their pids, and then their names. Their time is kept.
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
	h.Samples.Unsampled += p.Samples.Unsampled
	if p.Samples.Event != "" {
		h.Samples.SystemKnown = p.Samples.SystemKnown && (h.Samples.SystemKnown || len(s.events.items) == 0)
		s.events.add(p.Samples.Event)
	}
	// Only whether they differ matters.
	if len(s.targets.items) < 2 {
		s.targets.add(p.Target)
	}
	// The note on versions is written anew for the sum.
	stale := versionNotes(p.Files)
	s.sources.rekey(p)
	s.skipped.add(p.Skipped...)
	for _, note := range p.Notes {
		switch {
		case slices.Contains(stale, note) || s.notes.seen[note]:
		case s.profiles > 1 && len(s.notes.items) >= mostNotes && (branch.Notes(s.notes.items).Has(note.Code) || len(s.notes.items) >= mostKinds):
			s.moreNotes++
		default:
			s.notes.add(note)
		}
	}
	for _, f := range p.Files {
		s.files.add(versionOf(&f), f, successive)
	}
	s.stacks.byAddress = s.ByAddress
	s.stacks.add(p.Samples.Stacks)
	s.branches.add(p.Samples.Branches)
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
		p.Samples.Branches = s.branches.sum()
	} else {
		p.Enclosing = nil
	}
	s.sources.name(&p)
	p.Notes = slices.Concat(s.notes.items, versionNotes(p.Files))
	if s.moreNotes > 0 {
		p.Notes = append(p.Notes, branch.MoreNotes.Notef("%d more notes are in the single profiles", s.moreNotes))
	}
	findHotPaths(p.Files)
	return &p
}

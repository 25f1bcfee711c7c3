package merge

import (
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/literal"
)

// Join makes one profile of a window's samples and the counts of its processes.
// Files of the same name and hash add up, with the weakest evidence and the longest
// watched time among them. The caller sets Start, Duration, Whole and Target.
//
// Equal jumps add up. Those whose Leads and Implies account for a whole decision give
// it their observations, and leave the list of jumps. No count changes by that. The
// jumps that remain keep their Leads, but no Implies.
//
// Join takes ownership of its arguments.
func Join(samples branch.Samples, counts []branch.Counts) *branch.Profile {
	var (
		files   fileSet
		notes   list[branch.Note]
		skipped list[branch.SkippedFile]
		paths   = map[string][]version{}
	)
	notes.add(samples.Notes...)
	samples.Notes = nil
	for _, c := range counts {
		notes.add(c.Notes...)
		for _, f := range c.Skipped {
			skipped.add(branch.SkippedFile{Name: f.Name, Reason: literal.HideQuoted(f.Reason)})
		}
		for _, f := range c.Files {
			v := versionOf(&f)
			if f.Path != "" && !slices.Contains(paths[f.Path], v) {
				paths[f.Path] = append(paths[f.Path], v)
			}
			files.add(v, f, longer)
		}
	}

	places := newPlacer(&files, paths)
	places.addressFrames(samples.Stacks)
	chargeTime(samples.Stacks, places)
	places.timeJumps()
	for _, path := range places.ambiguous.items {
		notes.add(branch.SeveralVersions.Notef("several versions of %s ran, and samples cannot tell them apart: its outcomes have counts but no time", path))
	}
	p := &branch.Profile{
		Samples:   samples,
		Files:     files.sorted(),
		Skipped:   skipped.items,
		Enclosing: places.enclosing(),
	}
	joinBranches(p, places)
	notes.add(versionNotes(p.Files)...)
	p.Notes = notes.items
	findHotPaths(p.Files)
	return p
}

// chargeTime adds each stack's time to the functions and outcomes that it is under.
func chargeTime(stacks []branch.Stack, places *placer) {
	// A recursive stack passes an outcome many times, but spent its time once.
	lastCharged := map[*time.Duration]int{}
	accounts := map[*branch.Location][]*time.Duration{}
	for i, stack := range stacks {
		for _, location := range stack.Locations {
			under, known := accounts[location]
			if !known {
				under = places.behindSource(location).accounts
				for _, frame := range location.Frames {
					under = append(under, places.of(frame, location.Mapping).accounts...)
				}
				accounts[location] = under
			}
			for _, account := range under {
				if lastCharged[account] != i+1 {
					lastCharged[account] = i + 1
					*account += stack.CPU
				}
			}
		}
	}
}

package branch

import (
	"maps"
	"slices"
)

// Clone returns a copy that can be changed or given away. The two share only their
// Locations and Tasks, which are never changed.
func (p *Profile) Clone() *Profile {
	c := *p
	own(&c.Notes, nil)
	own(&c.Skipped, nil)
	own(&c.Files, ownFile)
	own(&c.Samples.Notes, nil)
	own(&c.Samples.Stacks, func(s *Stack) { own(&s.Locations, nil); own(&s.Kernel, nil) })
	ownBranches(&c.Samples.Branches)
	c.Enclosing = maps.Clone(p.Enclosing)
	for frame, steps := range p.Enclosing {
		c.Enclosing[frame] = slices.Clone(steps)
	}
	return &c
}

// own replaces a list with a copy. parts, unless nil, does the same within each item.
func own[S ~[]T, T any](list *S, parts func(*T)) {
	*list = slices.Clone(*list)
	for i := 0; parts != nil && i < len(*list); i++ {
		parts(&(*list)[i])
	}
}

func ownFile(file *File) {
	own(&file.Lines, nil)
	own(&file.Aliases, nil)
	own(&file.Seams, func(s *Seam) { own(&s.Bounds, nil) })
	own(&file.Functions, func(f *Function) {
		own(&f.HotPath, nil)
		own(&f.Values, func(site *ValueSite) { own(&site.Values, nil) })
		own(&f.Decisions, func(d *Decision) {
			own(&d.Outcomes, func(o *Outcome) { own(&o.Encloses, nil) })
			own(&d.Observed, ownObservations)
		})
	})
	if file.Binary != nil {
		file.Binary = new(*file.Binary)
		own(&file.Binary.LeftOut, nil)
	}
	if file.Gaps != nil {
		file.Gaps = new(*file.Gaps)
		own(&file.Gaps.Lines, nil)
	}
}

func ownObservations(o *Observations) {
	own(&o.Counts, nil)
	own(&o.Mispredicts, nil)
}

func ownBranches(b *Branches) {
	own(&b.Jumps, func(j *Jump) {
		ownObservations(&j.Observed)
		own(&j.Implies[0], nil)
		own(&j.Implies[1], nil)
	})
	own(&b.Calls, func(c *IndirectCall) { own(&c.Targets, nil) })
	own(&b.Paths, func(p *JumpPath) { own(&p.Steps, nil) })
	own(&b.Ranges, nil)
	own(&b.Misses, nil)
}

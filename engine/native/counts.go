package native

import (
	"path"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/native/internal/describe"
	"github.com/branchd/branchd/engine/native/internal/image"
	"github.com/branchd/branchd/engine/native/internal/live"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/symfs"
)

func (s *source) Counts(r *image.Record, values []uint64, doubt live.Doubt) branch.Counts {
	all := branch.Counts{Skipped: slices.Clone(r.Skipped), Notes: slices.Clone(r.Notes)}
	if chosen := s.options.Chosen; !slices.Equal(chosen.Include, r.Chosen.Include) || !slices.Equal(chosen.Exclude, r.Chosen.Exclude) {
		all.Notes = branch.Notes{branch.NothingMatched.Notef("another attachment had chosen the code to count, and its counters were shared").Fix("attach again when that has ended")}
	}
	for i := range r.Modules {
		m := &r.Modules[i]
		own := values[:m.Table.Wanted]
		values = values[len(own):]
		if s.files[m.Mapping] == nil {
			all.Skipped = append(all.Skipped, branch.SkippedFile{Name: m.Mapping.Path, Reason: "it was unloaded"})
			continue
		}
		jumps := make([][2]uint64, m.Table.Nodes-1)
		for j := range jumps {
			jumps[j] = [2]uint64(own[2*j:])
		}
		tally := describe.Tally{Jumps: jumps, Calls: own[2*len(jumps):], Evidence: branch.Exact, Bound: doubt.Bound}
		switch missing := doubt.Missing != nil && doubt.Missing[i]; {
		case missing:
			all.Notes.Add(branch.CountsPartial.Notef("%s was unloaded or changed mid-window, so its counts are lower bounds", path.Base(m.Mapping.Path)))
			fallthrough
		case doubt.Short || doubt.Threads:
			tally.Evidence = branch.Partial
		case doubt.Bound > 0:
			tally.Evidence = branch.Derived
		}
		counts := s.describe(m).Counts(tally)
		all.Files, all.Skipped = append(all.Files, counts.Files...), append(all.Skipped, counts.Skipped...)
		all.Notes.Add(counts.Notes...)
	}
	return all
}

func (s *source) describe(m *image.Module) *describe.Description {
	if s.descriptions[m] != nil {
		return s.descriptions[m]
	}
	b := describe.Binary{File: s.files[m.Mapping], Mapping: m.Mapping, Debug: &symbol.DebugSearch{Path: m.Mapping.Path, Symfs: symfs.New(s.options.Symfs)}}
	if s.root != nil {
		b.Debug.Open, b.OpenSource = s.root.Open, s.root.Open
	}
	for _, f := range m.Table.Functions {
		described := describe.Function{
			Start: m.Base + object.Address(f.Start), Size: uint64(max(f.End-f.Start, 0)),
			LeftOut: f.LeftOut, Unchosen: f.Unchosen, CallsUnknown: f.CallsUnknown, Uncounted: f.Uncounted,
		}
		for _, at := range f.Jumps {
			described.Jumps = append(described.Jumps, m.Base+object.Address(at))
		}
		b.Functions = append(b.Functions, described)
	}
	s.descriptions[m] = describe.New(b)
	return s.descriptions[m]
}

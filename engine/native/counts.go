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

func (s *source) Counts(r *image.Record, values, ran []uint64, doubt live.Doubt) branch.Counts {
	all := branch.Counts{Skipped: slices.Clone(r.Skipped), Notes: slices.Clone(r.Notes)}
	p := s.preparationOf(r)
	p.describing.Lock()
	defer p.describing.Unlock()
	if !isSame(s.options.Chosen, r.Chosen) {
		all.Notes = branch.Notes{branch.NothingMatched.Notef("another attachment had chosen the code to count, and its counters were shared").Fix("attach again when that has ended")}
	}
	for i := range r.Modules {
		m := &r.Modules[i]
		tally, listed := tallyOf(m, values), tallyOf(m, ran)
		values, ran = values[m.Table.Wanted:], ran[m.Table.Wanted:]
		if p.files[m.Mapping] == nil {
			all.Skipped = append(all.Skipped, branch.SkippedFile{Name: m.Mapping.Path, Reason: "it was unloaded"})
			continue
		}
		tally.Bound = doubt.Bound
		switch missing := doubt.Missing != nil && doubt.Missing[i]; {
		case missing:
			all.Notes.Add(branch.CountsPartial.Notef("%s was unloaded or changed mid-window, so its counts are lower bounds", path.Base(m.Mapping.Path)))
			fallthrough
		case doubt.Short || doubt.Threads:
			tally.Evidence = branch.Partial
		case doubt.Bound > 0:
			tally.Evidence = branch.Derived
		}
		counts := p.describe(m, s.options.Symfs).Only(listed).Counts(tally)
		all.Files, all.Skipped = append(all.Files, counts.Files...), append(all.Skipped, counts.Skipped...)
		all.Notes.Add(counts.Notes...)
	}
	return all
}

func tallyOf(m *image.Module, values []uint64) describe.Tally {
	jumps := make([][2]uint64, m.Table.Nodes-1)
	for j := range jumps {
		jumps[j] = [2]uint64(values[2*j:])
	}
	return describe.Tally{Jumps: jumps, Calls: values[2*len(jumps) : m.Table.Wanted], Evidence: branch.Exact}
}

func (*nativeEngine) Texts(name string, source []byte) []branch.Function {
	return describe.Texts(name, source)
}

func (p *preparation) describe(m *image.Module, folder string) *describe.Description {
	if p.descriptions[m] != nil {
		return p.descriptions[m]
	}
	b := describe.Binary{File: p.files[m.Mapping], Mapping: m.Mapping, Debug: &symbol.DebugSearch{Path: m.Mapping.Path, Symfs: symfs.New(folder)}}
	if p.root != nil {
		b.Debug.Open, b.OpenSource = p.root.Open, p.root.Open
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
	p.descriptions[m] = describe.New(b)
	return p.descriptions[m]
}

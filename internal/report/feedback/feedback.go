// Package feedback writes what one binary did as the input of an optimiser: BOLT, or llvm-profgen for
// clang and rustc. It works from counts of machine code or else from branch records, and knows no source.
package feedback

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/report/feedback/internal/flow"
)

// Options choose the binary.
type Options struct {
	// Binary is the path of a copy of it, its path or base name in the profile, or its build id. Empty means the busiest.
	Binary string
	// Symfs is where else to look for a copy.
	Symfs *symfs.Folder
}

// place gives flow.Outside for code of another file.
func (b *build) place(at branch.Instruction) object.Address {
	if keyOf(at.Location.Mapping) != b.key {
		return flow.Outside
	}
	return object.Address(at.Address)
}

// records gives the branch records that have an end in a build.
func (b *build) records(p *branch.Profile) (ranges, taken map[flow.Edge]uint64) {
	ranges, taken = map[flow.Edge]uint64{}, map[flow.Edge]uint64{}
	for _, r := range p.Samples.Branches.Ranges {
		switch e := (flow.Edge{From: b.place(r.From), To: b.place(r.To)}); {
		case r.FallThrough && e.From != flow.Outside && e.To != flow.Outside:
			ranges[e] += r.Count
		case !r.FallThrough && (e.From != flow.Outside || e.To != flow.Outside):
			taken[e] += r.Count
		}
	}
	return ranges, taken
}

// counts adds up what the files of a build have, and gives the spans of the functions.
func (b *build) counts(p *branch.Profile) (counts flow.Counts, spans []flow.Span) {
	counts = flow.Counts{
		Entries: map[object.Address]uint64{}, EntriesUnknown: map[object.Address]bool{}, Jumps: map[object.Address][2]uint64{},
		Samples: map[object.Address]uint64{}, Frames: map[flow.Edge]uint64{},
	}
	for _, file := range b.files {
		for _, f := range file.Functions {
			start := object.Address(f.Lines.First)
			spans = append(spans, flow.Span{Start: start, End: object.Address(f.Lines.Last) + 1})
			counts.Entries[start] += f.Calls
			counts.EntriesUnknown[start] = counts.EntriesUnknown[start] || f.CallsUnknown
			for _, d := range f.Decisions {
				ways := counts.Jumps[object.Address(d.Address)]
				for i, outcome := range d.Outcomes[:min(len(d.Outcomes), len(ways))] {
					ways[i] += outcome.Count
				}
				counts.Jumps[object.Address(d.Address)] = ways
			}
		}
	}
	for _, stack := range p.Samples.Stacks {
		callee := flow.Outside
		for depth, l := range stack.Locations {
			at := b.addressOf(l)
			if at != flow.Outside && depth == 0 && !stack.InKernel() {
				counts.Samples[at] += stack.Count
			} else if at != flow.Outside && callee != flow.Outside {
				counts.Frames[flow.Edge{From: at, To: callee}] += stack.Count
			}
			callee = at
		}
	}
	return counts, spans
}

func (b *build) addressOf(l *branch.Location) object.Address {
	for _, file := range b.files {
		if m := l.Mapping; file.Build.Holds(m) {
			return object.Address(l.Address - m.Start + m.Offset + file.Binary.Bias)
		}
	}
	return flow.Outside
}

// flow decodes a copy of a build, and follows the counts or the records through it. Its notes say what they are.
func (b *build) flow(p *branch.Profile, from *copyOfBuild) (f *flow.Flow, notes []string, err error) {
	counts, spans := b.counts(p)
	counted := len(spans)
	for _, s := range from.functions {
		spans = append(spans, s.Span)
	}
	from.headers.Limit.Allow(10 * time.Minute)
	code, err := flow.Read(from.headers, slices.Clone(spans))
	if err == nil && len(b.files) == 0 {
		return code.Replay(b.records(p)), b.notes("branch records"), nil
	}
	if err == nil {
		f, err = code.Infer(counts)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot use %q: %w", from.path, err)
	}
	estimated := "the targets of indirect calls are estimated from samples"
	if f.Estimated > 0 {
		estimated += fmt.Sprintf(", and so are cases of switches with %g%% of the instructions that ran", math.Ceil(1000*f.Estimated)/10)
	}
	return f, slices.Concat(b.notes("counts"), []string{estimated}, b.gapNotes(counts, spans[:counted])), nil
}

// gapNotes tell of code that an optimiser would take to be colder than it is.
func (b *build) gapNotes(counts flow.Counts, counted []flow.Span) (notes []string) {
	slices.SortFunc(counted, func(a, b flow.Span) int { return cmp.Compare(a.Start, b.Start) })
	var all, uncounted uint64
	for at, samples := range counts.Samples {
		i := sort.Search(len(counted), func(i int) bool { return counted[i].Start > at })
		if all += samples; i == 0 || at >= counted[i-1].End {
			uncounted += samples
		}
	}
	// A little is in the stubs that lead to other libraries.
	if lacksSome := func(f *branch.File) bool { return len(f.Binary.LeftOut)+f.Binary.Unchosen > 0 }; uncounted*100 > all && slices.ContainsFunc(b.files, lacksSome) {
		notes = append(notes, fmt.Sprintf("%d%% of its samples are in functions without counts, which will look cold: the text report says why they were left out", 100*uncounted/all))
	}
	short := func(f branch.Function) bool { return f.Evidence == branch.Burst || f.Evidence == branch.Partial }
	if slices.ContainsFunc(b.files, func(f *branch.File) bool { return slices.ContainsFunc(f.Functions, short) }) {
		notes = append(notes, "counters were off for part of the time, so code that runs seldom may look as if it never does")
	}
	return notes
}

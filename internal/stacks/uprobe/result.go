package uprobe

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/internal/stacks/lbr"
)

// Source is the name that probes have in a profile.
const Source = "uprobes"

// Finish halts, waits until no probe is left, and adds the jumps and the notes to what
// sampling found. It is called once.
func (s *Session) Finish(to *branch.Samples) {
	s.Halt()
	<-s.done
	defer s.release()
	if to.Branches.Records > 0 {
		to.Notes = append(to.Notes, branch.ProbeSummary.Notef("probes were not needed: %s gives every jump's bias, at less cost", to.Branches.Source))
		return
	}
	files := slices.SortedFunc(maps.Values(s.catalog.files), func(a, b *file) int { return cmp.Compare(a.path, b.path) })
	for _, f := range files {
		f.export(&to.Branches)
	}
	if len(to.Branches.Jumps) > 0 {
		to.Branches.Source = Source
	}
	to.Notes = append(to.Notes, s.notes(len(to.Branches.Jumps))...)
}

// export adds the jumps that were seen in a file.
func (f *file) export(to *branch.Branches) {
	first := len(to.Jumps)
	var mapping *stacks.Mapping
	for _, offset := range slices.Sorted(maps.Keys(f.functions)) {
		fn := f.functions[offset]
		var observed []branch.Jump
		for _, s := range fn.sites {
			if s.hits > 0 {
				observed = append(observed, branch.Jump{At: fn.instruction(s.Address), Text: s.Text(), Observed: s.observations()})
			}
		}
		if len(observed) == 0 {
			continue
		}
		to.Jumps, mapping = append(to.Jumps, observed...), fn.mapping
		slices.SortStableFunc(observed, func(a, b branch.Jump) int { return cmp.Compare(b.Observed.Effective, a.Observed.Effective) })
		to.Paths = append(to.Paths, branch.JumpPath{Entry: fn.instruction(fn.code.Address), Steps: lbr.Likeliest(fn.code, observed)})
	}
	if mapping != nil {
		mapping.Join(to.Jumps[first:])
	}
}

func (fn *function) instruction(address object.Address) branch.Instruction {
	return branch.Instruction{Location: fn.mapping.Locate(fn.offsetOf(address)), Address: uint64(address)}
}

func (s *Session) notes(observed int) (notes branch.Notes) {
	switch {
	case s.err != nil && observed > 0:
		notes = append(notes, branch.ProbesLimited.Notef("probes ended early: %v", s.err))
	case s.err != nil:
		return branch.Notes{branch.NoProbes.Notef("no probes: %v", s.err)}
	case observed > 0:
		notes = append(notes, branch.ProbeSummary.Notef("probes saw %d jumps in %d windows, for about %.1f%% of the process's CPU time; the longest window lasted %v",
			observed, s.windows, 100*s.budget.spent.Seconds()/s.budget.earned.Seconds(), s.longest.Round(100*time.Microsecond)))
	case s.windows == 0 && len(s.catalog.sites) == 0 && s.catalog.samples >= firstSamples:
		notes = append(notes, branch.NoProbes.Notef("no probes: no sample fell in a function with a jump that can be probed"))
	default:
		notes = append(notes, branch.NoProbes.Notef("probes saw no jump in %d windows", s.windows).Fix("watch the process for longer, while it is busy, or give --probe a larger share"))
	}
	if s.unprioritized {
		notes = append(notes, branch.ProbesLimited.Notef("probe windows can overrun on a busy machine, as branchd lacks real-time priority").Fix("run with sudo, or grant CAP_SYS_NICE"))
	}
	unfit := maps.Clone(s.catalog.unfit)
	for fn, changed := range s.changed {
		if changed && !slices.ContainsFunc(fn.sites, func(s *site) bool { return s.hits > 0 }) {
			unfit["functions that differ from their file, or cannot be read in memory"] += fn.samples
		}
	}
	// Only what takes a twentieth of the time is worth a line.
	for _, why := range slices.Sorted(maps.Keys(unfit)) {
		if percent := 100 * unfit[why] / max(s.catalog.samples, 1); percent >= 5 {
			notes = append(notes, branch.ProbesLimited.Notef("%d%% of the samples are in what cannot be probed: %s", percent, why))
		}
	}
	return notes
}

package perfimport

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/perfimport/perfdata"
)

// describe completes what the replay found, and says what became of the rest.
func (f *feed) describe(s *branch.Samples) error {
	if f.busiest == nil {
		return f.whyEmpty()
	}
	s.Lost += f.reader.Lost
	if unnamed, unmapped, all := countUnnamed(s); unnamed+unmapped > 0 {
		text := branch.NamesMissing.Notef("%d of %d samples have no name", unnamed+unmapped, all)
		if unmapped > 0 {
			text.Cause += fmt.Sprintf("; %d lie in no file, as a JIT's code does, which `perf inject --jit` can name", unmapped)
		}
		s.Notes = slices.Insert(s.Notes, 0, text)
	}
	s.Notes = append(s.Notes, f.binaries.notes()...)

	if i := slices.IndexFunc(f.roles, func(r *role) bool { return r.stacks }); i >= 0 {
		chosen := f.roles[i]
		s.Event = f.names(func(r *role) bool { return r.stacks }) + " (perf record)"
		s.SystemKnown = chosen.User && chosen.Kernel
		switch chosen.measure {
		case cycles:
			s.Notes = append(s.Notes, f.describeSpeeds()...)
		case somethingElse:
			s.Notes.Add(branch.TimeEstimated.Notef("%s measures no time, so stacks have only counts (pprof's -sample_index=samples)", chosen.Name).Fix("record cycles or cpu-clock too"))
		}
		if chosen.CopiesStack {
			s.Notes.Add(branch.StacksIncomplete.Notef("callers were found by frame pointers, and not by DWARF: code that keeps none lacks them"))
		}
		if chosen.Defers {
			s.Notes.Add(branch.StacksIncomplete.Notef("deferred call chains are not read, so samples in the kernel lack callers").Fix("record with plain -g"))
		}
	}
	if s.Branches.Records > 0 {
		s.Branches.Source = "perf record -b"
	} else if len(s.Branches.Misses) > 0 {
		s.Branches.Source = f.names(func(r *role) bool { return r.measure == mispredictions }) + " (perf record)"
	}
	if names := f.names(func(r *role) bool { return r.Branches == perfdata.SomeBranches }); names != "" {
		s.Notes.Add(branch.RecordsMissing.Notef("the branch records of %s are filtered by kind, and so cannot show what was not taken", names).Fix("record with -b or -j any,u"))
	}
	if names := f.names(func(r *role) bool { return r.Branches == perfdata.AllBranches && !r.branches }); names != "" {
		s.Notes.Add(branch.RecordsMissing.Notef("the branch records of %s were left out, as they show only the ways to a miss", names).Fix("record -b with cycles or branches"))
	}
	if names := f.names(func(r *role) bool { return !r.stacks && !r.branches && r.measure != mispredictions }); names != "" {
		s.Notes.Add(branch.SamplesLeftOut.Notef("the samples of %s were left out: a profile has the stacks of one event", names))
	}
	if f.idle > 0 {
		s.Notes.Add(branch.SamplesLeftOut.Notef("%d samples of idle CPUs were left out", f.idle))
	}
	if f.reader.Lost > 0 {
		s.Notes.Add(branch.SamplesMissing.Notef("perf lost %d records; if any told of a mapping, names may be missing or wrong", f.reader.Lost).Fix("record with a larger -m or a lower -F"))
	}
	if f.reader.Late > 0 {
		s.Notes.Add(branch.NamesMissing.Notef("%d records came too late to be put in order, so a few samples may lack names", f.reader.Late))
	}
	return nil
}

func (f *feed) describeSpeeds() (notes branch.Notes) {
	kinds := map[int]bool{}
	for _, r := range f.roles {
		if r.stacks && r.samples > 0 {
			kinds[pmuOf(r.Event)] = true
		}
	}
	for _, pmu := range slices.Sorted(maps.Keys(kinds)) {
		what := "cycles"
		if len(kinds) > 1 {
			what = f.names(func(r *role) bool { return r.stacks && pmuOf(r.Event) == pmu })
		}
		speed, measured := f.speedOf(pmu).gigahertz()
		how := "the speed that the samples show"
		if !measured {
			how = "a guess, as the samples do not show the speed"
		}
		notes = append(notes, branch.TimeEstimated.Notef("CPU time is %s at %.2f GHz, %s", what, speed, how))
	}
	return notes
}

func (f *feed) whyEmpty() error {
	if names := f.names(func(*role) bool { return true }); names != "" {
		return fmt.Errorf("it has only samples of %s, and none of time or of branches: record with -e cycles or -e cpu-clock, for longer", names)
	}
	return errors.New("it has no samples: record for longer, or with a higher -F")
}

// names lists the events of some kind that had samples.
func (f *feed) names(wanted func(*role) bool) string {
	const most = 4
	var names []string
	for _, r := range f.roles {
		if r.samples > 0 && wanted(r) {
			names = append(names, r.Name)
		}
	}
	if more := len(names) - most; more > 0 {
		names = append(names[:most], fmt.Sprintf("%d more events", more))
	}
	return strings.Join(names, ", ")
}

// countUnnamed counts the samples whose own address has no name: in a file, and in none.
func countUnnamed(s *branch.Samples) (unnamed, unmapped, all uint64) {
	for _, stack := range s.Stacks {
		all += stack.Count
		switch leaf := stack.Locations[0]; {
		case len(leaf.Frames) > 0:
		case leaf.Mapping == nil || leaf.Mapping.File == "":
			unmapped += stack.Count
		case strings.HasPrefix(leaf.Mapping.File, "/"):
			unnamed += stack.Count
		}
	}
	return unnamed, unmapped, all
}

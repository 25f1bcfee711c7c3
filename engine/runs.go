package engine

import (
	"cmp"
	"os"
	"os/exec"
	"sync"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/process"
)

// Runs are the watches of every [Watcher] over one command.
type Runs struct {
	runs   []Run
	chosen pattern.Set
	mutex  sync.Mutex
	lost   bool // the counts of some process are missing
}

// Watch changes a command that has not started, so that it and its children count from
// their first instruction. collect is given each process's counts, one at a time.
func (s Set) Watch(cmd *exec.Cmd, o Options, collect func(branch.Counts)) (*Runs, error) {
	r := &Runs{chosen: o.Chosen}
	for e := range having[Watcher](s) {
		run, err := e.Watch(cmd, o, func(counts branch.Counts) {
			r.mutex.Lock()
			defer r.mutex.Unlock()
			r.lost = r.lost || counts.Lost
			collect(counts)
		})
		if err != nil {
			r.Finish(false)
			return nil, err
		}
		r.runs = append(r.runs, run)
	}
	return r, nil
}

// Started is that of every [Run].
func (r *Runs) Started(pid int, path string, program *os.File) {
	for _, run := range r.runs {
		run.Started(pid, path, program)
	}
}

// Generates is that of every [Run].
func (r *Runs) Generates(pid int) {
	for _, run := range r.runs {
		run.Generates(pid)
	}
}

// TakeCodeLog is that of the first [CodeLogKeeper] that has the file.
func (r *Runs) TakeCodeLog(id process.FileID) *os.File {
	for run := range having[CodeLogKeeper](r.runs) {
		if file := run.TakeCodeLog(id); file != nil {
			return file
		}
	}
	return nil
}

// Finish is that of every [Run].
func (r *Runs) Finish(all bool) {
	for _, run := range r.runs {
		run.Finish(all)
	}
}

// Complete is for the sum of all that was collected, after Finish. It makes lower bounds of the
// counts that a process may be missing from, adds the gaps, and notes the patterns that had no effect.
func (r *Runs) Complete(counts *branch.Counts) {
	for _, run := range r.runs {
		short, notes := run.Uncounted(counts.Files)
		counts.Notes = append(counts.Notes, notes...)
		for _, file := range short {
			file.MarkPartial()
		}
	}
	for i := 0; r.lost && i < len(counts.Files); i++ {
		counts.Files[i].MarkPartial()
	}
	for run := range having[GapFinder](r.runs) {
		counts.Files = append(counts.Files, run.Gaps(*counts)...)
	}
	for _, complaint := range r.unmatched(*counts) {
		counts.Notes.Add(branch.NothingMatched.Notef("%s", complaint))
	}
}

func (r *Runs) unmatched(counts branch.Counts) []string {
	left, searched := r.chosen, ""
	for run := range having[PatternMatcher](r.runs) {
		left = run.NotCounted(left, counts)
	}
	for run := range having[PatternMatcher](r.runs) {
		var folder string
		left, folder = run.NotFound(left, counts)
		searched = cmp.Or(searched, folder)
	}
	return append(pattern.Set{Include: left.Include}.Complaints("that this run loaded or could build"),
		pattern.Set{Exclude: left.Exclude}.Complaints("in "+cmp.Or(searched, "this run"))...)
}

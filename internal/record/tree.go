package record

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
)

// Descendants are sampled, but counters pause and slow a process, so they go on only where the user
// has pointed: in a named process or, if that has none, in the one prepared process below it.

// countBehindWrappers adds those processes to the counted ones, and returns them for the caller to close
// after the recorder. The notes are of the prepared descendants that are left alone.
func (r *Recorder) countBehindWrappers() (counted []*process.Process, notes branch.Notes) {
	below := r.preparedDescendants()
	for _, root := range r.roots {
		switch prepared := below[root.PID()]; {
		case len(prepared) == 0:
		case len(prepared) == 1 && !r.isPrepared(root):
			r.count(prepared[0])
			counted = append(counted, prepared[0])
		default:
			notes.Add(leftUncounted(root, prepared))
			closeAll(prepared)
		}
	}
	return counted, notes
}

// countWorkers adds the descendants that run the same program as a root, as the workers of a server do.
// It returns them for the caller to close after the recorder.
func (r *Recorder) countWorkers() (counted []*process.Process, notes branch.Notes) {
	const most = 64
	programs := map[string]bool{}
	process.Walk(r.roots, func(p *process.Process, root bool) {
		switch program, err := p.Readlink("exe"); {
		case err != nil:
		case root:
			programs[program] = !r.isPrepared(p)
		case !programs[program] || slices.ContainsFunc(r.leases, func(l *lease) bool { return l.process.PID() == p.PID() }):
		case len(counted) == most:
			notes.Add(branch.RanUncounted.Notef("only %d descendants were counted", most).Fix("give the pids of those to count, with --no-children"))
		default:
			if kept := keep(p); kept != nil {
				counted = append(counted, kept)
				r.count(kept)
			}
		}
	})
	// They share the plan that is made for the first, and its samples say little if it only waits.
	used := map[*process.Process]time.Duration{}
	for _, l := range r.leases {
		used[l.process], _ = l.process.CPUTime() // one that has exited comes last
	}
	slices.SortStableFunc(r.leases, func(a, b *lease) int { return cmp.Compare(used[b.process], used[a.process]) })
	return counted, notes
}

// keep gives a handle of its own for one that is lent, or nil.
func keep(lent *process.Process) *process.Process {
	// If the lent handle is alive after the open, both are of one process.
	kept, err := process.Open(lent.PID())
	if err == nil && !lent.Alive() {
		kept.Close()
		return nil
	}
	return kept
}

// preparedDescendants opens them, and lists each under the pid of the nearest root above it.
func (r *Recorder) preparedDescendants() map[int][]*process.Process {
	below, rootOf := map[int][]*process.Process{}, map[int]int{}
	process.Walk(r.roots, func(p *process.Process, root bool) {
		if root {
			rootOf[p.PID()] = p.PID()
			return
		}
		status, _ := p.Status() // one that has exited is not prepared
		above := rootOf[status.Parent]
		if rootOf[p.PID()] = above; above == 0 || !r.isPrepared(p) {
			return
		}
		if kept := keep(p); kept != nil {
			below[above] = append(below[above], kept)
		}
	})
	return below
}

// isPrepared reports whether a process has any site. Under `branchd exec`, npm has counters but no site.
func (r *Recorder) isPrepared(p *process.Process) bool {
	engines, _ := r.options.Engines.Split()
	found, _ := engines.Open(p, engine.Options{}) // counters that cannot be opened cannot be switched
	defer Counters(found).Close()
	return slices.ContainsFunc(found, func(c *engine.Counters) bool { return !c.Empty() })
}

func leftUncounted(root *process.Process, prepared []*process.Process) branch.Note {
	return branch.RanUncounted.Notef("counters were left off in the descendants of process %d that have them: %s", root.PID(), describeAll(prepared)).
		Fix(fmt.Sprintf("name those to count, as in `branchd attach %d %d`", root.PID(), prepared[0].PID()))
}

// childrenLeftOut explains a window without samples, if the work may have been done by children.
func (r *Recorder) childrenLeftOut() branch.Notes {
	if !slices.ContainsFunc(r.roots, func(p *process.Process) bool { return len(p.Children()) > 0 }) {
		return nil
	}
	return branch.Notes{branch.SamplesLeftOut.Notef("the target was idle, and its children were left out").Fix("drop --no-children")}
}

// describeAll names the first few of some processes.
func describeAll(all []*process.Process) string {
	const most = 4
	var names []string
	for _, p := range all[:min(len(all), most)] {
		status, _ := p.Status() // the pid alone will do for one that has exited
		names = append(names, fmt.Sprintf("%s (pid %d)", status.Name, p.PID()))
	}
	if len(all) > most {
		names = append(names, strconv.Itoa(len(all)-most)+" more")
	}
	return strings.Join(names, ", ")
}

func closeAll(all []*process.Process) {
	for _, p := range all {
		p.Close()
	}
}

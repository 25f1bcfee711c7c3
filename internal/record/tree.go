package record

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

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
		// If the lent handle is alive after the open, both are of one process.
		if kept, err := process.Open(p.PID()); err == nil && p.Alive() {
			below[above] = append(below[above], kept)
		} else if err == nil {
			kept.Close()
		}
	})
	return below
}

// isPrepared reports whether a process has any site. Under `branchd exec`, npm has counters but no site.
func (r *Recorder) isPrepared(p *process.Process) bool {
	found, _ := r.options.Engines.Open(p, engine.Options{}) // counters that cannot be opened cannot be switched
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

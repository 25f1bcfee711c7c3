package report

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/branchd/branchd/branch"
)

// An owner is who used some CPU time. What is unknown, or left out to group owners, is zero.
type owner struct {
	pid             int
	process, thread string
}

// A share is the stacks of one owner.
type share struct {
	owner
	usage
	// pids holds those of the stacks, and 0 if some have none.
	pids map[int]bool
}

func ownerOf(stack *branch.Stack) owner {
	switch task := stack.Task; {
	case task != nil && (task.Process != "" || task.PID != 0):
		return owner{task.PID, cmp.Or(task.Process, unknownName), task.Thread}
	case stack.Marker() == branch.KernelFrame:
		return owner{process: branch.KernelFrame}
	default:
		return owner{process: unknownName}
	}
}

// standsIn marks the owner of stacks that name no process.
func (o owner) standsIn() bool {
	return o.pid == 0 && (o.process == branch.KernelFrame || o.process == unknownName)
}

// Ways to group owners. A process that ran several programs is one for each name.
func byProcess(o owner) owner    { return owner{pid: o.pid, process: o.process} }
func byName(o owner) owner       { return owner{process: o.process} }
func byThreadName(o owner) owner { return owner{process: o.process, thread: o.thread} }

// sharesOf returns them by falling time.
func sharesOf(p *branch.Profile, group func(owner) owner) (all []*share) {
	byOwner := map[owner]*share{}
	for i := range p.Samples.Stacks {
		stack := &p.Samples.Stacks[i]
		o := ownerOf(stack)
		s := byOwner[group(o)]
		if s == nil {
			s = &share{owner: group(o), pids: map[int]bool{}}
			byOwner[s.owner], all = s, append(all, s)
		}
		s.add(stack)
		s.pids[o.pid] = true
	}
	slices.SortStableFunc(all, func(a, b *share) int { return cmp.Or(cmp.Compare(b.cpu, a.cpu), cmp.Compare(b.samples, a.samples)) })
	return all
}

func countNamed(shares []*share) int {
	return len(only(shares, func(s *share) bool { return !s.standsIn() }))
}

// busiestProcesses returns at most n shares that add up to the whole, or none if only one
// process was sampled. If there are too many, those of one name go together.
func busiestProcesses(p *branch.Profile, n int) []*share {
	shares := sharesOf(p, byProcess)
	if countNamed(shares) < 2 {
		return nil
	}
	if len(shares) > n {
		shares = sharesOf(p, byName)
	}
	if len(shares) <= n {
		return shares
	}
	rest := &share{owner: owner{process: "and " + grouped(len(shares)-n+1) + " more"}}
	for _, s := range shares[n-1:] {
		rest.cpu, rest.system = rest.cpu+s.cpu, rest.system+s.system
	}
	return append(shares[:n-1], rest)
}

// spellPIDs counts only the processes that were sampled.
func (s *share) spellPIDs() string {
	for pid := range s.pids {
		switch {
		case len(s.pids) > 1 && s.pids[0]:
			return "many processes"
		case len(s.pids) > 1:
			return grouped(len(s.pids)) + " processes sampled"
		case pid != 0:
			return "pid " + strconv.Itoa(pid)
		}
	}
	return ""
}

func (v *view) processes(n int) {
	v.shares("Processes", busiestProcesses(v.p, n), func(s *share) (string, string) { return s.process, s.spellPIDs() })
}

// threads shows those of one name together, if that says more than the processes do.
func (v *view) threads(n int) {
	shares := sharesOf(v.p, byThreadName)
	if len(shares) > len(sharesOf(v.p, byName)) {
		v.shares("Threads", first(shares, n), func(s *share) (string, string) { return cmp.Or(s.thread, unknownName), s.process })
		v.more(len(shares) - n)
	}
}

func (v *view) shares(title string, shares []*share, describe func(*share) (name, detail string)) {
	if v.cpu == 0 {
		return
	}
	split := slices.ContainsFunc(shares, func(s *share) bool { return s.system > 0 && !s.standsIn() })
	var rows [][]string
	for _, s := range shares {
		var user, system string
		if split {
			user, system = formatDuration(s.cpu-s.system), formatDuration(s.system)
		}
		name, detail := describe(s)
		if s.standsIn() {
			name, detail = s.process, ""
		}
		rows = append(rows, []string{percent(s.cpu, v.cpu), user, system, name, detail})
	}
	v.table(withoutEmpty([]column{{"  CPU", figure, plain}, {"user", figure, plain}, {"system", figure, plain}, {title, prose, plain}, {"", prose, faint}}, rows), rows)
}

type jsonProcess struct {
	PID int `json:"pid,omitempty"`
	jsonShare
	Threads []jsonShare `json:"threads,omitempty"`
}

type jsonShare struct {
	Name    string `json:"name"`
	Samples uint64 `json:"samples"`
	CPU     int64  `json:"cpu_ns"`
	System  int64  `json:"system_ns,omitempty"`
}

// processesOf returns none if the profile names none.
func processesOf(p *branch.Profile) (all []jsonProcess) {
	processes := sharesOf(p, byProcess)
	if countNamed(processes) == 0 {
		return nil
	}
	form := func(name string, s *share) jsonShare {
		return jsonShare{name, s.samples, int64(s.cpu), int64(s.system)}
	}
	threads := map[owner][]jsonShare{}
	for _, s := range sharesOf(p, func(o owner) owner { return o }) {
		if s.thread != "" {
			threads[byProcess(s.owner)] = append(threads[byProcess(s.owner)], form(s.thread, s))
		}
	}
	for _, s := range processes {
		all = append(all, jsonProcess{s.pid, form(s.process, s), threads[s.owner]})
	}
	return all
}

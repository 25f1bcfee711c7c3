package discover

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/daemon/config"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
)

const (
	// Settled is how long after its start a program may still come to have counters.
	Settled = 20 * time.Second
	// longestRest bounds how late a move to another cgroup is seen.
	longestRest = 30 * time.Second
)

// A Selected is a process that a rule matches. It is never changed.
type Selected struct {
	ID
	Executable string
	Labels     map[string]string
	// ServiceGuessed is set if the service is named after the program.
	ServiceGuessed bool
}

// A Scanner finds the processes that rules select. A scan reads one link for each
// process, and looks closer only at those that are new, have exec'd, or are due again.
// It is not safe for concurrent use.
type Scanner struct {
	config *config.Config
	rules  []rule
	// bound has the process that each pid in a rule meant when it was first named.
	bound map[int]ID
	seen  map[int]*sighting
}

// A sighting is what is known of one program in one process.
type sighting struct {
	link         string
	id           ID
	first, again time.Time
	// prepared is looked into only until it is true, or the program has settled.
	prepared, settled bool
	selected          *Selected
	// by has the selectors that it meets, in each rule that matches it.
	by []*selector
}

// Configure sets the rules, and returns warnings about them.
func (s *Scanner) Configure(c *config.Config) (warnings []error) {
	bound := map[int]ID{}
	s.config, s.rules = c, nil
	for _, r := range c.Rules {
		s.rules = append(s.rules, newRule(r))
		for _, pid := range r.PIDs {
			id, known := s.bound[pid]
			if !known {
				p, err := process.Open(pid)
				if err == nil {
					id, err = Identify(p)
					p.Close()
				}
				if err != nil {
					warnings = append(warnings, err)
				}
			}
			bound[pid] = id
		}
	}
	s.bound = bound
	for _, seen := range s.seen {
		seen.again = time.Time{}
	}
	return warnings
}

// Scan returns the processes that are selected now, by rising pid.
func (s *Scanner) Scan() (selected []*Selected, err error) {
	pids, err := s.candidates()
	if err != nil {
		return nil, fmt.Errorf("cannot list the processes: %w: mount /proc", err)
	}
	now := time.Now()
	seen := make(map[int]*sighting, len(pids))
	for _, pid := range pids {
		link, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe") // a kernel thread or a zombie has none
		link = strings.TrimSuffix(link, " (deleted)")
		at := s.seen[pid]
		if at == nil || at.link != link {
			at = &sighting{link: link, first: now}
		}
		if seen[pid] = at; !now.Before(at.again) {
			s.examine(pid, at, now)
			at.again = now.Add(min(now.Sub(at.first), longestRest))
		}
		if at.selected != nil {
			selected = append(selected, at.selected)
		}
	}
	s.seen = seen
	return selected, nil
}

// Unmatched describes the selectors by which the last scan found no process.
func (s *Scanner) Unmatched() (descriptions []string) {
	matched := map[*selector]bool{}
	for _, at := range s.seen {
		for _, by := range at.by {
			matched[by] = true
		}
	}
	for _, r := range s.rules {
		for _, each := range r.selectors() {
			if !matched[each] {
				descriptions = append(descriptions, r.describe(each))
			}
		}
	}
	return descriptions
}

// Forget has the next scan take a pid for a new process.
func (s *Scanner) Forget(pid int) { delete(s.seen, pid) }

func (s *Scanner) candidates() ([]int, error) {
	if !slices.ContainsFunc(s.rules, func(r rule) bool { return len(r.PIDs) == 0 }) {
		return slices.Sorted(maps.Keys(s.bound)), nil
	}
	return listProcesses()
}

func listProcesses() (pids []int, err error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func (s *Scanner) examine(pid int, at *sighting, now time.Time) {
	rules := slices.DeleteFunc(slices.Clone(s.rules), func(r rule) bool {
		_, byExe := matching(r.exes, at.link)
		return len(r.PIDs) > 0 && !slices.Contains(r.PIDs, pid) || at.link != "" && !byExe || r.Prepared && at.settled && !at.prepared
	})
	if len(rules) == 0 {
		at.selected, at.by = nil, nil
		return
	}
	p, err := process.Open(pid)
	var id ID
	if err == nil {
		defer p.Close()
		id, err = Identify(p)
	}
	if err != nil {
		// A target is not dropped for a passing want of descriptors. Its exit is seen by other means.
		return
	}
	if at.id != id {
		*at = sighting{link: at.link, id: id, first: now}
	}
	if at.selected, at.by = nil, nil; IsOwn(p) {
		return
	}
	exe := Executable(p)
	for _, r := range rules {
		by := s.match(r, p, exe, at, now)
		if at.by = append(at.by, by...); len(by) > 0 && at.selected == nil {
			labels, guessed := Labels(p, s.config, r.Rule)
			at.selected = &Selected{id, exe, labels, guessed}
		}
	}
}

// match returns the selectors of a rule that a process meets, and none unless it meets the whole rule.
func (s *Scanner) match(r rule, p *process.Process, exe string, at *sighting, now time.Time) []*selector {
	by, met := matching(r.exes, exe)
	if !met || len(r.PIDs) > 0 && s.bound[p.PID()] != at.id {
		return nil
	}
	for i, pid := range r.PIDs {
		if pid == p.PID() {
			by = append(by, r.pids[i])
		}
	}
	if len(r.cgroups) > 0 {
		byCgroup, met := matching(r.cgroups, cgroups(p)...)
		if by = append(by, byCgroup...); !met {
			return nil
		}
	}
	if r.Prepared && !at.isPrepared(p, now) {
		return nil
	}
	if r.prepared != nil {
		return []*selector{r.prepared}
	}
	return by
}

func (at *sighting) isPrepared(p *process.Process, now time.Time) bool {
	if !at.prepared && !at.settled {
		counters, err := record.OpenCounters(p)
		at.prepared = len(counters) > 0
		counters.Close()
		at.settled = now.Sub(at.first) >= Settled && (errors.Is(err, engine.ErrNotPrepared) || errors.Is(err, os.ErrPermission))
	}
	return at.prepared
}

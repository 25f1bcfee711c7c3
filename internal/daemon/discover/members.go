package discover

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/branchd/branchd/internal/process"
)

// Members are the processes in and below some cgroups, as a rule selects them. It is for one goroutine.
type Members struct {
	patterns, globs []string
	children        bool
	// known has those that have been given, or need not be. Its keys are of the latest look.
	known  map[int]bool
	opened []*process.Process
}

// MembersOf takes patterns such as a rule's. With children, the caller follows what members fork.
func MembersOf(patterns []string, children bool) (*Members, error) {
	m := &Members{patterns: patterns, children: children}
	for _, pattern := range patterns {
		if strings.TrimSpace(pattern) == "" || !doublestar.ValidatePattern(pattern) {
			return nil, fmt.Errorf("%q is not a glob: give a cgroup's name or path, such as shop.service", pattern)
		}
		m.globs = append(m.globs, cgroupGlobs(pattern)...)
	}
	return m, nil
}

func (m *Members) String() string { return "cgroup " + strings.Join(m.patterns, ", ") }

// Newcomers opens the members that it has not given before, but for branchd's own processes.
// They stay open until Close.
func (m *Members) Newcomers() (found []*process.Process) {
	pids, _ := listProcesses() // without /proc there are none
	known := map[int]bool{}
	for _, pid := range pids {
		if m.known[pid] {
			known[pid] = true
		} else if p := m.open(pid); p != nil {
			known[pid], found = true, append(found, p)
		}
	}
	if m.children && m.known != nil {
		found = slices.DeleteFunc(found, func(p *process.Process) bool {
			status, _ := p.Status() // one that has exited has no parent
			if known[status.Parent] {
				p.Close()
			}
			return known[status.Parent]
		})
	}
	m.known, m.opened = known, append(m.opened, found...)
	return found
}

// open gives nil for a process that is no member.
func (m *Members) open(pid int) *process.Process {
	// To hold a process costs several times what it does to read one of its entries.
	if text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)); !matches(m.globs, hostPaths(string(text))...) {
		return nil
	}
	p, err := process.Open(pid)
	if err != nil {
		return nil
	}
	if IsOwn(p) || !matches(m.globs, cgroups(p)...) {
		p.Close()
		return nil
	}
	return p
}

// Close lets go of every process that has been given.
func (m *Members) Close() {
	for _, p := range m.opened {
		p.Close()
	}
}

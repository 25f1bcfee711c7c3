package discover

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/branchd/branchd/internal/process"
)

// The kernel gives a cgroup's path from the root of the reader's cgroup namespace. A pod
// has one of its own, and so sees another pod as /../../podUID/ID, without the part that
// the two share. To leave the namespace takes CAP_SYS_ADMIN. But mountinfo gives the
// host's mount of a hierarchy in the same way, as /../../../.., which tells how deep the
// namespace's root lies; and of the cgroups at that depth, one lists the daemon.

// A membership is a line of /proc/PID/cgroup.
type membership struct {
	// controllers name the hierarchy, and are empty for cgroup v2.
	controllers, path string
}

func memberships(text string) (all []membership) {
	for line := range strings.Lines(text) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 {
			all = append(all, membership{fields[1], fields[2]})
		}
	}
	return all
}

// cgroups returns the process's path in each hierarchy, as the host has it.
func cgroups(p *process.Process) []string {
	text, _ := readEntry(p, "cgroup", 64<<10) // one that has exited is in none
	return hostPaths(text)
}

func hostPaths(text string) (paths []string) {
	for _, m := range memberships(text) {
		if root := namespaceRoots()[m.controllers]; root != "" {
			m.path = path.Join(root, m.path)
		}
		paths = append(paths, m.path)
	}
	return paths
}

// namespaceRoots has the root of the daemon's namespace in each hierarchy, unless that is the host's or cannot be found.
var namespaceRoots = sync.OnceValue(func() map[string]string {
	mounts := slices.Concat(mountsAbove("self"), mountsAbove("1"))
	slices.SortStableFunc(mounts, func(a, b cgroupMount) int { return b.height - a.height })
	own, _ := os.ReadFile("/proc/self/cgroup") // a kernel without cgroups has no roots
	roots := map[string]string{}
	for _, m := range memberships(string(own)) {
		for _, mount := range mounts {
			if roots[m.controllers] == "" && mount.shows(m.controllers) {
				roots[m.controllers] = mount.search("/", mount.height, m.path)
			}
		}
	}
	return roots
})

// A cgroupMount shows a hierarchy from some levels above the root of the daemon's namespace.
type cgroupMount struct {
	dir    string
	height int
	// options hold the controllers, and are nil for cgroup v2.
	options []string
}

func mountsAbove(pid string) (mounts []cgroupMount) {
	text, _ := os.ReadFile("/proc/" + pid + "/mountinfo") // one that is hidden has none to offer
	for line := range strings.Lines(string(text)) {
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 2 || strings.ReplaceAll(mount[3], "/..", "") != "" {
			continue
		}
		m := cgroupMount{dir: "/proc/" + pid + "/root" + mount[4], height: strings.Count(mount[3], "/")}
		switch system[0] {
		case "cgroup":
			m.options = strings.Split(system[len(system)-1], ",")
			fallthrough
		case "cgroup2":
			mounts = append(mounts, m)
		}
	}
	return mounts
}

func (m cgroupMount) shows(controllers string) bool {
	first, _, _ := strings.Cut(controllers, ",") // each is in one hierarchy
	return slices.Contains(m.options, first) || first == "" && m.options == nil
}

// search returns the cgroup, some levels below another, from which the daemon is at the path own. It is "" if there is none.
func (m cgroupMount) search(from string, levels int, own string) string {
	if levels == 0 {
		pids, _ := os.ReadFile(path.Join(m.dir, from, own, "cgroup.procs")) // most have no such path
		if slices.Contains(strings.Fields(string(pids)), strconv.Itoa(os.Getpid())) {
			return from
		}
		return ""
	}
	entries, _ := os.ReadDir(m.dir + from) // one that has gone was not the daemon's
	for _, entry := range entries {
		if entry.IsDir() {
			if found := m.search(path.Join(from, entry.Name()), levels-1, own); found != "" {
				return found
			}
		}
	}
	return ""
}

// CgroupsAreCutShort reports whether there are cgroups whose whole path the daemon cannot tell.
func CgroupsAreCutShort() bool {
	first, err := process.Open(1)
	if err != nil {
		return false
	}
	defer first.Close()
	return slices.ContainsFunc(cgroups(first), func(p string) bool { return strings.HasPrefix(p, "/..") })
}

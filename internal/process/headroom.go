package process

import (
	"math"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Headroom is how many more bytes the process can use before it meets a limit: the machine's, a cgroup's or its own.
func (p *Process) Headroom() uint64 {
	room := uint64(math.MaxUint64)
	if available, found := figure("/proc/meminfo", "MemAvailable:"); found {
		room = available << 10
	}
	var own unix.Rlimit
	if status, err := p.Status(); err == nil && unix.Prlimit(p.pid, unix.RLIMIT_AS, nil, &own) == nil {
		room = min(room, own.Cur-min(status.Mapped, own.Cur))
	}
	groups, _ := p.readEntry("cgroup") // a process that is gone needs no room
	for line := range strings.Lines(groups) {
		// The files of version 2, or else those of version 1.
		root, limit, usage, cache := "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file "
		_, group, found := strings.Cut(strings.TrimSpace(line), "0::")
		if !found {
			root, limit, usage, cache = "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file "
			_, group, found = strings.Cut(strings.TrimSpace(line), ":memory:")
		}
		for group = path.Join("/", group); found; group, found = path.Dir(group), group != "/" {
			if most, limited := figure(path.Join(root, group, limit), ""); limited {
				used, _ := figure(path.Join(root, group, usage), "")
				spare, _ := figure(path.Join(root, group, "memory.stat"), cache)
				room = min(room, most-min(used-min(spare, used), most))
			}
		}
	}
	return room
}

// OwnHeadroom is that of branchd.
func OwnHeadroom() uint64 {
	self, err := Open(os.Getpid())
	if err != nil {
		return math.MaxUint64
	}
	defer self.Close()
	return self.Headroom()
}

// figure reads the number on the first line of a file that has a prefix.
func figure(file, prefix string) (n uint64, found bool) {
	text, _ := os.ReadFile(file) // a file that is missing sets no limit
	for line := range strings.Lines(string(text)) {
		if rest, has := strings.CutPrefix(line, prefix); has {
			n, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimSpace(rest), " kB"), 10, 64)
			return n, err == nil
		}
	}
	return 0, false
}

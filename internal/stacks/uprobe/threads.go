package uprobe

import (
	"bytes"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// A lookout finds a CPU on which a process is running.
type lookout struct {
	process *process.Process
	// favourites were lately seen running, the latest first. queue is the others' turn.
	favourites, queue []int
}

// find gives the CPU of a running thread, or -1. Of many threads it looks at only some,
// and idle says that it looked at all of them in vain.
func (l *lookout) find() (cpu int, idle bool) {
	const maxFavourites, maxOthers = 4, 12
	for i, thread := range l.favourites {
		if cpu, running := l.look(thread); running {
			l.favourites = slices.Insert(slices.Delete(l.favourites, i, i+1), 0, thread)
			return cpu, false
		}
	}
	whole := len(l.queue) == 0
	if whole {
		l.queue, _ = l.process.Threads() // none once it has exited
		whole = len(l.queue) <= maxOthers
	}
	turn := l.queue[:min(len(l.queue), maxOthers)]
	l.queue = l.queue[len(turn):]
	for _, thread := range turn {
		if slices.Contains(l.favourites, thread) {
			continue
		}
		if cpu, running := l.look(thread); running {
			l.favourites = slices.Insert(l.favourites[:min(len(l.favourites), maxFavourites-1)], 0, thread)
			return cpu, false
		}
	}
	return -1, whole
}

func (l *lookout) look(thread int) (cpu int, running bool) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(l.process.PID())+"/task/"+strconv.Itoa(thread)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, false
	}
	defer unix.Close(fd)
	var buffer [1024]byte
	n, _ := unix.Read(fd, buffer[:])
	stat := buffer[:max(n, 0)]
	const stateField, cpuField = 0, 36 // counted after the name
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= cpuField || string(fields[stateField]) != "R" {
		return -1, false
	}
	cpu, err = strconv.Atoi(string(fields[cpuField]))
	return cpu, err == nil
}

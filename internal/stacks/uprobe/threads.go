package uprobe

import (
	"bytes"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// A cpuFinder finds a CPU on which a process is running.
type cpuFinder struct {
	process *process.Process
	// favourites were lately seen running, the latest first. queue is the others' turn.
	favourites, queue []int
}

// find gives the CPU of a running thread, or -1. Of many threads it looks at only some,
// and idle says that it looked at all of them in vain.
func (f *cpuFinder) find() (cpu int, idle bool) {
	const maxFavourites, maxOthers = 4, 12
	for i, thread := range f.favourites {
		if cpu, running := f.look(thread); running {
			f.favourites = slices.Insert(slices.Delete(f.favourites, i, i+1), 0, thread)
			return cpu, false
		}
	}
	whole := len(f.queue) == 0
	if whole {
		f.queue, _ = f.process.Threads() // none once it has exited
		whole = len(f.queue) <= maxOthers
	}
	turn := f.queue[:min(len(f.queue), maxOthers)]
	f.queue = f.queue[len(turn):]
	for _, thread := range turn {
		if slices.Contains(f.favourites, thread) {
			continue
		}
		if cpu, running := f.look(thread); running {
			f.favourites = slices.Insert(f.favourites[:min(len(f.favourites), maxFavourites-1)], 0, thread)
			return cpu, false
		}
	}
	return -1, whole
}

func (f *cpuFinder) look(thread int) (cpu int, running bool) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(f.process.PID())+"/task/"+strconv.Itoa(thread)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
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

package perfdata

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/perfrecord"
)

// decodeChange reads a record of the kernel's that is no sample. It returns what to do
// when the record's turn comes, or nil.
func (r *Reader) decodeChange(kind uint32, misc uint16, f *fields, time uint64) func() {
	const miscFiltered = 1 << 15 // dropped on purpose, by `perf record --filter`
	switch c := perfrecord.ReadChange(kind, misc, f); {
	case c.Mapping != nil:
		return func() { r.handler.Map(c.PID, *c.Mapping) }
	case kind == unix.PERF_RECORD_COMM:
		return func() { r.named(c.PID, c.Thread, c.Name, c.Execed) }
	case kind == unix.PERF_RECORD_FORK:
		// With this flag perf lists a process that was already there, and its mappings follow.
		listed := misc&unix.PERF_RECORD_MISC_FORK_EXEC != 0
		return func() { r.forked(c.Parent, c.PID, c.Thread, listed) }
	case kind == unix.PERF_RECORD_EXIT:
		return func() { r.exited(c.PID, c.Thread) }
	case kind == unix.PERF_RECORD_LOST:
		r.losses.rings += c.Lost
	case kind == unix.PERF_RECORD_LOST_SAMPLES && misc&miscFiltered == 0:
		if time == 0 {
			r.losses.totals += c.Lost
		} else {
			r.losses.hardware += c.Lost
		}
	}
	return nil
}

// maxProcesses bounds those whose threads are followed. The others are never reported to end.
const maxProcesses = 1 << 18

// saw notes a live thread. Those that ran before the recording began are known by
// their names alone, so threads are kept as a set and not counted.
func (r *Reader) saw(pid, thread int) {
	if r.threads[pid] == nil {
		if len(r.threads) >= maxProcesses {
			return
		}
		r.threads[pid] = map[int]bool{pid: true}
	}
	r.threads[pid][thread] = true
}

// setName keeps no new thread's once there are too many. A name is as long as the kernel allows.
func (r *Reader) setName(thread int, name string) {
	const longest = 64
	if _, known := r.names[thread]; known || len(r.names) < maxProcesses {
		r.names[thread] = strings.Clone(name[:min(len(name), longest)])
	}
}

func (r *Reader) named(pid, thread int, name string, execed bool) {
	if execed {
		delete(r.threads, pid)
		r.handler.Exec(pid)
	}
	r.saw(pid, thread)
	r.setName(thread, name)
	if thread == pid {
		r.handler.Name(pid, name)
	}
}

func (r *Reader) forked(parent, pid, thread int, listed bool) {
	if pid != parent && pid == thread && !listed {
		delete(r.threads, pid)
		r.handler.Fork(parent, pid)
	}
	if !listed {
		r.setName(thread, r.names[parent])
	}
	r.saw(pid, thread)
}

func (r *Reader) exited(pid, thread int) {
	live := r.threads[pid]
	delete(live, thread)
	if live != nil && len(live) == 0 {
		delete(r.threads, pid)
		if r.losses.rings == 0 { // else the start of a thread may have been lost
			r.handler.Exit(pid)
		}
	}
}

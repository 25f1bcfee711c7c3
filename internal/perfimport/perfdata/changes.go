package perfdata

import (
	"encoding/hex"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// decodeChange reads a record of the kernel's that is no sample. It returns what to do
// when the record's turn comes, or nil.
func (r *Reader) decodeChange(kind uint32, misc uint16, f *fields, time uint64) func() {
	switch kind {
	case unix.PERF_RECORD_MMAP, unix.PERF_RECORD_MMAP2:
		pid, _ := f.id(), f.id()
		if m, isCode := decodeMapping(kind, misc, f); isCode {
			return func() { r.handler.Map(pid, m) }
		}
	case unix.PERF_RECORD_COMM:
		pid, thread, name := f.id(), f.id(), f.text()
		return func() { r.named(pid, thread, name, misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0) }
	case unix.PERF_RECORD_FORK:
		pid, parent, thread := f.id(), f.id(), f.id()
		// With this flag perf lists a process that was already there, and its mappings follow.
		listed := misc&unix.PERF_RECORD_MISC_FORK_EXEC != 0
		return func() { r.forked(parent, pid, thread, listed) }
	case unix.PERF_RECORD_EXIT:
		pid, _, thread := f.id(), f.id(), f.id()
		return func() { r.exited(pid, thread) }
	case unix.PERF_RECORD_LOST:
		f.u64() // the event's id
		r.losses.rings += f.u64()
	case unix.PERF_RECORD_LOST_SAMPLES:
		const miscFiltered = 1 << 15 // dropped on purpose, by `perf record --filter`
		switch n := f.u64(); {
		case misc&miscFiltered != 0:
		case time == 0:
			r.losses.totals += n
		default:
			r.losses.hardware += n
		}
	default:
		f.short = false // what is not read need not be understood
	}
	return nil
}

func decodeMapping(kind uint32, misc uint16, f *fields) (m Mapping, isCode bool) {
	m.Start = process.Address(f.u64())
	m.Limit = m.Start + process.Address(f.u64())
	m.Offset = process.FileOffset(f.u64())
	isCode = misc&unix.PERF_RECORD_MISC_MMAP_DATA == 0 && misc&unix.PERF_RECORD_MISC_CPUMODE_MASK == unix.PERF_RECORD_MISC_USER
	if kind == unix.PERF_RECORD_MMAP2 {
		if misc&unix.PERF_RECORD_MISC_MMAP_BUILD_ID == 0 {
			m.File = process.FileID{Device: unix.Mkdev(f.u32(), f.u32()), Inode: f.u64()}
			m.Generation = f.u64()
		} else if id := f.take(4 + maxBuildID); id != nil {
			m.BuildID = hex.EncodeToString(id[4 : 4+min(id[0], maxBuildID)])
		}
		f.take(8) // protection and flags
	}
	m.Path, m.Deleted = strings.CutSuffix(f.text(), " (deleted)")
	if m.Path == "//anon" {
		m.Path = ""
	}
	if !strings.HasPrefix(m.Path, "/") {
		m.Offset = 0
	}
	return m, isCode && m.Start < m.Limit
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

func (r *Reader) named(pid, thread int, name string, execed bool) {
	if execed {
		delete(r.threads, pid)
		r.handler.Exec(pid)
	}
	r.saw(pid, thread)
	if thread == pid {
		r.handler.Name(pid, name)
	}
}

func (r *Reader) forked(parent, pid, thread int, listed bool) {
	if pid != parent && pid == thread && !listed {
		delete(r.threads, pid)
		r.handler.Fork(parent, pid)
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

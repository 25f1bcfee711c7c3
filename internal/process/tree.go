package process

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// maxDescendants bounds a walk, as a target may fork without end.
const maxDescendants = 1 << 14

// Children lists the pids of the processes that p's threads have started and not yet waited for.
func (p *Process) Children() (pids []int) {
	threads, _ := p.Threads() // a process that is gone has none
	for _, thread := range threads {
		list, _ := p.readEntry(fmt.Sprintf("task/%d/children", thread)) // nor has a thread
		for field := range strings.FieldsSeq(list) {
			if pid, err := strconv.Atoi(field); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// MaxAncestors bounds a walk up a tree, which reused pids could turn into a circle.
const MaxAncestors = 256

// Ancestors lists the pids of p's parent, of its parent and so on, as far as they can be seen.
func (p *Process) Ancestors() (pids []int) {
	for status, _ := p.Status(); status.Parent != 0 && len(pids) < MaxAncestors; {
		pids = append(pids, status.Parent)
		parent, err := Open(status.Parent)
		if err != nil {
			break
		}
		status, _ = parent.Status() // one that has exited has no parent
		parent.Close()
	}
	return pids
}

// Walk visits some processes and their descendants once each, parents first, and lists a
// process's children only after its visit. A descendant's handle is lent for the call. branchd
// and what it has started are left out, unless they are among the roots.
func Walk(roots []*Process, visit func(p *Process, root bool)) {
	seen := map[int]bool{unix.Getpid(): true}
	var queue []int
	for _, p := range roots {
		seen[p.pid] = true
		visit(p, true)
		queue = append(queue, p.Children()...)
	}
	for ; len(queue) > 0 && len(seen) < maxDescendants; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		if p, err := Open(queue[0]); err == nil {
			visit(p, false)
			queue = append(queue, p.Children()...)
			p.Close()
		}
	}
}

// SharesMemory reports whether its parent or a child has the very same memory, as after vfork or a clone that made no thread.
func (p *Process) SharesMemory() bool {
	const memory = 1        // KCMP_VM
	status, _ := p.Status() // one that has exited shares nothing
	return slices.ContainsFunc(append(p.Children(), status.Parent), func(other int) bool {
		order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(p.pid), uintptr(other), memory, 0, 0, 0)
		return errno == 0 && order == 0 && p.liveDir() == "." // two that have none compare equal too
	})
}

// StartedSince lists the processes that have started since a time, in ticks since the machine did.
func StartedSince(ticks uint64) (pids []int) {
	entries, _ := os.ReadDir("/proc") // or none can be seen
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == unix.Getpid() {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // it may have ended
		if statField(string(stat), startField) >= ticks {
			pids = append(pids, pid)
		}
	}
	return pids
}

// A Usage is CPU time, and the part of it that was spent in the kernel.
type Usage struct{ Total, System time.Duration }

// Plus adds two usages.
func (u Usage) Plus(v Usage) Usage { return Usage{u.Total + v.Total, u.System + v.System} }

// Usage gives what the process has used, and what the children that it has waited for did.
func (p *Process) Usage() (own, children Usage, err error) {
	text, _ := p.readEntry("stat") // a failure shows below
	if own.Total, err = p.CPUTime(); err != nil {
		return own, children, err
	}
	// The fields after the name, of which stime, cutime and cstime are the 13th to the 15th.
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) < 15 {
		return own, children, ErrExited
	}
	ticks := func(i int) time.Duration {
		n, _ := strconv.ParseInt(fields[i], 10, 64) // the kernel writes a number
		return time.Duration(n) * time.Second / 100 // USER_HZ
	}
	own.System = ticks(12)
	return own, Usage{ticks(13) + ticks(14), ticks(14)}, nil
}

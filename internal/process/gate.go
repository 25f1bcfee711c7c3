package process

import (
	"maps"
	"math"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Gate is a process's own way to keep threads that are at rest from waking, so
// that a pause need stop only the others. Its users must take turns.
type Gate struct {
	// Word is a futex in shared memory. The process's threads wait while it holds a thread's id.
	Word *uint32
	// Awake is called once the gate is shut. It returns the threads to stop, by the ids that
	// they see for themselves, or false if it cannot tell.
	Awake func() (ids []int, known bool)

	// robust is a struct robust_list_head. The kernel reads it as the thread that shut the gate ends.
	robust [3]uintptr
}

// shut returns false if it cannot be sure that the gate opens should this thread die.
func (g *Gate) shut() bool {
	// An empty list, and the word as the lock that is being taken.
	g.robust = [3]uintptr{uintptr(unsafe.Pointer(&g.robust)), 0, uintptr(unsafe.Pointer(g.Word))}
	if _, _, errno := unix.RawSyscall(unix.SYS_SET_ROBUST_LIST, uintptr(unsafe.Pointer(&g.robust)), unsafe.Sizeof(g.robust), 0); errno != 0 {
		return false
	}
	atomic.StoreUint32(g.Word, uint32(unix.Gettid()))
	return true
}

func (g *Gate) open() {
	const futexWake = 1
	atomic.StoreUint32(g.Word, 0)
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(g.Word)), futexWake, math.MaxInt32)
}

// threadIDs turns the ids that a process's threads see for themselves into branchd's.
type threadIDs struct {
	// nested says that the process is in a pid namespace below branchd's. Only then is byOwn kept.
	nested bool
	byOwn  map[int]int
}

// learn adds the threads that are new, and forgets those that have ended.
func (ids *threadIDs) learn(p *Process) error {
	tids, err := p.Threads()
	if err != nil {
		return err
	}
	unknown := map[int]bool{}
	for _, tid := range tids {
		unknown[tid] = true
	}
	maps.DeleteFunc(ids.byOwn, func(_, tid int) bool {
		defer delete(unknown, tid)
		return !unknown[tid]
	})
	for tid := range unknown {
		if status, err := p.statusIn(threadDir(tid)); err == nil {
			ids.byOwn[status.ownThreadID] = tid
		}
	}
	return nil
}

// translate leaves out threads that have ended.
func (ids *threadIDs) translate(p *Process, own []int) (tids []int, err error) {
	if !ids.nested {
		return own, nil
	}
	learnt := false
	for _, id := range own {
		if ids.byOwn[id] == 0 && !learnt {
			if learnt, err = true, ids.learn(p); err != nil {
				return nil, err
			}
		}
		if tid := ids.byOwn[id]; tid != 0 {
			tids = append(tids, tid)
		}
	}
	return tids, nil
}

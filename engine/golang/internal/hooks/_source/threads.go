// This file is compiled into the runtime of a prepared program. It keeps the thread table,
// which tells branchd the threads that can be running sites, and holds the others at
// a gate while those are paused. Under tree placement the thread table also shows the
// goroutines that may be between two sites. Package image gives the layout.

package runtime

import (
	"internal/runtime/atomic"
	"internal/runtime/syscall/linux"
	"unsafe"
)

type branchdThreadTable struct {
	gate                      uint32
	threadsUsed, unplaced     atomic.Uint32
	traits                    uint32
	savedSP, savedPC, savedBP uint32
	functionCount             uint32
	functions, text           uintptr
	_                         [80]byte
	taken                     [branchdMaxCalls / 64]uint64
	threads                   [branchdMaxSlabs]branchdThread
	calls                     [branchdMaxCalls]branchdCall
}

type branchdThread struct {
	sequence             uint64
	id                   uint64
	running, current, g0 uintptr
	_                    [24]byte
}

type branchdCall [64]uint32

const (
	branchdMaxCalls = 1024
	branchdDerives  = 1 // a trait
	// branchdUnplaced stands for a call that the thread table has no room for.
	branchdUnplaced = branchdMaxCalls + 1
)

// branchdTraits is defined by the link step.
var branchdTraits uint32

//go:nosplit
func branchdTheThreadTable() *branchdThreadTable {
	return (*branchdThreadTable)(unsafe.Pointer(branchd.threadTable))
}

func branchdStartThreadTable(address uintptr) {
	branchd.threadTable = address
	b, saved := branchdTheThreadTable(), unsafe.Offsetof(g0.sched)
	b.traits = branchdTraits
	b.savedSP = uint32(saved + unsafe.Offsetof(g0.sched.sp))
	b.savedPC = uint32(saved + unsafe.Offsetof(g0.sched.pc))
	b.savedBP = uint32(saved + unsafe.Offsetof(g0.sched.bp))
	b.functions, b.functionCount = uintptr(unsafe.Pointer(&firstmoduledata.ftab[0])), uint32(len(firstmoduledata.ftab))
	b.text = firstmoduledata.text
}

// branchdJoinThreadTable gives the thread the entry that goes with its slab.
func branchdJoinThreadTable(slab uintptr) {
	if branchd.threadTable == 0 {
		return
	}
	b, mp := branchdTheThreadTable(), getg().m
	for used := b.threadsUsed.Load(); uintptr(used) <= slab && !b.threadsUsed.CompareAndSwap(used, uint32(slab+1)); {
		used = b.threadsUsed.Load()
	}
	t := &b.threads[slab]
	t.id, t.current, t.g0 = uint64(gettid()), uintptr(unsafe.Pointer(&mp.curg)), uintptr(unsafe.Pointer(mp.g0))
	mp.branchdThread = uintptr(unsafe.Pointer(t))
	if mp.p != 0 { // the first thread got one before there was a thread table
		branchdWake()
	}
}

//go:nosplit
func branchdLeaveThreadTable() {
	if t := branchdOwnThread(); t != nil {
		branchdRest()
		t.id, t.running = 0, 0
	}
	getg().m.branchdThread = 0
}

//go:nosplit
func branchdOwnThread() *branchdThread {
	if branchd.region == 0 { // as in a forked child
		return nil
	}
	return (*branchdThread)(unsafe.Pointer(getg().m.branchdThread))
}

// branchdWake runs as a thread gets a P, or comes back from the kernel or from C.
// It tells the thread table before it looks at the gate, and branchd shuts the gate before
// it looks at the thread table. So either this thread waits, or branchd stops it.
//
//go:nosplit
func branchdWake() {
	t := branchdOwnThread()
	if t == nil {
		return
	}
	// The gate is a robust futex: the kernel takes its holder's id out when that dies.
	const holder, futexWait = 1<<30 - 1, 0
	for gate := &branchdTheThreadTable().gate; ; {
		atomic.Xchg64(&t.sequence, t.sequence|1)
		word := atomic.Load(gate)
		if word&holder == 0 {
			return
		}
		branchdRest()
		linux.Syscall6(branchdSysFutex, uintptr(unsafe.Pointer(gate)), futexWait, uintptr(word), uintptr(unsafe.Pointer(&branchdGateNap)), 0, 0)
	}
}

// branchdGateNap is how soon a waiter sees that the gate's holder has died.
var branchdGateNap = timespec{tv_nsec: 10e6}

// branchdRest runs as a thread gives up its P, or leaves for the kernel or for C.
//
//go:nosplit
func branchdRest() {
	if t := branchdOwnThread(); t != nil {
		t.sequence = (t.sequence + 1) &^ 1
	}
}

// branchdMarkGoroutine passes on whether a new goroutine is the runtime's own.
func branchdMarkGoroutine(gp *g, system bool) bool {
	// Those that run finalizers and cleanups are so only some of the time.
	gp.branchdSystem = system && isSystemGoroutine(gp, true)
	return system
}

// branchdRun runs as a thread takes up a goroutine.
//
//go:nosplit
func branchdRun(gp *g) {
	if branchdTraits&branchdDerives == 0 || gp.branchdSystem {
		return
	}
	if t := branchdOwnThread(); t != nil {
		t.running = uintptr(unsafe.Pointer(gp))
		if call := uintptr(gp.branchdCall); call == branchdUnplaced {
			branchdTheThreadTable().unplaced.Add(-1)
		} else if call != 0 {
			atomic.And64(&branchdTheThreadTable().taken[(call-1)/64], ^(1 << ((call - 1) % 64)))
		}
	}
	gp.branchdCall = 0
}

// branchdDrop runs as a thread lets go of its goroutine, or ends the process with it.
//
//go:nosplit
func branchdDrop() {
	if branchdTraits&branchdDerives != 0 {
		if t := branchdOwnThread(); t != nil {
			t.running = 0
		}
	}
}

// branchdReturn runs as a goroutine comes back from the kernel or from C.
//
//go:nosplit
func branchdReturn() {
	branchdCheckFork()
	branchdWake()
	branchdRun(getg())
}

// branchdPark runs as a goroutine begins to wait. Most waits are in calls that could
// block, which derived counts allow for. Those for the collector can be anywhere.
func branchdPark(gp *g) {
	if gp.waitreason == waitReasonGCAssistWait || gp.waitreason == waitReasonSemacquire || work.startSema == 0 {
		branchdInterrupt(gp)
	}
}

// branchdInterrupt puts the top of a goroutine's stack in the thread table, as it leaves its thread.
func branchdInterrupt(gp *g) {
	if branchdTraits&branchdDerives == 0 || gp.branchdSystem || branchdOwnThread() == nil {
		return
	}
	b := branchdTheThreadTable()
	for i := range b.taken {
		for bit := range 64 {
			taken := atomic.Load64(&b.taken[i])
			if taken == ^uint64(0) {
				break
			}
			if taken>>bit&1 != 0 || !atomic.Cas64(&b.taken[i], taken, taken|1<<bit) {
				continue
			}
			if branchdWalk(gp, &b.calls[64*i+bit]) {
				gp.branchdCall = uint16(1 + 64*i + bit)
				return
			}
			atomic.And64(&b.taken[i], ^(1 << bit))
			goto unplaced
		}
	}
unplaced:
	b.unplaced.Add(1)
	gp.branchdCall = branchdUnplaced
}

// branchdWalk follows frame pointers, and reports whether they held. A function that
// was stopped before it had a frame hides its caller from them, so the words beside
// the first return addresses go in too.
func branchdWalk(gp *g, call *branchdCall) bool {
	const frameless = 3 // asyncPreempt and what it calls
	word := func(address uintptr) uintptr {
		if address < gp.stack.lo || address > gp.stack.hi-8 {
			return 0
		}
		return *(*uintptr)(unsafe.Pointer(address))
	}
	*call = branchdCall{}
	n := 0
	add := func(pc uintptr) {
		if pc > firstmoduledata.text && pc < firstmoduledata.etext && n < len(call) {
			call[n] = uint32(pc - firstmoduledata.text)
			n++
		}
	}
	add(gp.sched.pc)
	add(word(gp.sched.sp))
	for frame, below, depth := gp.sched.bp, uintptr(0), 0; frame != 0 && depth < len(call); frame, below, depth = word(frame), frame, depth+1 {
		if frame <= below || word(frame+8) == 0 {
			return false
		}
		if add(word(frame + 8)); gp.asyncSafePoint && depth < frameless {
			add(word(frame + 16))
			add(word(frame + 24))
		}
	}
	return true
}

// This file is compiled into the runtime of a prepared program. It gives every
// thread a slab of counters in a shared region, and points the thread's GS base
// at it, so that INCQ %gs:counter(%rip) needs no lock. Go leaves GS alone.
//
// It runs before the scheduler, in signal handlers and in forked children, so it
// allocates nothing, takes no lock, and keeps addresses in uintptrs. Whatever
// fails here, the program runs on without counters.
//
// The two structs mirror package image, which documents their fields.

package runtime

import (
	"internal/runtime/atomic"
	"internal/runtime/syscall/linux"
	"unsafe"

	_ "go.runtime" // draws the table into the link
)

type branchdTableHead struct {
	magic                              [8]byte
	version, size                      uint32
	self, counters, countersSize, text uintptr
	sites, pages, units, exits         uint32
}

type branchdRegionHead struct {
	ledger                     [64]byte
	magic                      [8]byte
	version, pid               uint32
	self, table, slabSize      uintptr
	slabs                      uint32
	sharing, everShared        atomic.Uint32
	switchFailed               uint32
	goroutines, unplacedPanics atomic.Uint64
	typeNames                  uintptr
	valueSites, valueThreads   uint32
	withoutValues              atomic.Uint32
	tablesPerSite, valueEpoch  uint32
	forked                     uint32
	threadTable                uintptr
}

const (
	branchdPage      = 4096
	branchdMemoryCap = 256 << 20
	branchdMaxSlabs  = 4096
	// The region's descriptor moves up here, so that the program's own keep their numbers.
	branchdDescriptor = 1000
)

// branchd is private, so that nothing written to the region can mislead the program.
var branchd struct {
	started     bool
	region      uintptr // 0 if there are no counters
	threadTable uintptr // 0 if there was no room
	counters    uintptr // where the linker put them
	slabSize    uintptr
	slabs       uintptr
	// earlyGoroutines were made before the region was.
	earlyGoroutines uint64
	// notForked is the address of a word that reads 1 here and 0 in a forked child.
	notForked uintptr
	// owners holds each slab's m. Slab 0 has none: threads past the cap share it.
	owners [branchdMaxSlabs]atomic.Uintptr
}

// branchdTable is added by the link step.
func branchdTable() *branchdTableHead

// The compiler's coverage mode, which makes sites free for the inliner, has main call this.
//
//go:linkname branchdCoverageHook runtime/coverage.initHook
func branchdCoverageHook(bool) {}

// branchdEnterThread runs in minit, before any Go code runs on the thread.
func branchdEnterThread() {
	if !branchd.started {
		branchd.started = true
		branchdStart()
		branchdSendReason()
	}
	branchdCheckFork()
	if branchd.region == 0 {
		return
	}
	self := uintptr(unsafe.Pointer(getg().m))
	for i := uintptr(1); i < branchd.slabs; i++ {
		if owner := &branchd.owners[i]; owner.Load() == 0 && owner.CompareAndSwap(0, self) {
			if branchdUseSlab(i) {
				branchdUseValueTables(i)
				branchdJoinThreadTable(i)
				return
			}
			owner.Store(0)
			break
		}
	}
	head := (*branchdRegionHead)(unsafe.Pointer(branchd.region))
	head.sharing.Add(1)
	head.everShared.Add(1)
	branchdUseSlab(0)
	branchdUseValueTables(0)
	branchdJoinThreadTable(0)
}

// branchdLeaveThread runs in unminit, after the last Go code. The slab keeps its
// counts, and its next owner adds to them.
//
//go:nosplit
func branchdLeaveThread() {
	if branchd.region == 0 {
		return
	}
	branchdLeaveThreadTable()
	self := uintptr(unsafe.Pointer(getg().m))
	for i := uintptr(1); i < branchd.slabs; i++ {
		if branchd.owners[i].Load() == self {
			branchd.owners[i].Store(0)
			return
		}
	}
	(*branchdRegionHead)(unsafe.Pointer(branchd.region)).sharing.Add(-1)
}

// branchdCheckFork runs on each way back into Go from the kernel or from C. A
// forked child inherits its parent's slab, and must leave it. With a GS base of 0
// its sites write to the counters that the linker laid out, which nobody reads.
//
//go:linkname branchdCheckFork syscall._branchd_checkFork
//go:nosplit
func branchdCheckFork() {
	if branchd.region != 0 && *(*uint32)(unsafe.Pointer(branchd.notForked)) == 0 {
		branchdNoteFork()
		branchd.region = 0
		linux.Syscall6(branchdSysArchPrctl, branchdArchSetGS, 0, 0, 0, 0, 0)
	}
}

// branchdAddGoroutine runs for each goroutine that is not a reused one.
func branchdAddGoroutine() {
	if branchd.region == 0 {
		branchd.earlyGoroutines++ // matters only while there is one thread
		return
	}
	(*branchdRegionHead)(unsafe.Pointer(branchd.region)).goroutines.Add(1)
}

func branchdUseSlab(i uintptr) bool {
	slab := branchd.region + branchdPage + i*branchd.slabSize
	return branchdOpen(slab, branchd.slabSize) && branchdSyscall(branchdSysArchPrctl, branchdArchSetGS, slab-branchd.counters, 0, 0) == 0
}

func branchdOpen(address, size uintptr) bool {
	return branchdSyscall(branchdSysMprotect, address, size, _PROT_READ|_PROT_WRITE, 0) == 0
}

func branchdStart() {
	table := branchdTable()
	if table.units == 0 {
		return
	}
	bias := uintptr(unsafe.Pointer(table)) - table.self
	branchd.counters = table.counters + bias
	branchd.slabSize = alignUp(max(table.countersSize, 1), branchdPage)

	// Growing a file past RLIMIT_FSIZE would raise SIGXFSZ.
	spare := branchdPage + uintptr(table.size)
	room := min(branchdLimit(branchdRlimitFsize), branchdMemoryCap+spare)
	if room < spare+2*branchd.slabSize {
		return
	}
	branchd.slabs = min((room-spare)/branchd.slabSize, branchdMaxSlabs)
	size := branchdPage + branchd.slabs*branchd.slabSize

	whole := size + uintptr(table.size)
	valuesAt, limit := alignUp(whole, branchdPage), branchdLimit(branchdRlimitFsize)
	valuesSize := branchdPlanValues(min(limit-min(valuesAt, limit), branchdMemoryCap))
	if valuesSize > 0 {
		whole = valuesAt + valuesSize
	}

	threadsAt, threadsSize := alignUp(whole, branchdPage), alignUp(unsafe.Sizeof(branchdThreadTable{}), branchdPage)
	if threadsAt+threadsSize <= limit {
		whole = threadsAt + threadsSize
	}

	fd := branchdCreateRegion(whole)
	if fd < 0 {
		return
	}
	region := branchdMapRegion(uintptr(fd), whole)
	// Exit counters are in slab 0.
	if region == 0 || !branchdWatchForks() || table.exits != 0 && !branchdOpen(region+branchdPage, branchd.slabSize) {
		closefd(int32(fd))
		return
	}
	head := (*branchdRegionHead)(unsafe.Pointer(region))
	head.pid = uint32(getpid())
	head.self, head.table = region, uintptr(unsafe.Pointer(table))
	head.slabSize, head.slabs = branchd.slabSize, uint32(branchd.slabs)
	if valuesSize > 0 && branchdOpen(region+valuesAt, branchdNamesSize) {
		branchdValues.names = region + valuesAt
		head.typeNames, head.valueSites, head.valueThreads = valuesAt, uint32(branchdValueSites), uint32(branchdValues.threads)
		head.tablesPerSite = branchdTablesPerSite
	}
	if whole > threadsAt && branchdOpen(region+threadsAt, threadsSize) {
		branchdStartThreadTable(region + threadsAt)
		head.threadTable = threadsAt
	}
	head.goroutines.Store(branchd.earlyGoroutines)
	head.version = 2
	copy(head.magic[:], "branchdR")
	branchd.region = region

	if branchdHandOver(uintptr(fd), size, table) && !branchdSwitchOn(table, bias) {
		head.switchFailed = 1
	}
}

// branchdCreateRegion returns a memfd that nobody can shrink, so no access can raise SIGBUS.
func branchdCreateRegion(size uintptr) int {
	const closeOnExec, allowSealing, sealSealShrinkGrow = 1, 2, 7
	fd := branchdSyscall(branchdSysMemfdCreate, branchdString("branchd-go\x00"), closeOnExec|allowSealing, 0, 0)
	if fd < 0 {
		return -1
	}
	if branchdSyscall(branchdSysFtruncate, uintptr(fd), size, 0, 0) < 0 ||
		branchdSyscall(branchdSysFcntl, uintptr(fd), branchdAddSeals, sealSealShrinkGrow, 0) < 0 {
		closefd(int32(fd))
		return -1
	}
	high := min(branchdLimit(branchdRlimitNofile)-1, branchdDescriptor)
	if moved := branchdSyscall(branchdSysFcntl, uintptr(fd), branchdDupCloseOnExec, high, 0); moved >= 0 {
		closefd(int32(fd))
		return moved
	}
	return fd
}

// branchdMapRegion maps the region above the counters, since a GS base cannot be
// negative. Slabs stay inaccessible until claimed, so that mlockall leaves them out.
func branchdMapRegion(fd, size uintptr) uintptr {
	const shared, noHugePage, dontDump = 1, 15, 16
	for _, hint := range [...]uintptr{0, alignUp(branchd.counters+1<<38, branchdPage), alignUp(branchd.counters+1<<30, branchdPage)} {
		region, _, errno := linux.Syscall6(branchdSysMmap, hint, size, _PROT_NONE, shared, fd, 0)
		if errno != 0 {
			return 0
		}
		if region > branchd.counters && branchdSyscall(branchdSysMprotect, region, branchdPage, _PROT_READ|_PROT_WRITE, 0) == 0 {
			branchdSyscall(branchdSysMadvise, region, size, noHugePage, 0)
			branchdSyscall(branchdSysMadvise, region, size, dontDump, 0)
			return region
		}
		branchdSyscall(branchdSysMunmap, region, size, 0, 0)
	}
	return 0
}

func branchdWatchForks() bool {
	const wipeOnFork = 18
	page, _, errno := linux.Syscall6(branchdSysMmap, 0, branchdPage, _PROT_READ|_PROT_WRITE, _MAP_PRIVATE|_MAP_ANON, ^uintptr(0), 0)
	if errno != 0 || branchdSyscall(branchdSysMadvise, page, branchdPage, wipeOnFork, 0) < 0 {
		return false
	}
	*(*uint32)(unsafe.Pointer(page)) = 1
	branchd.notForked = page
	return true
}

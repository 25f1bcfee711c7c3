package image

import "unsafe"

// A ThreadTable is the part of the region in which the runtime shows what its threads and
// goroutines are doing. The process writes it at any time, so its fields are read atomically.
type ThreadTable struct {
	// Gate holds the id of a thread of branchd's while that pauses the process. No resting
	// thread wakes until it is cleared. It is a robust futex, so it opens if the holder dies.
	Gate uint32
	// ThreadsUsed is how many of Threads were ever used. Unplaced counts the interrupted
	// goroutines that are not among Calls.
	ThreadsUsed, Unplaced uint32
	Traits                Traits
	// These are offsets in a g, of the registers that it saves as it leaves its stack.
	SavedSP, SavedPC, SavedBP uint32
	// Functions is the runtime address of the runtime's table of functions. Each of its entries
	// is two uint32s, of which the first is an offset from Text. The last entry ends the code.
	FunctionCount   uint32
	Functions, Text uint64
	_               [80]byte
	// Taken has a bit for each of Calls that is in use.
	Taken [MaxCalls / 64]uint64
	// Threads has an entry for each slab. The first is shared, as its slab is, and tells nothing.
	Threads [MaxSlabs]Thread
	// Calls are of goroutines that were taken off their threads and did not ask for it.
	// Each lists offsets from Text, and then zeros. All the top frames' are among them.
	Calls [MaxCalls][64]uint32
}

// The sizes of a ThreadTable.
const (
	MaxSlabs        = 4096
	MaxCalls        = 1024
	ThreadTableSize = int(unsafe.Sizeof(ThreadTable{}))
)

// A Thread is the state of a slab's owner.
type Thread struct {
	// Sequence is odd while the thread is awake: it has a P, and is neither in the kernel
	// nor in C. Only then can it run a site. It grows at each change.
	Sequence uint64
	// ID is the thread's own view of its id, or 0 once it has left.
	ID uint64
	// Running is the address of the g that it has taken up, or 0 if that is none or the
	// runtime's own. Current is the address of its m's curg, and G0 that of its g0.
	Running, Current, G0 uint64
	_                    [24]byte
}

// Traits are what the link step knows of a program.
type Traits uint32

const (
	// Derives says that it has derived counts. Only then are Running, Calls and Unplaced kept.
	Derives Traits = 1 << iota
	// RunsAtRest says that it has sites near nosplit functions, which a resting thread may run.
	RunsAtRest
	// SitesApart says that some sites are in functions of their own, and so do not show whose code is whose.
	SitesApart
)

package sampler

import (
	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/perfrecord"
	"github.com/branchd/branchd/internal/process"
)

// A Sample is where one thread was at one moment.
type Sample struct {
	PID int
	// Time is CLOCK_MONOTONIC, in nanoseconds.
	Time                    uint64
	ProcessName, ThreadName string
	// Labels are Go's pprof labels, if they were asked for.
	Labels []branch.Label

	// InKernel says that the thread was in the kernel, and Kernel is its stack there, if known.
	InKernel bool
	Kernel   []process.Address
	// Stack is the user's: the interrupted address, then return addresses. It is empty for a thread
	// that had no user state. Go code is walked by frame pointers.
	Stack []process.Address
	End   WalkEnd
	// Rest is what the walk can be finished with. It may be nil unless End is Unfinished.
	Rest *Rest
	// Space is nil unless eBPF has walked the stack.
	Space *Space

	// SP and BP are the leaf's stack and frame pointers, and Top the first words at SP. They let
	// a caller be found that a walk by frame pointers has skipped. Top is empty if unknown.
	SP, BP process.Address
	Top    []process.Address
	// Link is the leaf's link register, which serves for the same on arm64.
	Link process.Address
	// Locals holds, for the first frames of the walk, the words at 40 and 32 bytes below
	// the frame pointer. There and in R9, V8's interpreter keeps its place.
	Locals [][2]uint64
	R9     uint64

	// Branches are the latest taken branches, newest first, where hardware records them.
	Branches []BranchRecord
	Trigger  Trigger
}

// MaxDepth is the most frames that a walk finds.
const MaxDepth = bpf.MaxDepth

// A WalkEnd says why the walk of a user stack stopped.
type WalkEnd uint8

const (
	// Unchecked followed frame pointers for as long as they seemed to lead anywhere.
	Unchecked WalkEnd = iota
	// Whole has reached the outermost frame.
	Whole = WalkEnd(bpf.Whole)
	// Truncated has reached MaxDepth, or the end of what could be read.
	Truncated = WalkEnd(bpf.TooDeep)
	// Broken has met a frame whose caller cannot be found.
	Broken = WalkEnd(bpf.Broken)
	// Unfinished is left to the handler, which knows the files.
	Unfinished = WalkEnd(bpf.HandedOver)
)

// Rest is a thread's state at the last frame of a sample's Stack.
type Rest struct {
	// Registers are all known only at the leaf. LooseSP says that SP is only a lower bound.
	Registers [unwind.Registers]uint64
	LooseSP   bool
	// Copy is the memory at SP.
	Copy []byte
	// Chain has the return addresses that frame pointers give, from the frame at ChainBP on.
	// ChainCut says that it stops at a limit.
	Chain    []process.Address
	ChainBP  uint64
	ChainCut bool
	// Goroutine is set if the thread was on a system stack of Go's, and the chain is that of the
	// goroutine that it served. It has the address at which that stopped, and its return address.
	Goroutine [2]process.Address
}

// A Trigger is what a sample stands for.
type Trigger int

const (
	// ByTime is a period of CPU time.
	ByTime Trigger = iota
	// ByBranches is a number of branches. The sample has Branches, and stands for no time.
	ByBranches
	// ByMisses is a number of mispredicted branches. The first address of Stack is at
	// or shortly after the last of them, and the sample stands for no time.
	ByMisses
)

// A BranchRecord is one taken branch.
type BranchRecord = perfrecord.Branch

// A Handler is told what happens, in order, by one call at a time. Pids are those
// of branchd's namespace.
type Handler interface {
	Sample(Sample)
	// Map reports new executable memory, which replaces whatever it overlaps.
	Map(pid int, m process.Mapping)
	// Fork reports a new task: a thread if child equals parent, else a process.
	Fork(parent, child int)
	// Exec reports that the process has dropped its mappings and its other threads.
	Exec(pid int)
	// Exit reports the end of one thread. Samples of its last moments may follow.
	Exit(pid int)
	// Gap reports that calls other than Sample may have been missed.
	Gap()
}

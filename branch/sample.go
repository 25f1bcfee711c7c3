package branch

import "time"

// Samples is what sampling found in one window, symbolized.
type Samples struct {
	// Event names what drove the sampling and how it was read, such as
	// "cpu-clock (eBPF)". It is empty when nothing was sampled.
	Event string
	// Period is the CPU time that one sample stands for.
	Period time.Duration
	// Lost is the number of samples that were dropped before they were read.
	Lost uint64
	// Unsampled is CPU time that the kernel reported, but that neither Stacks nor Lost
	// account for. It is 0 if chance explains the difference.
	Unsampled time.Duration
	// SystemKnown says that the stacks hold all system time, and tell it from user time.
	SystemKnown bool
	Stacks      []Stack
	// Branches is empty unless there were branch records or probes.
	Branches Branches
	// Notes are one-line remarks for the user, such as what was missing and how to get it.
	Notes Notes
}

// A Stack is a call stack and how often it was sampled.
type Stack struct {
	// Locations are the user's, leaf first. Stacks share them, so they are never changed.
	// There is at least one. If the callers could not all be found, the last is named
	// TruncatedStack or BrokenStack. A thread that has no user stack has one named KernelFrame.
	Locations []*Location
	// Kernel has the names of the kernel's functions that were running on top of those, leaf
	// first. It is empty in user time, and just KernelFrame if the names cannot be had.
	Kernel []string
	// Task is nil if it is not known. Stacks share it.
	Task *Task
	// Count is 0 for CPU time that the kernel reported, but that could not be sampled.
	Count uint64
	CPU   time.Duration
}

// InKernel reports whether the stack's time is system time.
func (s *Stack) InKernel() bool { return len(s.Kernel) > 0 }

// Marker returns TruncatedStack, BrokenStack or KernelFrame if that is the stack's root, and else "".
func (s *Stack) Marker() string {
	if len(s.Locations) == 0 {
		return ""
	}
	if root := s.Locations[len(s.Locations)-1]; len(root.Frames) == 1 {
		switch name := root.Frames[0].Function; name {
		case TruncatedStack, BrokenStack, KernelFrame:
			return name
		}
	}
	return ""
}

// The names of frames that stand for no one function.
const (
	// TruncatedStack is the root of a stack that goes on beyond what could be read.
	TruncatedStack = "[truncated stack]"
	// BrokenStack is the root of a stack that has a frame whose caller cannot be found.
	BrokenStack = "[broken stack]"
	KernelFrame = "[kernel]"
)

// A Task says who was running. The target chooses the names, so escape them before showing them.
type Task struct {
	// PID is 0 if a sum has added up the processes of this name.
	PID             int
	Process, Thread string
	// Labels are Go's pprof labels, in the program's order. They are read only on request.
	Labels []Label
}

// A Label is a key and its value.
type Label struct{ Key, Value string }

// A Location is one address in a stack.
type Location struct {
	// Mapping is nil for an address that lies in none.
	Mapping *Mapping
	// Address is the runtime address.
	Address uint64
	// Frames are innermost first; all but the last were inlined. An address that
	// could not be resolved has none.
	Frames []Frame
}

// A Frame is a position in a function. What is unknown is zero.
type Frame struct {
	// Function is the name to show, and Symbol the mangled one where that differs.
	Function, Symbol string
	File             string
	// Line is the position and StartLine the function's first line, both from 1.
	Line, StartLine int
}

// A Mapping is an executable range of a process's memory.
type Mapping struct {
	// Start and Limit are runtime addresses, and Offset is Start's file offset.
	Start, Limit, Offset uint64
	File, BuildID        string
}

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
	Lost   uint64
	Stacks []Stack
	// Branches is empty unless there were branch records or probes.
	Branches Branches
	// Notes are one-line remarks for the user, such as what was missing and how to get it.
	Notes Notes
}

// A Stack is a call stack and how often it was sampled.
type Stack struct {
	// Locations are leaf first. Stacks share them, so they are never changed.
	Locations []*Location
	Count     uint64
	CPU       time.Duration
}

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

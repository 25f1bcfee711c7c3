// Package stacks turns the sampler's addresses into frames and jumps. It joins each
// address to the file that was mapped at that moment, and that to symbols; or to the code
// that a JIT had there. Live processes and recordings take the same path:
//
//	Builder  starts and stops the sampler, and cuts its stream into windows
//	Replay   is fed in place of that
//	tracker  follows the address space of each process, and routes each sample
//	table    counts each distinct stack; its key is all that tells two samples apart
//	files    holds the mapped files, and names the places in them at a cut
//
// A sample becomes a list of places in unwind.go, and a place becomes frames in resolve.go.
// Which frames a stack shows is decided in frames.go.
//
// It imports no engine and knows no counters. What engines add to a process reaches it as Hooks.
package stacks

// Package stacks turns the sampler's addresses into frames and jumps. It joins each
// address to the file that was mapped at that moment, and that to symbols; or to the code
// that a JIT had there. Live processes and recordings take the same path:
//
//	Builder  starts and stops the sampler, and cuts its stream into windows
//	tracker  follows the address space of each process, and routes each sample
//	table    unwinds a sample into places, and counts each distinct stack
//	files    holds the mapped files, and names the places in them at a cut
//
// It imports no engine and knows no counters. What engines add to a process reaches it as Hooks.
package stacks

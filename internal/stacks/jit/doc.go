// Package jit says which function lay at an address of a process's generated code at
// a given time. It reads the log that branchd's addon keeps of Node's code, jitdumps
// and perf maps. It knows nothing of counters, or of how samples are taken.
//
// Each source is a history, which is replayed as far as the sample in hand, since code
// moves and addresses are used again. Replaying only indexes it. Names and lines are
// decoded at the end, for the sampled code alone.
//
// The target writes all of these, so every size is bounded, and damage costs names,
// never a panic.
package jit

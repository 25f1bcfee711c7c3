// Package merge joins samples and counts into one profile, and adds profiles up.
//
// Counters say how often each outcome was taken, and samples say on which lines
// the time went. An outcome lists the lines that it encloses, so the two meet in
// the source: that gives each outcome its time, and each function its hot path.
// Jumps in machine code meet the source through the outcomes that they lead to.
//
// The package does no I/O, and knows no language and no kernel.
package merge

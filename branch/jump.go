package branch

// Branches is what branch records or probes showed of machine code in one window.
type Branches struct {
	// Source names what observed the jumps, such as "Intel LBR" or "uprobes". It is
	// empty when there was none.
	Source string
	// Records is the number of branch records that were read. Of those, Duplicates
	// were bogus repeats, Kernel had a kernel address, and Unresolved lay in no code
	// that could be read. Impossible counts those that the disassembly rules out, or
	// whose fall-through range it does. What is in doubt in them is not used.
	Records, Duplicates, Kernel, Unresolved, Impossible uint64

	Jumps []Jump
	Calls []IndirectCall
	// Ranges are the records themselves, added up, for compilers.
	Ranges []Range
	Paths  []JumpPath
	// Misses are samples of the branch-misses event, taken where there is a PMU but no records.
	Misses []Misses
}

// An Instruction is a place in an executable or a library.
type Instruction struct {
	// Location places it in a mapping and in the source. It is never nil.
	Location *Location
	// Address is the ELF virtual address. It is 0 in code that could not be read, where
	// only a CallTarget or Misses can lie.
	Address uint64
}

// A Jump is a conditional jump in machine code.
type Jump struct {
	At Instruction
	// Text is the instruction, such as "jne 0x4011a0".
	Text string
	// Observed has two outcomes: taken, and not taken. Hardware records only the first,
	// so the mispredictions of the second are unknown, and given as 0.
	Observed Observations
	// Leads has, in a prepared program, the outcome that each of those two leads to. Merging
	// moves each way's observations to that outcome's decision.
	//
	// A zero Step is not the other outcome: that way settles nothing yet, as when it goes
	// on to a switch's next comparison. For branch records, a decision is named either by
	// all the ways that settle it, in Leads or Implies, or by none.
	Leads [2]Step
	// Implies has the further outcomes that each way settles without another jump, as a
	// false a settles `if a && b`. They get its Counts too, but not its Mispredicts.
	Implies [2][]Step
}

// An IndirectCall is a call or a jump through a register or memory.
type IndirectCall struct {
	At Instruction
	// Targets are ordered by Count, highest first.
	Targets []CallTarget
}

// A CallTarget is where an indirect call was seen to go.
type CallTarget struct {
	To                 Instruction
	Count, Mispredicts uint64
}

// A Range is a branch that was taken, or the straight run of code between two of them.
type Range struct {
	// For a fall-through range, From and To are its first and last instruction.
	From, To    Instruction
	FallThrough bool
	Count       uint64
}

// A JumpPath is the way through a function that follows its likeliest jumps.
type JumpPath struct {
	// Entry is the function's first instruction.
	Entry Instruction
	Steps []JumpStep
}

// A JumpStep is one jump on a path, by its ELF address in the file of the path's Entry.
type JumpStep struct {
	Address uint64
	Taken   bool
}

// Misses is how often a sample of mispredicted branches fell on an instruction,
// which lies at the branch or shortly after it.
type Misses struct {
	At    Instruction
	Count uint64
}

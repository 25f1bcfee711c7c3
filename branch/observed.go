package branch

// Observations are executions of a decision or a jump that were sampled, not counted.
type Observations struct {
	// Evidence is LBR, Probe or Burst.
	Evidence Evidence
	// Counts has, for each outcome, the executions that were seen to go that way.
	Counts []uint64
	// Mispredicts has those of Counts that hardware marked mispredicted. It is nil
	// where the source does not say.
	Mispredicts []uint64
	// Effective is how many independent observations these are worth: those of one
	// branch stack, probe window or burst resemble each other. A share's interval is
	// Wilson's for this many trials.
	Effective float64
}

package lbr

// A jump is a conditional jump and what was seen of it.
type jump struct {
	*point
	text string
	// stack is what the stack at hand has shown so far.
	stack                   struct{ all, taken uint64 }
	all, taken, mispredicts uint64
	// Sums over the stacks, of products of their counts.
	allAll, allTaken, takenTaken float64
}

// take marks the execution that was just observed as taken.
func (j *jump) take(mispredicted bool) {
	j.stack.taken++
	if mispredicted {
		j.mispredicts++
	}
}

func (j *jump) endStack() {
	all, taken := float64(j.stack.all), float64(j.stack.taken)
	j.allAll += all * all
	j.allTaken += all * taken
	j.takenTaken += taken * taken
	j.all += j.stack.all
	j.taken += j.stack.taken
	j.stack.all, j.stack.taken = 0, 0
}

// effective is the number of independent observations that would give the share
// taken the variance that it has. Stacks are independent and the executions in one
// are not, so this is a cluster sample: the design effect is how much more the stacks
// differ from each other than coin flips would.
//
// Stacks that all agree say nothing about that, and a few say little. So one more is
// imagined, of the usual size, that went the rare way throughout. With no other
// evidence, each stack is then worth one observation.
func (j *jump) effective() float64 {
	n := float64(j.all)
	p := float64(j.taken) / n
	size := j.allAll / n
	seen := j.takenTaken - 2*p*j.allTaken + p*p*j.allAll
	flips := n * p * (1 - p)
	effect := (seen + size*size) / (flips + size)
	return max(1, n/max(1, effect))
}

package flow

// A call may throw, exit or be in flight when the window ends. What follows it then runs less often than it does.

// findLostCalls blames calls for whatever set out toward a conditional jump and did not come to it.
// The first to be blamed are those that end their block, as one that throws does.
func (n *inference) findLostCalls() {
	for _, anywhere := range []bool{false, true} {
		for i := range int32(len(n.next)) {
			next := n.next[i]
			if next < 0 || n.ran[i] <= 0 || !n.instructions[i].calls() || !anywhere && !n.instructions[next].leads && !n.instructions[next].padding {
				continue
			}
			if short, known := n.shortfall(n.endOf(i)); known && short < 0 {
				n.lose(i, -short)
			}
		}
	}
}

// findMissedCalls is for paths without a conditional jump. Where a function was entered
// less often than its only call would have it, the call before that one is to blame.
func (n *inference) findMissedCalls() {
	callers := map[int32]int{}
	for i := range int32(len(n.next)) {
		if n.enters(i) && n.ran[i] > 0 {
			callers[n.instructions[i].to]++
		}
	}
	for i := range int32(len(n.next)) {
		to := n.instructions[i].to
		if !n.enters(i) || callers[to] != 1 || !n.isCounted(to) || n.EntriesUnknown[n.instructions[to].at] {
			continue
		}
		missed := n.ran[i] - float64(n.Entries[n.instructions[to].at])
		if _, known := n.shortfall(n.endOf(i)); known || missed <= 0 {
			continue
		}
		for before := i - 1; before >= 0 && n.next[before] == before+1; before-- {
			if n.instructions[before].calls() {
				n.lose(before, missed)
				break
			}
		}
	}
}

func (n *inference) lose(call int32, count float64) {
	count = min(count, n.ran[call]-n.lost[call])
	n.lost[call] += count
	n.pour(n.next[call], -count)
}

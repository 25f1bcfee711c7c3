package pprofexport

import (
	"errors"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/room"
	"github.com/branchd/branchd/internal/wire"
)

var errSwells = errors.New("the profile unpacks to far more than a real one of its size, so it is damaged or made up: record it again")

// An allowance is the memory that reading one profile may take. Each part is charged before it is allocated.
type allowance struct {
	// left is in bytes, and below zero once something was refused.
	left int64
	// limit is the most that one compressed stream may hold.
	limit int64
	// spent is the error for when nothing is left.
	spent error
}

// newAllowance allows twice the limit at most, since records take more room decoded than stored.
func newAllowance(stored, limit int64) *allowance {
	a := &allowance{left: room.For(stored, 2*limit), limit: limit, spent: errSwells}
	if a.left == 2*limit {
		a.spent = errTooLarge
	}
	return a
}

// take reports whether there was room.
func (a *allowance) take(bytes int64) bool {
	a.left -= bytes
	return a.left >= 0
}

// What google/pprof and Read take for a message and for a number in a list, at most.
const (
	messageCost = 320
	numberCost  = 32
)

// entryCost is about what an entry of a map takes, in bytes, though it may be stored in two.
const entryCost = 256

// perStop is what a report takes for each frame or outcome of each stack.
const perStop = 4

// stackRoom returns the memory that the stacks of a sifted profile get on top of the allowance.
// Those of deep recursion compress a thousandfold, so it is that of as many frames as one
// recording can hold, in stacks of a depth that it can have.
func stackRoom(data []byte) int64 {
	const deepest, mostFrames = 2048, 10 << 20
	var frames int64
	for f := range wire.Fields(data) {
		if f.Number != wire.ProfileSample {
			continue
		}
		for part := range wire.Fields(f.Content) {
			if depth := wire.CountVarints(part.Content); part.Number == wire.SampleLocation && depth <= deepest {
				frames += int64(depth)
			}
		}
	}
	return (numberCost + perStop) * min(frames, mostFrames)
}

// parseCost returns the memory that parsing a sifted profile will take.
func parseCost(data []byte) (bytes int64) {
	for f := range wire.Fields(data) {
		switch f.Number {
		case wire.ProfileString:
			bytes += numberCost + int64(len(f.Content))
		case wire.ProfileComment:
			bytes += numberCost * int64(1+len(f.Content))
		case wire.ProfileSample, wire.ProfileLocation:
			bytes += messageCost + partsCost(f)
		default:
			bytes += messageCost
		}
	}
	return bytes
}

// partsCost returns that of a sample's numbers and labels, or of a location's lines.
func partsCost(message wire.Field) (bytes int64) {
	for f := range wire.Fields(message.Content) {
		switch sample := message.Number == wire.ProfileSample; {
		case f.Number == wire.LocationLine || sample && f.Number == wire.SampleLabel:
			bytes += messageCost
		case sample:
			bytes += numberCost * int64(wire.CountVarints(f.Content))
		}
	}
	return bytes
}

// spreadCost returns about the memory that a report takes to spell the stacks out. A few
// bytes can use a long name, or a location of many frames, again and again.
func spreadCost(stored *profile.Profile, enclosing map[branch.Frame][]branch.Step) (bytes int64) {
	const perStopOfLongest = 1024
	stops := make(map[*profile.Location]int64, len(stored.Location))
	for _, l := range stored.Location {
		if l.Mapping != nil {
			bytes += int64(len(l.Mapping.File) + len(l.Mapping.BuildID))
		}
		for _, line := range l.Line {
			frame := frameOf(line)
			bytes += int64(len(frame.Function) + len(frame.Symbol) + len(frame.File))
			// Looking a frame up takes as long as its names are.
			if bytes > sizeLimit*2 {
				return bytes
			}
			stops[l] += 1 + int64(len(enclosing[frame]))
		}
	}
	var longest int64
	for _, s := range stored.Sample {
		var length int64
		for _, l := range s.Location {
			length += stops[l]
		}
		bytes, longest = bytes+perStop*length+textsCost(s), max(longest, length)
	}
	return bytes + perStopOfLongest*min(longest, sizeLimit)
}

// textsCost is that of a sample's labels and the kernel's names, which are looked up for each sample anew.
func textsCost(s *profile.Sample) (bytes int64) {
	for key, texts := range s.Label {
		bytes += int64(len(key) + len(texts[0]))
	}
	for _, l := range s.Location {
		if inKernel(l) {
			bytes += int64(len(l.Line[0].Function.Name))
		}
	}
	return bytes
}

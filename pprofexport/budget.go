package pprofexport

import (
	"errors"
	"reflect"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/room"
)

var errSwells = errors.New("the profile unpacks to far more than a real one of its size, so it is damaged or made up: record it again")

// A budget is the memory that reading one profile may take. Each part is charged before it is allocated.
type budget struct {
	// left is in bytes, and below zero once something was refused.
	left int64
	// limit is the most that one compressed stream may hold.
	limit int64
	// spent is the error for when nothing is left.
	spent error
}

// newBudget allows twice the limit at most, since records take more room decoded than stored.
func newBudget(stored, limit int64) *budget {
	b := &budget{left: room.For(stored, 2*limit), limit: limit, spent: errSwells}
	if b.left == 2*limit {
		b.spent = errTooLarge
	}
	return b
}

// take reports whether there was room.
func (b *budget) take(bytes int64) bool {
	b.left -= bytes
	return b.left >= 0
}

// charge stops the decoding unless there is room.
func (u *unpacker) charge(bytes int) { u.require(u.budget.take(int64(bytes))) }

// roomFor returns an empty list that can hold n items, or nil if there are none or too many.
func roomFor[T any](u *unpacker, n int) []T {
	if u.charge(n * int(reflect.TypeFor[T]().Size())); n == 0 || u.malformed {
		return nil
	}
	return make([]T, 0, n)
}

// reserve gives a list room for each field of that number, so that it never has to grow.
func reserve[T any](u *unpacker, list *[]T, message []byte, number int) {
	n := 0
	for f := range u.fields(message) {
		if f.number == number {
			n++
		}
	}
	*list = roomFor[T](u, n)
}

// reservePacked is reserve for packed fields, in which each item takes so many varints.
func reservePacked[T any](u *unpacker, list *[]T, message []byte, number, varints int) {
	for f := range u.fields(message) {
		u.require(f.number != number || f.data != nil || varints == 1)
	}
	*list = roomFor[T](u, u.countVarints(message, number)/varints)
}

// countVarints returns the length of a repeated field, packed or not.
func (d *decoder) countVarints(message []byte, number int) (n int) {
	for f := range d.fields(message) {
		if f.number != number {
			continue
		}
		if f.data == nil {
			n++
		}
		for _, b := range f.data {
			if b < 0x80 {
				n++
			}
		}
	}
	return n
}

// What google/pprof and Read take for a message and for a number in a list, at most.
const (
	messageCost = 320
	numberCost  = 32
)

// parseCost returns the memory that parsing a sifted profile will take.
func parseCost(data []byte) (bytes int64) {
	var d decoder
	for f := range d.fields(data) {
		switch f.number {
		case profileString:
			bytes += numberCost + int64(len(f.data))
		case profileComment:
			bytes += numberCost * int64(1+len(f.data))
		case profileSample, profileLocation:
			bytes += messageCost + d.partsCost(f)
		default:
			bytes += messageCost
		}
	}
	return bytes
}

// partsCost returns that of a sample's numbers and labels, or of a location's lines.
func (d *decoder) partsCost(message field) (bytes int64) {
	const sampleLabel, locationLine = 3, 4
	for f := range d.fields(message.data) {
		if message.number == profileSample && f.number == sampleLabel || f.number == locationLine {
			bytes += messageCost
		}
	}
	if message.number == profileSample {
		bytes += numberCost * int64(d.countVarints(message.data, 1)+d.countVarints(message.data, 2))
	}
	return bytes
}

// spreadCost returns about the memory that a report takes to spell the stacks out. A few
// bytes can use a long name, or a location of many frames, again and again.
func spreadCost(stored *profile.Profile, enclosing map[branch.Frame][]branch.Step) (bytes int64) {
	const perStop, perStopOfLongest = 4, 1024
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
		bytes, longest = bytes+perStop*length, max(longest, length)
	}
	return bytes + perStopOfLongest*min(longest, sizeLimit)
}

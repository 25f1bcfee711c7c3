package pprofexport

import (
	"errors"
	"slices"

	"github.com/branchd/branchd/internal/wire"
)

var errDifference = errors.New("the profile is a difference of two others: read it with `go tool pprof`, or give the originals")

// sift cuts an encoded profile down, in place, to the samples with CPU time and their
// locations and functions. Of the other samples Read needs only the totals, by sample
// type. They can be nearly all of the file, and would parse into twenty times their size.
func sift(data []byte, a *allowance) (lean []byte, totals map[string]uint64, err error) {
	s := sifter{allowance: a, locations: map[uint64]bool{}, functions: map[uint64]bool{}}
	s.findTypes(data)
	if len(s.types) == 0 {
		return nil, nil, errForeign
	}
	sums := make([]uint64, len(s.types))
	// A profile's fields may come in any order, so each kind takes a pass of its own.
	data = s.keep(data, wire.ProfileSample, func(sample []byte) bool { return s.sample(sample, sums) })
	data = s.keep(data, wire.ProfileLocation, s.location)
	data = s.keep(data, wire.ProfileFunction, func(function []byte) bool { return s.functions[wire.Value(function, wire.FunctionID)] })
	switch {
	case a.left < 0:
		return nil, nil, a.spent
	case s.malformed:
		return nil, nil, damaged(errors.New("its samples are malformed"))
	case s.negative:
		return nil, nil, errDifference
	}
	totals = map[string]uint64{}
	for i, name := range s.types {
		totals[name] = sums[i]
	}
	return data, totals, nil
}

type sifter struct {
	allowance *allowance
	types     []string
	// locations and functions hold the ids that are still in use.
	locations, functions map[uint64]bool
	negative, malformed  bool
	ids, values          []uint64 // scratch
	// longest is the size of the longest sample, for which the scratch has been charged.
	longest int
}

// charge stops the sifting unless there is room.
func (s *sifter) charge(bytes int) bool {
	s.malformed = s.malformed || !s.allowance.take(int64(bytes))
	return !s.malformed
}

// mostTypes is far more sample types than any profiler writes.
const mostTypes = 1024

func (s *sifter) findTypes(data []byte) {
	var indexes []uint64
	names := map[uint64]string{}
	for f := range wire.Fields(data) {
		if f.Number == wire.ProfileSampleType {
			index := wire.Value(f.Content, wire.ValueTypeName)
			indexes, names[index] = append(indexes, index), ""
		}
		if f.Number == wire.Malformed || len(indexes) > mostTypes {
			return
		}
	}
	var index uint64
	for f := range wire.Fields(data) {
		if f.Number == wire.ProfileString {
			if _, wanted := names[index]; wanted {
				names[index] = string(f.Content)
			}
			index++
		}
	}
	for _, index := range indexes {
		s.types = append(s.types, names[index])
	}
}

// keep drops the fields of that number which are not wanted. The others must be well
// formed, since google/pprof would read on where parseCost cannot.
func (s *sifter) keep(data []byte, number int, wanted func(message []byte) bool) []byte {
	kept := data[:0]
	for f := range wire.Fields(data) {
		if s.malformed {
			break
		}
		if f.Number != number || wanted(f.Content) {
			s.malformed = s.malformed || f.Number == number && wire.Count(f.Content, wire.Malformed) > 0
			kept = append(kept, f.Whole...)
		}
	}
	return kept
}

func (s *sifter) sample(message []byte, sums []uint64) (wanted bool) {
	if len(message) > s.longest {
		if !s.charge(numberCost * (len(message) - s.longest)) {
			return false
		}
		s.longest = len(message)
	}
	s.values = wire.Values(s.values[:0], message, wire.SampleValue)
	if len(s.values) != len(sums) {
		s.malformed = true
		return false
	}
	s.negative = s.negative || int64(slices.Max(s.values)) < 0
	for i, v := range s.values {
		sums[i] += v
		wanted = wanted || v != 0 && (s.types[i] == sampleTypes[typeSamples].name || s.types[i] == sampleTypes[typeCPU].name)
	}
	if wanted {
		s.ids = wire.Values(s.ids[:0], message, wire.SampleLocation)
		for _, id := range s.ids {
			s.locations[id] = true
		}
	}
	return wanted
}

func (s *sifter) location(message []byte) (wanted bool) {
	if !s.locations[wire.Value(message, wire.LocationID)] {
		return false
	}
	for f := range wire.Fields(message) {
		if f.Number == wire.LocationLine {
			s.functions[wire.Value(f.Content, wire.LineFunction)] = true
		}
	}
	return true
}

package pprofexport

import (
	"errors"
	"slices"
)

var errDifference = errors.New("the profile is a difference of two others: read it with `go tool pprof`, or give the originals")

// sift cuts an encoded profile down, in place, to the samples with CPU time and their
// locations and functions. Of the other samples Read needs only the totals, by sample
// type. They can be nearly all of the file, and would parse into twenty times their size.
func sift(data []byte, b *budget) (lean []byte, totals map[string]uint64, err error) {
	s := sifter{budget: b, locations: map[uint64]bool{}, functions: map[uint64]bool{}}
	s.findTypes(data)
	if s.malformed || len(s.types) == 0 {
		return nil, nil, errForeign
	}
	sums := make([]uint64, len(s.types))
	// A profile's fields may come in any order, so each kind takes a pass of its own.
	data = s.keep(data, profileSample, func(sample []byte) bool { return s.sample(sample, sums) })
	data = s.keep(data, profileLocation, s.location)
	data = s.keep(data, profileFunction, func(function []byte) bool { return s.functions[s.number(function, 1)] })
	switch {
	case b.left < 0:
		return nil, nil, b.spent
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

// A sifter reads the fields that a stream writes, where their numbers are named.
type sifter struct {
	decoder
	budget *budget
	types  []string
	// locations and functions hold the ids that are still in use.
	locations, functions map[uint64]bool
	negative             bool
	ids, values          []uint64 // scratch
	// longest is the size of the longest sample, for which the scratch has been charged.
	longest int
}

// charge stops the sifting unless there is room.
func (s *sifter) charge(bytes int) bool {
	s.malformed = s.malformed || !s.budget.take(int64(bytes))
	return !s.malformed
}

// mostTypes is far more sample types than any profiler writes.
const mostTypes = 1024

func (s *sifter) findTypes(data []byte) {
	var indexes []uint64
	names := map[uint64]string{}
	for f := range s.fields(data) {
		if f.number == profileSampleType {
			index := s.number(f.data, 1)
			indexes, names[index] = append(indexes, index), ""
			s.malformed = s.malformed || len(indexes) > mostTypes
		}
	}
	var index uint64
	for f := range s.fields(data) {
		if f.number == profileString {
			if _, wanted := names[index]; wanted {
				names[index] = string(f.data)
			}
			index++
		}
	}
	for _, index := range indexes {
		s.types = append(s.types, names[index])
	}
}

// keep drops the fields of that number which are not wanted.
func (s *sifter) keep(data []byte, number int, wanted func(message []byte) bool) []byte {
	kept := data[:0]
	for f := range s.fields(data) {
		if f.number != number || wanted(f.data) {
			kept = append(kept, f.whole...)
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
	s.ids, s.values = s.ids[:0], s.values[:0]
	for f := range s.fields(message) {
		switch f.number {
		case 1:
			s.ids = s.varints(s.ids, f)
		case 2:
			s.values = s.varints(s.values, f)
		}
	}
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
		for _, id := range s.ids {
			s.locations[id] = true
		}
	}
	return wanted
}

func (s *sifter) location(message []byte) (wanted bool) {
	if !s.locations[s.number(message, 1)] {
		return false
	}
	for f := range s.fields(message) {
		if f.number == 4 {
			s.functions[s.number(f.data, 1)] = true
		}
	}
	return true
}

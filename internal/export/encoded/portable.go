package encoded

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"unicode/utf8"

	"github.com/branchd/branchd/internal/wire"
)

// Pyroscope's default limits.
const (
	// MaxSamples is the most that it takes in one profile.
	MaxSamples = 16_000
	// longestString is where it cuts a string, even within a character, before it checks for UTF-8.
	longestString = 65_535
)

// Portable gives the profile as a store such as Pyroscope takes it whole. That has no use
// for the comments, the table of decisions among them; refuses a profile for one string
// that is not UTF-8; and leaves a frame without a name out of its flame graphs.
func (p Profile) Portable() Profile {
	// Each label multiplies the store's series. Only this one has few values, whatever the
	// target does: pids, names and Go's labels have no bound, and "kind" is in the frame's name.
	const kept = "evidence"
	var keys [][]byte // that label's key field, for each string that spells it
	names := namer{profile: p}
	for f := range wire.Fields(p) {
		switch f.Number {
		case wire.ProfileString:
			if string(f.Content) == kept {
				keys = append(keys, wire.AppendValue(nil, wire.LabelKey, names.strings))
			}
			names.strings++
		case wire.ProfileFunction:
			names.functions++
		}
	}
	result := make([]byte, 0, len(p))
	var scratch []byte
	var unlabelled sampleSet
	for f := range wire.Fields(p) {
		switch {
		case f.Number == wire.ProfileComment:
		case f.Number == wire.ProfileString && bytes.HasPrefix(f.Content, []byte("#branchd ")):
			result = wire.AppendBytes(result, wire.ProfileString, nil) // later strings keep their indexes
		case f.Number == wire.ProfileString:
			result = wire.AppendBytes(result, wire.ProfileString, validText(f.Content))
		case f.Number == wire.ProfileSample:
			if scratch = appendWithLabel(scratch[:0], f.Content, keys); wire.Count(scratch, wire.SampleLabel) == 0 {
				unlabelled.add(scratch)
			} else {
				result = wire.AppendBytes(result, wire.ProfileSample, scratch)
			}
		case f.Number == wire.ProfileLocation && wire.Count(f.Content, wire.LocationLine) == 0:
			line := wire.AppendValue(nil, wire.LineFunction, names.functionAt(f.Content))
			scratch = wire.AppendBytes(append(scratch[:0], f.Content...), wire.LocationLine, line)
			result = wire.AppendBytes(result, wire.ProfileLocation, scratch)
		default:
			result = append(result, f.Whole...)
		}
	}
	return append(unlabelled.appendTo(result), names.tail...)
}

// appendWithLabel copies a sample, and of its labels those with one of some keys.
func appendWithLabel(b, sample []byte, keys [][]byte) []byte {
	for part := range wire.Fields(sample) {
		if part.Number != wire.SampleLabel || slices.ContainsFunc(keys, func(key []byte) bool { return bytes.HasPrefix(part.Content, key) }) {
			b = append(b, part.Whole...)
		}
	}
	return b
}

// A sampleSet adds up samples of equal stacks, such as those of a thousand processes. The zero set is empty.
type sampleSet struct {
	// places has the index of each list of locations, as it is encoded.
	places    map[string]int
	locations []string
	values    [][]uint64
}

func (s *sampleSet) add(sample []byte) {
	var locations []byte
	for f := range wire.Fields(sample) {
		if f.Number == wire.SampleLocation {
			locations = append(locations, f.Whole...)
		}
	}
	values := wire.Values(nil, sample, wire.SampleValue)
	if at, known := s.places[string(locations)]; known {
		for i, value := range values {
			s.values[at][i] += value
		}
		return
	}
	if s.places == nil {
		s.places = map[string]int{}
	}
	key := string(locations)
	s.places[key] = len(s.values)
	s.locations, s.values = append(s.locations, key), append(s.values, values)
}

func (s *sampleSet) appendTo(profile []byte) []byte {
	var sample []byte
	for i, values := range s.values {
		sample = wire.AppendPacked(append(sample[:0], s.locations[i]...), wire.SampleValue, values)
		profile = wire.AppendBytes(profile, wire.ProfileSample, sample)
	}
	return profile
}

// validText spells each stray byte as in \xff, so that names that differ stay apart.
func validText(text []byte) (valid []byte) {
	if len(text) <= longestString && utf8.Valid(text) {
		return text
	}
	for len(text) > 0 && len(valid) <= longestString-utf8.UTFMax {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			valid = fmt.Appendf(valid, `\x%02x`, text[0])
		} else {
			valid = append(valid, text[:size]...)
		}
		text = text[size:]
	}
	return valid
}

// A namer makes functions for the locations that have none.
type namer struct {
	profile Profile
	// These count the profile's own, and those in tail.
	strings, functions uint64
	tail               []byte
	// These are nil until a location needs them.
	mappings map[uint64]mapping
	byName   map[string]uint64
}

type mapping struct {
	start, offset uint64
	file          []byte
}

// functionAt names a place by its file and the offset in that, which hold for every run and host.
func (n *namer) functionAt(location []byte) (id uint64) {
	if n.mappings == nil {
		n.mappings, n.byName = n.profile.mappings(), map[string]uint64{}
	}
	name := "[unknown]"
	if m := n.mappings[wire.Value(location, wire.LocationMapping)]; bytes.HasPrefix(m.file, []byte("/")) {
		name = fmt.Sprintf("%s+%#x", path.Base(string(m.file)), wire.Value(location, wire.LocationAddress)-m.start+m.offset)
	} else if len(m.file) > 0 {
		name = string(m.file) // such as [vsyscall]
	}
	if n.byName[name] == 0 {
		n.functions++
		n.byName[name] = n.functions
		n.tail = wire.AppendBytes(n.tail, wire.ProfileString, validText([]byte(name)))
		n.tail = wire.AppendBytes(n.tail, wire.ProfileFunction, wire.AppendValue(wire.AppendValue(nil, wire.FunctionID, n.functions), wire.FunctionName, n.strings))
		n.strings++
	}
	return n.byName[name]
}

func (p Profile) mappings() map[uint64]mapping {
	all := map[uint64]mapping{}
	byFile := map[uint64][]uint64{} // ids, by the index of the file's name
	for f := range wire.Fields(p) {
		if f.Number == wire.ProfileMapping {
			id, file := wire.Value(f.Content, wire.MappingID), wire.Value(f.Content, wire.MappingFile)
			all[id] = mapping{start: wire.Value(f.Content, wire.MappingStart), offset: wire.Value(f.Content, wire.MappingOffset)}
			byFile[file] = append(byFile[file], id)
		}
	}
	var index uint64
	for f := range wire.Fields(p) {
		if f.Number == wire.ProfileString {
			for _, id := range byFile[index] {
				all[id] = mapping{all[id].start, all[id].offset, f.Content}
			}
			index++
		}
	}
	return all
}

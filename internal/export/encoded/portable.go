package encoded

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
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
	// Each label multiplies the series, and this one is in the frame's name too.
	const needless = "kind"
	var keys [][]byte // that label's key field, for each string that spells it
	names := namer{profile: p}
	for f := range fields(p) {
		switch f.number {
		case profileString:
			if string(f.content) == needless {
				keys = append(keys, appendNumber(nil, labelKey, names.strings))
			}
			names.strings++
		case profileFunction:
			names.functions++
		}
	}
	result := make([]byte, 0, len(p))
	var scratch []byte
	for f := range fields(p) {
		switch {
		case f.number == profileComment:
		case f.number == profileString && bytes.HasPrefix(f.content, []byte("#branchd ")):
			result = appendBytes(result, profileString, nil) // later strings keep their indexes
		case f.number == profileString:
			result = appendBytes(result, profileString, validText(f.content))
		case f.number == profileSample:
			scratch = appendWithoutLabel(scratch[:0], f.content, keys)
			result = appendBytes(result, profileSample, scratch)
		case f.number == profileLocation && Profile(f.content).count(locationLine) == 0:
			line := appendNumber(nil, lineFunction, names.functionAt(f.content))
			scratch = appendBytes(append(scratch[:0], f.content...), locationLine, line)
			result = appendBytes(result, profileLocation, scratch)
		default:
			result = append(result, f.whole...)
		}
	}
	return append(result, names.tail...)
}

func appendWithoutLabel(b, sample []byte, keys [][]byte) []byte {
	for part := range fields(sample) {
		if part.number != sampleLabel || !slices.ContainsFunc(keys, func(key []byte) bool { return bytes.HasPrefix(part.content, key) }) {
			b = append(b, part.whole...)
		}
	}
	return b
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
	if m := n.mappings[numberIn(location, locationMapping)]; bytes.HasPrefix(m.file, []byte("/")) {
		name = fmt.Sprintf("%s+%#x", path.Base(string(m.file)), numberIn(location, locationAddress)-m.start+m.offset)
	} else if len(m.file) > 0 {
		name = string(m.file) // such as [vsyscall]
	}
	if n.byName[name] == 0 {
		n.functions++
		n.byName[name] = n.functions
		n.tail = appendBytes(n.tail, profileString, validText([]byte(name)))
		n.tail = appendBytes(n.tail, profileFunction, appendNumber(appendNumber(nil, functionID, n.functions), functionName, n.strings))
		n.strings++
	}
	return n.byName[name]
}

func (p Profile) mappings() map[uint64]mapping {
	all := map[uint64]mapping{}
	byFile := map[uint64][]uint64{} // ids, by the index of the file's name
	for f := range fields(p) {
		if f.number == profileMapping {
			id, file := numberIn(f.content, mappingID), numberIn(f.content, mappingFile)
			all[id] = mapping{start: numberIn(f.content, mappingStart), offset: numberIn(f.content, mappingOffset)}
			byFile[file] = append(byFile[file], id)
		}
	}
	var index uint64
	for f := range fields(p) {
		if f.number == profileString {
			for _, id := range byFile[index] {
				all[id] = mapping{all[id].start, all[id].offset, f.content}
			}
			index++
		}
	}
	return all
}

// numberIn gives a field of a message, or 0 if it is absent.
func numberIn(message []byte, want protowire.Number) (value uint64) {
	for f := range fields(message) {
		if f.number == want {
			value = f.value()
		}
	}
	return value
}

package sourcemap

import (
	"errors"
	"math"
	"strings"
)

// The "mappings" of a map are lines parted by ';', of segments parted by ','. A segment
// is one, four or five numbers, each the difference from its like in the segment before.
// A number is base-64 digits, lowest first: five bits of value, and a sixth that says
// that more follow. The value's lowest bit is the sign.
const (
	digits    = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	digitBits = 5
	more      = 1 << digitBits
)

// maxSegments bounds a map's memory to some 400 MB, which serves 64 MiB of minified code.
const maxSegments = 16 << 20

var errMappings = errors.New("its mappings are damaged")

var digitValues = func() (values [256]int8) {
	for c := range values {
		values[c] = int8(strings.IndexByte(digits, byte(c)))
	}
	return values
}()

// decode appends the segments of a map that lists so many sources and names.
func decode(segments []Segment, mappings string, sources, names int) ([]Segment, error) {
	var line int32
	var fields [5]int32 // column, source, original line, original column, name
	for text := range strings.SplitSeq(mappings, ";") {
		fields[0] = 0
		for text := range strings.SplitSeq(text, ",") {
			n := advance(&fields, text)
			switch {
			case n == 0:
				continue
			case n != 1 && n < 4, n >= 4 && int(fields[1]) >= sources:
				return nil, errMappings
			case len(segments) == maxSegments:
				return nil, errors.New("it has too many mappings")
			}
			segment := Segment{Generated: Position{line, fields[0]}, Source: None, Name: None}
			if n >= 4 {
				segment.Source, segment.Original = fields[1], Position{fields[2], fields[3]}
			}
			if n == 5 && int(fields[4]) < names {
				segment.Name = fields[4]
			}
			segments = append(segments, segment)
		}
		line++
	}
	return segments, nil
}

// advance adds a segment's numbers to fields. It returns how many there were, or -1.
func advance(fields *[5]int32, text string) (n int) {
	var value int64
	shift := 0
	for i := range len(text) {
		digit := int64(digitValues[text[i]])
		if digit < 0 || shift > 32 || n == len(fields) {
			return -1
		}
		value |= digit &^ more << shift
		if shift += digitBits; digit&more != 0 {
			continue
		}
		difference := value >> 1
		if value&1 != 0 {
			difference = -difference
		}
		sum := int64(fields[n]) + difference
		if sum < 0 || sum > math.MaxInt32 {
			return -1
		}
		fields[n] = int32(sum)
		n, value, shift = n+1, 0, 0
	}
	if shift != 0 {
		return -1
	}
	return n
}

func encode(segments []Segment) string {
	var out []byte
	var line int32
	var fields [5]int32
	for i, s := range segments {
		if i > 0 && s.Generated.Line == line {
			out = append(out, ',')
		}
		for ; line < s.Generated.Line; line++ {
			out, fields[0] = append(out, ';'), 0
		}
		values := []int32{s.Generated.Column, s.Source, s.Original.Line, s.Original.Column, s.Name}
		if s.Source == None {
			values = values[:1]
		} else if s.Name == None {
			values = values[:4]
		}
		for j, value := range values {
			out, fields[j] = appendNumber(out, int64(value)-int64(fields[j])), value
		}
	}
	return string(out)
}

func appendNumber(out []byte, n int64) []byte {
	value := n << 1
	if n < 0 {
		value = -n<<1 | 1
	}
	for ; value >= more; value >>= digitBits {
		out = append(out, digits[value&(more-1)|more])
	}
	return append(out, digits[value])
}

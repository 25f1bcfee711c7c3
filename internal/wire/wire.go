// Package wire walks and appends protocol buffer fields with protowire, for code that
// cannot afford a message in memory: google/pprof's takes about 1 KB for each outcome.
// Varints go through encoding/binary, whose functions are inlined where protowire's are not.
package wire

import (
	"encoding/binary"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// Malformed is the Number of the rest of a message, where that is no field.
const Malformed = 0

// A Field refers to the message that it is in.
type Field struct {
	Number int
	// Whole begins with the tag. Content is its end: a number's bytes, or those after the length.
	// So a repeated number has the same Content whether it is packed or not.
	Whole, Content []byte
}

// Fields yields the fields of a message. The last may be [Malformed].
func Fields(message []byte) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for rest := message; len(rest) > 0; {
			number, start, end := measure(rest)
			if !yield(Field{number, rest[:end], rest[start:end]}) {
				return
			}
			rest = rest[end:]
		}
	}
}

// measure returns the first field's number, and the bounds of its content. Most of the time
// of a walk is spent here, so it has a short way for a tag of one byte before a number or a length.
func measure(b []byte) (number, start, end int) {
	if tag := b[0]; tag >= 1<<3 {
		value, n := binary.Uvarint(b[1:])
		switch kind := protowire.Type(tag & 0x87); {
		case n > 0 && kind == protowire.VarintType:
			return int(tag >> 3), 1, 1 + n
		case n > 0 && kind == protowire.BytesType && value <= uint64(len(b)-1-n):
			return int(tag >> 3), 1 + n, 1 + n + int(value)
		}
	}
	return measureAny(b)
}

func measureAny(b []byte) (number, start, end int) {
	field, kind, start := protowire.ConsumeTag(b)
	if start < 0 || kind == protowire.StartGroupType {
		return Malformed, len(b), len(b)
	}
	size := protowire.ConsumeFieldValue(field, kind, b[start:])
	if size < 0 {
		return Malformed, len(b), len(b)
	}
	if end = start + size; kind == protowire.BytesType {
		content, _ := protowire.ConsumeBytes(b[start:])
		start = end - len(content)
	}
	return int(field), start, end
}

// Value is that of a field that holds one number.
func (f Field) Value() uint64 {
	value, _ := binary.Uvarint(f.Content)
	return value
}

// Value returns a number in a message, or 0 if it is absent.
func Value(message []byte, number int) (value uint64) {
	for f := range Fields(message) {
		if f.Number == number {
			value = f.Value()
		}
	}
	return value
}

// Values appends the numbers of a repeated field to list, as far as they are well formed.
func Values(list []uint64, message []byte, number int) []uint64 {
	for f := range Fields(message) {
		if f.Number != number {
			continue
		}
		rest := f.Content
		for value, n := binary.Uvarint(rest); n > 0; value, n = binary.Uvarint(rest) {
			list, rest = append(list, value), rest[n:]
		}
	}
	return list
}

// Count returns how often a message has a field.
func Count(message []byte, number int) (n int) {
	for f := range Fields(message) {
		if f.Number == number {
			n++
		}
	}
	return n
}

// CountVarints returns how many numbers end in a field's content.
func CountVarints(content []byte) (n int) {
	for _, b := range content {
		if b < 0x80 {
			n++
		}
	}
	return n
}

// AppendValue appends a field that holds a number, even if that is 0.
func AppendValue(b []byte, number int, value uint64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(b, protowire.EncodeTag(protowire.Number(number), protowire.VarintType)), value)
}

// AppendHeader appends the tag and the length of a field whose content is to follow.
func AppendHeader(b []byte, number, length int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(b, protowire.EncodeTag(protowire.Number(number), protowire.BytesType)), uint64(length))
}

// AppendBytes appends a field that holds a string or a message.
func AppendBytes(b []byte, number int, content []byte) []byte {
	return append(AppendHeader(b, number, len(content)), content...)
}

// AppendPacked appends a repeated number.
func AppendPacked(b []byte, number int, values []uint64) []byte {
	b = AppendHeader(b, number, 0)
	start := len(b)
	for _, value := range values {
		b = binary.AppendUvarint(b, value)
	}
	return SetLength(b, start)
}

// SetLength ends a field whose header had a length of 0, and whose content is b[start:].
func SetLength(b []byte, start int) []byte {
	length := len(b) - start
	if more := protowire.SizeVarint(uint64(length)) - 1; more > 0 {
		b = append(b, make([]byte, more)...)
		copy(b[start+more:], b[start:])
	}
	binary.AppendUvarint(b[:start-1], uint64(length))
	return b
}

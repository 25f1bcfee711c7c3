package pprofexport

import (
	"encoding/binary"
	"iter"
	"math"
)

// The protocol buffer wire types.
const (
	wireVarint  = 0
	wireFixed64 = 1
	wireBytes   = 2
	wireFixed32 = 5
)

// An encoder appends protocol buffer fields. google/pprof can only write a profile
// that is wholly in memory, at about 1 KB an outcome, so writing is done here.
type encoder struct {
	buf []byte
}

func (e *encoder) varint(v uint64) { e.buf = binary.AppendUvarint(e.buf, v) }

func (e *encoder) uint(field int, v uint64) {
	if v != 0 {
		e.varint(uint64(field)<<3 | wireVarint)
		e.varint(v)
	}
}

func (e *encoder) int(field, v int) { e.uint(field, uint64(v)) }

func (e *encoder) bool(field int, v bool) {
	if v {
		e.uint(field, 1)
	}
}

func (e *encoder) double(field int, v float64) {
	e.varint(uint64(field)<<3 | wireFixed64)
	e.buf = binary.LittleEndian.AppendUint64(e.buf, math.Float64bits(v))
}

func (e *encoder) string(field int, s string) {
	e.varint(uint64(field)<<3 | wireBytes)
	e.varint(uint64(len(s)))
	e.buf = append(e.buf, s...)
}

func (e *encoder) packed(field int, list []uint64) {
	start := e.begin(field)
	for _, v := range list {
		e.varint(v)
	}
	e.end(start)
}

// begin opens a nested message or a packed list. Its result goes to end.
func (e *encoder) begin(field int) (start int) {
	e.varint(uint64(field)<<3 | wireBytes)
	e.buf = append(e.buf, 0) // room for the length, which nearly always takes one byte
	return len(e.buf)
}

func (e *encoder) end(start int) {
	size := len(e.buf) - start
	if size < 0x80 {
		e.buf[start-1] = byte(size)
		return
	}
	var room [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(room[:0], uint64(size))
	e.buf = append(e.buf, length[1:]...)
	copy(e.buf[start+len(length)-1:], e.buf[start:start+size])
	copy(e.buf[start-1:], length)
}

// A field is one decoded protocol buffer field: a varint has a value, the others data.
type field struct {
	number int
	value  uint64
	data   []byte
	// whole is the field as it is stored, with its tag.
	whole []byte
}

// A decoder splits messages into fields, and remembers whether any was malformed.
type decoder struct {
	malformed bool
}

func (d *decoder) fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for rest := message; len(rest) > 0 && !d.malformed; {
			f, after := d.field(rest)
			f.whole, rest = rest[:len(rest)-len(after)], after
			if d.malformed || !yield(f) {
				return
			}
		}
	}
}

func (d *decoder) field(b []byte) (f field, rest []byte) {
	tag, b := d.varint(b)
	f.number = int(tag >> 3)
	var size uint64
	switch tag & 7 {
	case wireVarint:
		f.value, b = d.varint(b)
		return f, b
	case wireBytes:
		size, b = d.varint(b)
	case wireFixed64:
		size = 8
	case wireFixed32:
		size = 4
	default:
		d.malformed = true
	}
	if size > uint64(len(b)) {
		d.malformed = true
		return f, nil
	}
	f.data = b[:size]
	return f, b[size:]
}

// varints appends the values of a repeated field, packed or not.
func (d *decoder) varints(list []uint64, f field) []uint64 {
	if f.data == nil {
		return append(list, f.value)
	}
	for rest := f.data; len(rest) > 0; {
		var v uint64
		v, rest = d.varint(rest)
		list = append(list, v)
	}
	return list
}

func (d *decoder) double(f field) float64 {
	if len(f.data) != 8 {
		d.malformed = true
		return 0
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(f.data))
}

// number returns the value of a message's varint field.
func (d *decoder) number(message []byte, number int) (value uint64) {
	for f := range d.fields(message) {
		if f.number == number {
			value = f.value
		}
	}
	return value
}

// varint returns no rest if b is malformed, which ends the caller's loop.
func (d *decoder) varint(b []byte) (v uint64, rest []byte) {
	v, n := binary.Uvarint(b)
	if n <= 0 {
		d.malformed = true
		return 0, nil
	}
	return v, b[n:]
}

package perfdata

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

var order = binary.LittleEndian

// fields reads a structure from the front. Past the end it gives zeros, and sets short.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) take(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.rest, f.short = nil, true
		return nil
	}
	head := f.rest[:n]
	f.rest = f.rest[n:]
	return head
}

// array takes n items of a size. Their product may be past any integer.
func (f *fields) array(n, size uint64) []byte { return f.take(min(n, 1<<32) * size) }

func (f *fields) u64() uint64 {
	if b := f.take(8); b != nil {
		return order.Uint64(b)
	}
	return 0
}

func (f *fields) u32() uint32 {
	if b := f.take(4); b != nil {
		return order.Uint32(b)
	}
	return 0
}

// id reads a pid or a thread's id, which is -1 for the kernel.
func (f *fields) id() int { return int(int32(f.u32())) }

// text reads a string that ends with a zero byte, and fills the rest.
func (f *fields) text() string { return unix.ByteSliceToString(f.take(uint64(len(f.rest)))) }

// sizedText reads a struct perf_header_string.
func (f *fields) sizedText() string { return unix.ByteSliceToString(f.take(uint64(f.u32()))) }

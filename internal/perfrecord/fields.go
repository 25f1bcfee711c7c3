// Package perfrecord decodes the records of the kernel's perf events, whether they come
// from a live ring or from a perf.data file. It knows nothing of their order or their use.
//
// The layouts are those of enum perf_event_type in Linux's uapi/linux/perf_event.h, on a
// little-endian machine. Input is untrusted: every size is checked.
package perfrecord

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

var order = binary.LittleEndian

// Fields reads a structure from the front. Past the end it gives zeros, and sets Short.
type Fields struct {
	Rest  []byte
	Short bool
}

// Take reads n bytes, which it does not copy.
func (f *Fields) Take(n uint64) []byte {
	if n > uint64(len(f.Rest)) {
		f.Rest, f.Short = nil, true
		return nil
	}
	head := f.Rest[:n]
	f.Rest = f.Rest[n:]
	return head
}

// Array takes n items of a size. Their product may be past any integer.
func (f *Fields) Array(n, size uint64) []byte { return f.Take(min(n, 1<<32) * size) }

// U64 reads a word.
func (f *Fields) U64() uint64 {
	if b := f.Take(8); b != nil {
		return order.Uint64(b)
	}
	return 0
}

// U32 reads half a word.
func (f *Fields) U32() uint32 {
	if b := f.Take(4); b != nil {
		return order.Uint32(b)
	}
	return 0
}

// ID reads a pid or a thread's id, which is -1 for the kernel.
func (f *Fields) ID() int { return int(int32(f.U32())) }

// Text reads a string that ends with a zero byte, and fills the rest.
func (f *Fields) Text() string { return unix.ByteSliceToString(f.Take(uint64(len(f.Rest)))) }

// Header reads a struct perf_event_header. The size includes its own 8 bytes.
func (f *Fields) Header() (kind uint32, misc, size uint16) {
	kind, rest := f.U32(), f.U32()
	return kind, uint16(rest), uint16(rest >> 16)
}

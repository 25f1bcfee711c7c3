package jit

import (
	"encoding/binary"
	"io"
)

var order = binary.NativeEndian

// A tailReader reads a file that grows at its end, through a buffer.
type tailReader struct {
	file   io.ReaderAt
	start  int64
	buffer []byte
}

// from returns at least size bytes at an offset, or else all that there are before
// limit. They are valid until the next call.
func (r *tailReader) from(offset int64, size int, limit int64) []byte {
	if offset < 0 || offset >= limit {
		return nil
	}
	if offset < r.start || offset+int64(size) > r.start+int64(len(r.buffer)) {
		want := int(min(int64(max(size, 32<<10)), limit-offset))
		if cap(r.buffer) < want {
			r.buffer = make([]byte, want)
		}
		n, _ := r.file.ReadAt(r.buffer[:want], offset) // a short read shows in the length
		r.start, r.buffer = offset, r.buffer[:n]
	}
	return r.buffer[offset-r.start:]
}

// exactly returns nil unless all the bytes are there.
func (r *tailReader) exactly(offset int64, size int, limit int64) []byte {
	if data := r.from(offset, size, limit); len(data) >= size {
		return data[:size]
	}
	return nil
}

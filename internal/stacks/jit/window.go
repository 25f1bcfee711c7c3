package jit

import (
	"encoding/binary"
	"io"
)

var order = binary.NativeEndian

// A window reads a file that grows at its end, through a buffer.
type window struct {
	file   io.ReaderAt
	start  int64
	buffer []byte
}

// from returns at least size bytes at an offset, or else all that there are before
// limit. They are valid until the next call.
func (w *window) from(offset int64, size int, limit int64) []byte {
	if offset < 0 || offset >= limit {
		return nil
	}
	if offset < w.start || offset+int64(size) > w.start+int64(len(w.buffer)) {
		want := int(min(int64(max(size, 32<<10)), limit-offset))
		if cap(w.buffer) < want {
			w.buffer = make([]byte, want)
		}
		n, _ := w.file.ReadAt(w.buffer[:want], offset) // a short read shows in the length
		w.start, w.buffer = offset, w.buffer[:n]
	}
	return w.buffer[offset-w.start:]
}

// exactly returns nil unless all the bytes are there.
func (w *window) exactly(offset int64, size int, limit int64) []byte {
	if data := w.from(offset, size, limit); len(data) >= size {
		return data[:size]
	}
	return nil
}

package object

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
)

// Files are read with pread through a small cache, never mapped: a file that is
// truncated meanwhile then gives a short read rather than SIGBUS, and memory does
// not grow with its size.

const (
	pageSize   = 4 << 10
	cachePages = 1 << 10
	// maxString bounds a name. Generic Go and C++ names reach a few kilobytes.
	maxString = 16 << 10
)

// A source is a file or an inflated section.
type source struct {
	reader   io.ReaderAt
	inflated []byte // if there is no reader
	pages    map[uint64][]byte
	limit    *WorkLimit
}

// from returns some of the bytes from an offset on: none at the end or on failure.
func (s *source) from(offset uint64) []byte {
	if !s.limit.Left() {
		return nil
	}
	within := offset % pageSize
	if s.reader == nil {
		size := uint64(len(s.inflated))
		return s.inflated[min(offset, size):min(offset-within+pageSize, size)]
	}
	page, ok := s.pages[offset/pageSize]
	if !ok {
		if s.pages == nil || len(s.pages) >= cachePages {
			s.pages = map[uint64][]byte{}
		}
		page = make([]byte, pageSize)
		n, _ := s.reader.ReadAt(page, int64(offset-within)) // what is missing reads as the end
		page = page[:n]
		s.pages[offset/pageSize] = page
	}
	return page[min(within, uint64(len(page))):]
}

// A Region is a part of a source. The zero Region is empty.
type Region struct {
	source      *source
	start, size uint64
}

// Slice narrows a region, to less than was asked for if it does not reach that far.
func (r Region) Slice(offset, size uint64) Region {
	offset = min(offset, r.size)
	return Region{r.source, r.start + offset, min(size, r.size-offset)}
}

// Size is in bytes.
func (r Region) Size() uint64 { return r.size }

// Tail is the rest of a region from an offset on.
func (r Region) Tail(offset uint64) Region { return r.Slice(offset, r.size) }

// At returns a cursor at an offset within the region.
func (r Region) At(offset uint64) *Cursor { return &Cursor{region: r, offset: offset} }

// Stream reads a region once through, past the cache and the work limit.
func (r Region) Stream() io.Reader {
	if r.size == 0 {
		return bytes.NewReader(nil)
	}
	if r.source.reader == nil {
		return bytes.NewReader(r.source.inflated[r.start:][:r.size])
	}
	return io.NewSectionReader(r.source.reader, int64(r.start), int64(r.size))
}

// ReadAll copies a region, unless it is over maxSize bytes.
func (r Region) ReadAll(maxSize uint64) ([]byte, error) {
	if r.size > maxSize {
		return nil, fmt.Errorf("it is over %d bytes", maxSize)
	}
	data := make([]byte, r.size)
	if _, err := io.ReadFull(r.Stream(), data); err != nil {
		return nil, err
	}
	return data, nil
}

// A Cursor reads little-endian values. Past the end it gives zeros and has Failed,
// so that a parser need only check once for each entry.
type Cursor struct {
	region   Region
	offset   uint64
	buffered []byte // the bytes at offset, as far as they are at hand
	failed   bool
}

func (c *Cursor) fill() bool {
	if len(c.buffered) > 0 {
		return true
	}
	if !c.failed && c.offset < c.region.size {
		c.buffered = c.region.source.from(c.region.start + c.offset)
		c.buffered = c.buffered[:min(uint64(len(c.buffered)), c.region.size-c.offset)]
	}
	c.failed = len(c.buffered) == 0
	return !c.failed
}

// Offset is that of the next byte, within the region.
func (c *Cursor) Offset() uint64 { return c.offset }

// Failed reports whether any read has failed.
func (c *Cursor) Failed() bool { return c.failed }

// Fork returns a second cursor over the same region, n bytes further on.
func (c *Cursor) Fork(n uint64) *Cursor { return c.region.At(c.offset + n) }

// Fail makes every later read fail, for a parser that meets nonsense.
func (c *Cursor) Fail() { c.failed, c.buffered = true, nil }

// Skip passes n bytes.
func (c *Cursor) Skip(n uint64) {
	if c.offset+n < c.offset {
		c.Fail()
		return
	}
	c.offset += n
	c.buffered = c.buffered[min(n, uint64(len(c.buffered))):]
}

// U8 reads a byte. U16, U32 and U64 read wider numbers.
func (c *Cursor) U8() uint8 {
	if !c.fill() {
		return 0
	}
	b := c.buffered[0]
	c.buffered = c.buffered[1:]
	c.offset++
	return b
}

// Uint reads a number of up to 8 bytes.
func (c *Cursor) Uint(size uint64) uint64 {
	var n uint64
	if len(c.buffered) >= 8 {
		n = binary.LittleEndian.Uint64(c.buffered) & (1<<(8*size) - 1)
		c.Skip(size)
		return n
	}
	for i := range size {
		n |= uint64(c.U8()) << (8 * i)
	}
	return n
}

func (c *Cursor) U16() uint64 { return c.Uint(2) }
func (c *Cursor) U32() uint64 { return c.Uint(4) }
func (c *Cursor) U64() uint64 { return c.Uint(8) }

func (c *Cursor) leb() (n uint64, bits uint) {
	for bits < 70 {
		b := c.U8()
		n |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			break
		}
	}
	return n, bits
}

// ULEB reads an unsigned LEB128 number.
func (c *Cursor) ULEB() uint64 {
	n, _ := c.leb()
	return n
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	n, bits := c.leb()
	unused := 64 - min(bits, 64)
	return int64(n<<unused) >> unused
}

// Bytes reads n bytes, where n is small.
func (c *Cursor) Bytes(n uint64) []byte {
	result := make([]byte, n)
	for i := range result {
		result[i] = c.U8()
	}
	return result
}

// ScanString passes a NUL-terminated string, and returns up to limit bytes of it.
func (c *Cursor) ScanString(limit int) []byte {
	var text []byte
	for c.fill() {
		part, _, ended := bytes.Cut(c.buffered, []byte{0})
		text = append(text, part[:min(len(part), limit-len(text))]...)
		c.Skip(uint64(len(part)))
		if ended {
			c.Skip(1)
			return text
		}
	}
	return nil
}

// Text reads a NUL-terminated string. Equal strings of one file share their memory.
func (c *Cursor) Text() string {
	text := c.ScanString(maxString)
	if len(text) == 0 {
		return ""
	}
	return c.region.source.limit.Intern(text)
}

package symbol

import (
	"bytes"
	"encoding/binary"
	"io"
	"time"
)

// Files are read with pread through a small cache, never mapped: a file that is
// truncated meanwhile then gives a short read rather than SIGBUS, and memory does
// not grow with its size.

const (
	pageSize   = 4 << 10
	cachePages = 1 << 10
	// maxString bounds a name. Generic Go and C++ names reach a few kilobytes.
	maxString = 16 << 10
	// maxStringBytes bounds all the distinct names that are read from one file.
	maxStringBytes = 32 << 20
)

// A source is a file or an inflated section.
type source struct {
	reader io.ReaderAt
	whole  []byte // if there is no reader
	pages  map[uint64][]byte
	budget *budget
}

// A budget bounds the work that one file can cause, whatever its tables claim.
// Once it is spent every read fails, and so every loop over the file ends.
type budget struct {
	remaining time.Duration
	looked    time.Time // when remaining was last lowered
	calls     uint
	spent     bool
	strings   map[string]string
	size      int // of strings
}

func (b *budget) allow(d time.Duration) { b.remaining, b.looked, b.spent = d, time.Now(), false }

func (b *budget) left() bool {
	if b.calls++; b.calls%256 == 0 {
		// Looks come well under a millisecond apart. A longer gap is branchd being
		// stopped or starved, which is not the file's doing.
		now := time.Now()
		b.remaining -= min(now.Sub(b.looked), 50*time.Millisecond)
		b.looked, b.spent = now, b.remaining < 0
	}
	return !b.spent
}

func (b *budget) intern(text []byte) string {
	if s, ok := b.strings[string(text)]; ok || b.size+len(text) > maxStringBytes {
		return s
	}
	s := string(text)
	b.strings[s] = s
	b.size += len(s)
	return s
}

// from returns some of the bytes from an offset on: none at the end or on failure.
func (s *source) from(offset uint64) []byte {
	if !s.budget.left() {
		return nil
	}
	within := offset % pageSize
	if s.reader == nil {
		size := uint64(len(s.whole))
		return s.whole[min(offset, size):min(offset-within+pageSize, size)]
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

// A region is a part of a source. The zero region is empty.
type region struct {
	source      *source
	start, size uint64
}

// slice narrows a region, to less than was asked for if it does not reach that far.
func (r region) slice(offset, size uint64) region {
	offset = min(offset, r.size)
	return region{r.source, r.start + offset, min(size, r.size-offset)}
}

func (r region) tail(offset uint64) region { return r.slice(offset, r.size) }

func (r region) at(offset uint64) *cursor { return &cursor{region: r, offset: offset} }

// stream reads a region of a file once through, past the cache.
func (r region) stream() io.Reader {
	if r.size == 0 {
		return bytes.NewReader(nil)
	}
	return io.NewSectionReader(r.source.reader, int64(r.start), int64(r.size))
}

// A cursor reads little-endian values. Past the end it gives zeros and sets failed,
// so that a parser need only check once for each entry.
type cursor struct {
	region region
	offset uint64
	window []byte // the bytes at offset, as far as they are at hand
	failed bool
}

func (c *cursor) fill() bool {
	if len(c.window) > 0 {
		return true
	}
	if !c.failed && c.offset < c.region.size {
		c.window = c.region.source.from(c.region.start + c.offset)
		c.window = c.window[:min(uint64(len(c.window)), c.region.size-c.offset)]
	}
	c.failed = len(c.window) == 0
	return !c.failed
}

func (c *cursor) fail() { c.failed, c.window = true, nil }

func (c *cursor) skip(n uint64) {
	if c.offset+n < c.offset {
		c.fail()
		return
	}
	c.offset += n
	c.window = c.window[min(n, uint64(len(c.window))):]
}

func (c *cursor) u8() uint8 {
	if !c.fill() {
		return 0
	}
	b := c.window[0]
	c.window = c.window[1:]
	c.offset++
	return b
}

// uint reads a number of up to 8 bytes.
func (c *cursor) uint(size uint64) uint64 {
	var n uint64
	if len(c.window) >= 8 {
		n = binary.LittleEndian.Uint64(c.window) & (1<<(8*size) - 1)
		c.skip(size)
		return n
	}
	for i := range size {
		n |= uint64(c.u8()) << (8 * i)
	}
	return n
}

func (c *cursor) u16() uint64 { return c.uint(2) }
func (c *cursor) u32() uint64 { return c.uint(4) }
func (c *cursor) u64() uint64 { return c.uint(8) }

func (c *cursor) leb() (n uint64, bits uint) {
	for bits < 70 {
		b := c.u8()
		n |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			break
		}
	}
	return n, bits
}

func (c *cursor) uleb() uint64 {
	n, _ := c.leb()
	return n
}

func (c *cursor) sleb() int64 {
	n, bits := c.leb()
	unused := 64 - min(bits, 64)
	return int64(n<<unused) >> unused
}

// bytes reads n bytes, where n is small.
func (c *cursor) bytes(n uint64) []byte {
	result := make([]byte, n)
	for i := range result {
		result[i] = c.u8()
	}
	return result
}

// scanString passes a NUL-terminated string, and returns up to limit bytes of it.
func (c *cursor) scanString(limit int) []byte {
	var text []byte
	for c.fill() {
		part, _, ended := bytes.Cut(c.window, []byte{0})
		text = append(text, part[:min(len(part), limit-len(text))]...)
		c.skip(uint64(len(part)))
		if ended {
			c.skip(1)
			return text
		}
	}
	return nil
}

func (c *cursor) string() string {
	text := c.scanString(maxString)
	if len(text) == 0 {
		return ""
	}
	return c.region.source.budget.intern(text)
}

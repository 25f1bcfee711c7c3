package object

import (
	"bufio"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/room"
)

// A compressed section cannot be read in parts. Small ones are inflated into memory, and
// large ones into a file that has no name, which is then read like any other.
const (
	maxInMemory = 24 << 20
	maxOnDisk   = 4 << 30
	// maxRatio keeps a small file from filling a disk. DWARF shrinks to between a half and a twentieth.
	maxRatio = 64
	// maxWindow bounds a decoder's own memory. It is that of `xz -9` and `zstd --ultra -21`.
	maxWindow   = 64 << 20
	inflateTime = 30 * time.Second

	decompress = "use `objcopy --decompress-debug-sections` on it"
)

// Inflated is the room that some compressed sections take.
type Inflated struct {
	InMemory, OnDisk uint64

	scratch *os.File // nil if they are in memory
	source  *source
}

// Trim frees the cache of what has been read.
func (i Inflated) Trim() {
	if i.source != nil {
		i.source.pages = nil
	}
}

// Close frees the room on disk.
func (i Inflated) Close() {
	if i.scratch != nil {
		i.scratch.Close()
	}
}

type compressed struct {
	name   string
	kind   elf.CompressionType
	size   uint64 // once inflated
	region *Region
}

// LoadSections finds sections by name, and inflates those that are compressed, if they fit in memory.
func (f *File) LoadSections(wanted map[string]*Region) (Inflated, error) {
	return f.load(wanted, maxInMemory)
}

// LoadLargeSections is LoadSections for gigabytes. It may take many seconds, and the caller must Close the result.
func (f *File) LoadLargeSections(wanted map[string]*Region) (Inflated, error) {
	return f.load(wanted, maxOnDisk)
}

func (f *File) load(wanted map[string]*Region, most uint64) (Inflated, error) {
	var sections []compressed
	var stored, total uint64
	for name, r := range wanted {
		s := f.byName[name]
		if *r = f.Contents(s); elf.SectionFlag(s.Flags)&elf.SHF_COMPRESSED == 0 {
			continue
		}
		c := r.At(0) // Elf64_Chdr
		kind, _, size, _ := c.U32(), c.U32(), c.U64(), c.U64()
		if !room.Inflates(r.size, size) {
			return Inflated{}, fmt.Errorf("its section %s is damaged: it cannot hold the size that it states", name)
		}
		if size > most-total {
			return Inflated{}, branch.WithRemedy(fmt.Errorf("its DWARF is compressed, from over %d MiB", most>>20), decompress)
		}
		*r = r.Slice(c.offset, 2*size+pageSize)
		sections, stored, total = append(sections, compressed{name, elf.CompressionType(kind), size, r}), stored+r.size, total+size
	}
	if total <= maxInMemory {
		data := bytes.NewBuffer(make([]byte, 0, total+bytes.MinRead))
		into := &source{limit: f.Limit}
		err := inflate(sections, data, into)
		into.inflated = data.Bytes()
		return Inflated{InMemory: total}, err
	}
	if total/maxRatio > min(stored, f.whole.size) {
		return Inflated{}, branch.WithRemedy(fmt.Errorf("its DWARF claims to be compressed over %d times", maxRatio), decompress)
	}
	scratch, err := openScratch(total)
	if err != nil {
		return Inflated{}, err
	}
	result := Inflated{OnDisk: total, scratch: scratch, source: &source{reader: scratch, limit: f.Limit}}
	if err := inflate(sections, scratch, result.source); err != nil {
		result.Close()
		return Inflated{}, err
	}
	return result, nil
}

// inflate writes the sections one after another, and points their regions into the source that will read them.
func inflate(sections []compressed, w io.Writer, into *source) error {
	var limit WorkLimit
	limit.Allow(inflateTime)
	var start uint64
	for _, s := range sections {
		if err := s.inflate(w, &limit); limit.Spent() {
			return branch.WithRemedy(fmt.Errorf("its DWARF takes over %v to inflate", inflateTime), decompress)
		} else if err != nil {
			return fmt.Errorf("its section %s cannot be inflated: %w", s.name, err)
		}
		*s.region = Region{into, start, s.size}
		start += s.size
	}
	return nil
}

func (s compressed) inflate(w io.Writer, limit *WorkLimit) (err error) {
	var plain io.Reader
	switch stored := (limitedReader{s.region.Stream(), limit}); s.kind {
	case elf.COMPRESS_ZLIB:
		plain, err = zlib.NewReader(stored)
	case elf.COMPRESS_ZSTD:
		var z *zstd.Decoder
		if z, err = zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxWindow)); err == nil {
			defer z.Close()
		}
		plain = z
	default:
		err = errors.New("it is compressed with neither zlib nor zstd")
	}
	if err == nil {
		_, err = io.CopyN(w, plain, int64(s.size))
	}
	return err
}

// A limitedReader ends when its time is spent.
type limitedReader struct {
	io.Reader
	limit *WorkLimit
}

func (r limitedReader) Read(into []byte) (int, error) {
	if !r.limit.Left() {
		return 0, os.ErrDeadlineExceeded
	}
	return r.Reader.Read(into)
}

// openScratch passes over a folder that is in memory, or that would be left less than half its free room.
func openScratch(size uint64) (*os.File, error) {
	for _, folder := range []string{os.TempDir(), "/var/tmp"} {
		var stat unix.Statfs_t
		if unix.Statfs(folder, &stat) != nil || stat.Type == unix.TMPFS_MAGIC || stat.Type == unix.RAMFS_MAGIC || stat.Bavail*uint64(stat.Bsize)/2 < size {
			continue
		}
		if file, err := os.CreateTemp(folder, "branchd-dwarf"); err == nil {
			_ = os.Remove(file.Name()) // it was just made there
			return file, nil
		}
	}
	return nil, branch.WithRemedy(fmt.Errorf("there is no room to inflate its %d MiB of DWARF", size>>20), "set TMPDIR to a folder on a disk with twice that free")
}

// MiniDebugInfo opens the file in .gnu_debugdata, where Fedora and its kin keep the symbols of
// functions that are not exported. It gives nil if there is none.
func (f *File) MiniDebugInfo() (*File, error) {
	stored := f.Section(".gnu_debugdata")
	if stored.size == 0 {
		return nil, nil
	}
	var limit WorkLimit
	limit.Allow(openTime)
	var data []byte
	plain, err := xz.ReaderConfig{DictCap: maxWindow, SingleStream: true}.NewReader(limitedReader{bufio.NewReader(stored.Stream()), &limit})
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(plain, maxInMemory+1))
	}
	if len(data) > maxInMemory {
		err = fmt.Errorf("it holds over %d MiB", maxInMemory>>20)
	}
	var mini *File
	if err == nil {
		mini, err = f.OpenCompanion(bytes.NewReader(data), int64(len(data)))
	}
	if err != nil {
		// The cause is not wrapped, as ErrNotELF would be taken to speak of f.
		return nil, errors.New("its section .gnu_debugdata cannot be read: " + err.Error())
	}
	return mini, nil
}

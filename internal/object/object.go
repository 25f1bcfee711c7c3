// Package object reads ELF files: headers, sections, segments, symbols and the build
// id. It knows nothing of what sections mean, which is for the packages below it, nor
// of where a file is mapped.
//
// A place has three names, each with its own type: a [process.Address] in a running
// process, a [process.FileOffset] in the file, and an [Address], which the linker chose.
//
// Files are untrusted and may change while they are read. debug/elf reads whole
// tables and trusts their sizes, so only its types are used.
package object

import (
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/branchd/branchd/internal/process"
)

// ErrNotELF reports a file of another kind, such as a JIT's code cache.
var ErrNotELF = errors.New("it is not an ELF file")

// An Address is an ELF virtual address.
type Address uint64

const (
	maxHeaders = 1 << 12
	maxID      = 64 // bytes
	// openTime is the work limit of a new File. A sound one takes a small part of it.
	openTime = 3 * time.Second
)

// A File is a 64-bit little-endian ELF file. It is not safe for concurrent use.
type File struct {
	Segments []elf.Prog64
	// Sections is empty if the headers are missing, as a program runs without them.
	Sections []elf.Section64
	// Entry is where a program starts.
	Entry Address
	Limit *WorkLimit

	whole   Region
	machine elf.Machine
	buildID string
	byName  map[string]elf.Section64
}

// Open reads a file's headers. The reader must stay open while the File is used.
func Open(r io.ReaderAt, size int64) (*File, error) {
	limit := &WorkLimit{strings: map[string]string{}}
	limit.Allow(openTime)
	return open(r, size, limit)
}

// OpenFile is Open for a file on disk.
func OpenFile(file *os.File) (*File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return Open(file, info.Size())
}

// OpenCompanion opens a second file, such as one of debug information, under f's work limit.
func (f *File) OpenCompanion(r io.ReaderAt, size int64) (*File, error) { return open(r, size, f.Limit) }

func open(r io.ReaderAt, size int64, limit *WorkLimit) (*File, error) {
	f := &File{Limit: limit, whole: Region{source: &source{reader: r, limit: limit}, size: uint64(size)}}
	var header elf.Header64
	if binary.Read(f.whole.Stream(), binary.LittleEndian, &header) != nil || string(header.Ident[:4]) != elf.ELFMAG {
		return nil, ErrNotELF
	}
	if elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(header.Ident[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return nil, errors.New("only 64-bit little-endian programs are supported")
	}
	f.machine, f.Entry = elf.Machine(header.Machine), Address(header.Entry)
	f.Segments = make([]elf.Prog64, min(header.Phnum, maxHeaders))
	if err := binary.Read(f.whole.Tail(header.Phoff).Stream(), binary.LittleEndian, f.Segments); err != nil {
		return nil, fmt.Errorf("its program headers are cut short: %w", err)
	}
	f.readSectionHeaders(header)
	f.buildID = f.findBuildID()
	return f, nil
}

// Machine is the processor that the file's code is for.
func (f *File) Machine() elf.Machine { return f.machine }

// BuildID is the GNU build id in hex, or "".
func (f *File) BuildID() string { return f.buildID }

// Whole is all of the file.
func (f *File) Whole() Region { return f.whole }

// Trim frees the cache of what has been read.
func (f *File) Trim() { f.whole.source.pages = nil }

// Segment gives the bytes that the file holds of a segment.
func (f *File) Segment(s elf.Prog64) Region { return f.whole.Slice(s.Off, s.Filesz) }

// FirstCode gives the address of the first executable segment. A debug file has none,
// as it keeps the segment's header without its bytes.
func (f *File) FirstCode() (Address, bool) {
	for _, s := range f.Segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && elf.ProgFlag(s.Flags)&elf.PF_X != 0 && s.Filesz == s.Memsz {
			return Address(s.Vaddr), true
		}
	}
	return 0, false
}

// AddressOf gives the address at which an offset is loaded.
func (f *File) AddressOf(offset process.FileOffset) (Address, bool) {
	for _, s := range f.Segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && uint64(offset)-s.Off < s.Filesz {
			return Address(s.Vaddr + uint64(offset) - s.Off), true
		}
	}
	return 0, false
}

// OffsetOf gives the offset of what is loaded at an address.
func (f *File) OffsetOf(address Address) (process.FileOffset, bool) {
	r := f.LoadedAt(address)
	return process.FileOffset(r.start), r.size > 0
}

// LoadedAt gives the bytes from an address to the end of its segment.
func (f *File) LoadedAt(address Address) Region {
	for _, s := range f.Segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && uint64(address)-s.Vaddr < s.Filesz {
			return f.Segment(s).Tail(uint64(address) - s.Vaddr)
		}
	}
	return Region{}
}

// ReadLoaded fills a buffer with the code or data that is loaded at an address.
func (f *File) ReadLoaded(into []byte, address Address) error {
	_, err := io.ReadFull(f.LoadedAt(address).Stream(), into)
	return err
}

func (f *File) findBuildID() string {
	notes := []Region{f.Section(".note.gnu.build-id")}
	for _, s := range f.Segments {
		if elf.ProgType(s.Type) == elf.PT_NOTE {
			notes = append(notes, f.Segment(s))
		}
	}
	const typeBuildID, nameGNU = 3, 0x00554e47
	for _, r := range notes {
		for c := r.Slice(0, pageSize).At(0); !c.failed; {
			nameSize, size, kind := c.U32(), c.U32(), c.U32()
			name := c.Fork(0).U32()
			c.Skip((nameSize + 3) &^ 3)
			if kind == typeBuildID && name == nameGNU && size <= maxID {
				return hex.EncodeToString(c.Bytes(size))
			}
			c.Skip((size + 3) &^ 3)
		}
	}
	return ""
}

package object

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/room"
)

// maxInflated bounds the compressed sections of a file, which cannot be read in parts.
const maxInflated = 24 << 20

func (f *File) readSectionHeaders(header elf.Header64) {
	sections := make([]elf.Section64, min(header.Shnum, maxHeaders))
	if binary.Read(f.whole.Tail(header.Shoff).Stream(), binary.LittleEndian, sections) != nil || int(header.Shstrndx) >= len(sections) {
		return
	}
	f.Sections, f.byName = sections, map[string]elf.Section64{}
	names := f.Contents(sections[header.Shstrndx])
	for _, s := range sections {
		f.byName[string(names.Slice(uint64(s.Name), 64).At(0).ScanString(64))] = s
	}
}

// SectionHeader gives the zero header if there is no section of that name.
func (f *File) SectionHeader(name string) elf.Section64 { return f.byName[name] }

// Section gives a section's bytes as they are stored, or none.
func (f *File) Section(name string) Region { return f.Contents(f.byName[name]) }

// Contents is Section by header.
func (f *File) Contents(s elf.Section64) Region {
	if elf.SectionType(s.Type) == elf.SHT_NOBITS {
		return Region{}
	}
	return f.whole.Slice(s.Off, s.Size)
}

// LoadSections finds sections by name, and inflates those that are compressed.
// It returns how many bytes those hold in memory.
func (f *File) LoadSections(wanted map[string]*Region) (inflated uint64, err error) {
	const remedy = "undo that with `objcopy --decompress-debug-sections`"
	sizes := map[string]uint64{}
	for name, r := range wanted {
		s := f.byName[name]
		if *r = f.Contents(s); elf.SectionFlag(s.Flags)&elf.SHF_COMPRESSED == 0 {
			continue
		}
		c := r.At(0) // Elf64_Chdr
		kind, _, size, _ := c.U32(), c.U32(), c.U64(), c.U64()
		if elf.CompressionType(kind) != elf.COMPRESS_ZLIB {
			return 0, branch.WithRemedy(errors.New("its DWARF is compressed, and not with zlib"), remedy)
		}
		if !room.Inflates(r.size, size) {
			return 0, fmt.Errorf("its section %s is damaged: it cannot hold the size that it states", name)
		}
		if size > maxInflated-inflated {
			return 0, branch.WithRemedy(fmt.Errorf("its DWARF is compressed, from over %d MiB", maxInflated>>20), remedy)
		}
		inflated += size
		sizes[name], *r = size, r.Slice(c.offset, 2*size+pageSize)
	}
	for name, size := range sizes {
		data := make([]byte, size)
		z, err := zlib.NewReader(wanted[name].Stream())
		if err == nil {
			_, err = io.ReadFull(z, data)
		}
		if err != nil {
			return 0, fmt.Errorf("its section %s is damaged: %w", name, err)
		}
		*wanted[name] = Region{source: &source{inflated: data, limit: f.Limit}, size: size}
	}
	return inflated, nil
}

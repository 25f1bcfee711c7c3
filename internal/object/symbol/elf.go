package symbol

import (
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"

	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/room"
)

// debug/elf reads whole tables and trusts their sizes, so only its types are used.

// An elfAddress is a virtual address as the linker chose it.
type elfAddress uint64

const maxHeaders = 1 << 12

type elfFile struct {
	whole    region
	machine  elf.Machine
	segments []elf.Prog64
	sections []elf.Section64
	byName   map[string]elf.Section64
}

func parseELF(r io.ReaderAt, size int64, b *budget) (*elfFile, error) {
	f := &elfFile{whole: region{source: &source{reader: r, budget: b}, size: uint64(size)}, byName: map[string]elf.Section64{}}
	var header elf.Header64
	if binary.Read(f.whole.stream(), binary.LittleEndian, &header) != nil || string(header.Ident[:4]) != elf.ELFMAG {
		return nil, ErrNotELF
	}
	if elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(header.Ident[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return nil, errors.New("only 64-bit little-endian programs are supported")
	}
	f.machine = elf.Machine(header.Machine)
	f.segments = make([]elf.Prog64, min(header.Phnum, maxHeaders))
	if err := binary.Read(f.whole.tail(header.Phoff).stream(), binary.LittleEndian, f.segments); err != nil {
		return nil, fmt.Errorf("its program headers are cut short: %w", err)
	}
	// A program runs without section headers, so their absence is no error.
	sections := make([]elf.Section64, min(header.Shnum, maxHeaders))
	if binary.Read(f.whole.tail(header.Shoff).stream(), binary.LittleEndian, sections) != nil || int(header.Shstrndx) >= len(sections) {
		return f, nil
	}
	f.sections = sections
	names := f.contents(sections[header.Shstrndx])
	for _, s := range sections {
		f.byName[string(names.slice(uint64(s.Name), 64).at(0).scanString(64))] = s
	}
	return f, nil
}

func (f *elfFile) contents(s elf.Section64) region {
	if elf.SectionType(s.Type) == elf.SHT_NOBITS {
		return region{}
	}
	return f.whole.slice(s.Off, s.Size)
}

// loadSections finds sections by name, and inflates those that are compressed.
func (f *elfFile) loadSections(wanted map[string]*region) error {
	const remedy = "undo that with `objcopy --decompress-debug-sections`"
	sizes, left := map[string]uint64{}, uint64(maxInflated)
	for name, r := range wanted {
		s := f.byName[name]
		if *r = f.contents(s); elf.SectionFlag(s.Flags)&elf.SHF_COMPRESSED == 0 {
			continue
		}
		c := r.at(0) // Elf64_Chdr
		kind, _, size, _ := c.u32(), c.u32(), c.u64(), c.u64()
		if elf.CompressionType(kind) != elf.COMPRESS_ZLIB {
			return errors.New("its DWARF is compressed, and not with zlib: " + remedy)
		}
		if !room.Inflates(r.size, size) {
			return fmt.Errorf("its section %s is damaged: it cannot hold the size that it states", name)
		}
		if size > left {
			return fmt.Errorf("its DWARF is compressed, from over %d MiB: %s", maxInflated>>20, remedy)
		}
		left -= size
		sizes[name], *r = size, r.slice(c.offset, 2*size+pageSize)
	}
	for name, size := range sizes {
		data := make([]byte, size)
		z, err := zlib.NewReader(wanted[name].stream())
		if err == nil {
			_, err = io.ReadFull(z, data)
		}
		if err != nil {
			return fmt.Errorf("its section %s is damaged: %w", name, err)
		}
		*wanted[name] = region{source: &source{whole: data, budget: f.whole.source.budget}, size: size}
	}
	return nil
}

// addressOf finds the code that lies at an offset.
func (f *elfFile) addressOf(offset process.FileOffset) (elfAddress, bool) {
	for _, s := range f.segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && uint64(offset)-s.Off < s.Filesz {
			return elfAddress(s.Vaddr + uint64(offset) - s.Off), true
		}
	}
	return 0, false
}

// loadedAt returns the bytes from an address to the end of its segment.
func (f *elfFile) loadedAt(address elfAddress) region {
	for _, s := range f.segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && uint64(address)-s.Vaddr < s.Filesz {
			return f.whole.slice(s.Off, s.Filesz).tail(uint64(address) - s.Vaddr)
		}
	}
	return region{}
}

// buildID gives the GNU build id in hex, or "".
func (f *elfFile) buildID() string {
	notes := []region{f.contents(f.byName[".note.gnu.build-id"])}
	for _, s := range f.segments {
		if elf.ProgType(s.Type) == elf.PT_NOTE {
			notes = append(notes, f.whole.slice(s.Off, s.Filesz))
		}
	}
	const typeBuildID, nameGNU, maxID = 3, 0x00554e47, 64
	for _, r := range notes {
		for c := r.slice(0, pageSize).at(0); !c.failed; {
			nameSize, size, kind := c.u32(), c.u32(), c.u32()
			name := r.at(c.offset).u32()
			c.skip((nameSize + 3) &^ 3)
			if kind == typeBuildID && name == nameGNU && size <= maxID {
				return hex.EncodeToString(c.bytes(size))
			}
			c.skip((size + 3) &^ 3)
		}
	}
	return ""
}

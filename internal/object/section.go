package object

import (
	"debug/elf"
	"encoding/binary"
)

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

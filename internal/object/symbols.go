package object

import (
	"debug/elf"
	"strings"
)

// A Symbol is a function or a variable that the file defines.
type Symbol struct {
	Start Address
	Size  uint64
	// NameAt is the argument for [SymbolTable.Name].
	NameAt uint64
}

// A SymbolTable is read anew at each pass, and none of it is kept.
type SymbolTable struct{ entries, names Region }

// SymbolTable gives the table of a kind, SHT_SYMTAB or SHT_DYNSYM, or an empty one.
func (f *File) SymbolTable(kind elf.SectionType) SymbolTable {
	for _, s := range f.Sections {
		if elf.SectionType(s.Type) == kind && int(s.Link) < len(f.Sections) {
			return SymbolTable{f.Contents(s), f.Contents(f.Sections[s.Link])}
		}
	}
	return SymbolTable{}
}

// Len is the number of entries of all kinds.
func (t SymbolTable) Len() uint64 { return t.entries.size / elf.Sym64Size }

// Name gives a symbol's name without its version.
func (t SymbolTable) Name(at uint64) string {
	name, _, _ := strings.Cut(t.names.At(at).Text(), "@")
	return name
}

// NameOf is Name for the symbol at an index, by which relocations know it.
func (t SymbolTable) NameOf(index uint64) string {
	return t.Name(t.entries.At(index * elf.Sym64Size).U32())
}

// Functions yields the functions that have a size.
func (t SymbolTable) Functions(yield func(Symbol) bool) {
	t.each(1<<elf.STT_FUNC|1<<elf.STT_GNU_IFUNC, yield)
}

// Variables yields the variables that have a size.
func (t SymbolTable) Variables(yield func(Symbol) bool) { t.each(1<<elf.STT_OBJECT, yield) }

// each takes a set of symbol types, as bits.
func (t SymbolTable) each(types uint, yield func(Symbol) bool) {
	for c := t.entries.At(0); ; {
		// Elf64_Sym
		nameAt, info, _, section, start, size := c.U32(), c.U8(), c.U8(), c.U16(), Address(c.U64()), c.U64()
		wanted := types>>elf.ST_TYPE(info)&1 != 0 && section != uint64(elf.SHN_UNDEF) && size > 0
		if c.failed || wanted && !yield(Symbol{start, size, nameAt}) {
			return
		}
	}
}

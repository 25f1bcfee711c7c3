package symbol

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/branchd/branchd/branch"
)

// symbolNames names the function at each of the sorted addresses, or leaves "". It
// passes over the table once and keeps none of it. An address past a symbol's end
// gets no name: in a stripped file the nearest symbol is usually the wrong one.
func symbolNames(f *elfFile, kind elf.SectionType, addresses []elfAddress) []string {
	names := make([]string, len(addresses))
	i := slices.IndexFunc(f.sections, func(s elf.Section64) bool { return elf.SectionType(s.Type) == kind })
	if i < 0 || int(f.sections[i].Link) >= len(f.sections) {
		return names
	}
	text := f.contents(f.sections[f.sections[i].Link])
	starts := make([]elfAddress, len(addresses))
	for c := f.contents(f.sections[i]).at(0); ; {
		// Elf64_Sym
		nameAt, info, _, section, start, size := c.u32(), c.u8(), c.u8(), c.u16(), elfAddress(c.u64()), c.u64()
		if c.failed {
			return names
		}
		if t := elf.ST_TYPE(info); t != elf.STT_FUNC && t != elf.STT_GNU_IFUNC || section == uint64(elf.SHN_UNDEF) {
			continue
		}
		name := ""
		first, _ := slices.BinarySearch(addresses, start)
		for j := first; j < len(addresses) && uint64(addresses[j]-start) < size && f.whole.source.budget.left(); j++ {
			if name == "" {
				if name, _, _ = strings.Cut(text.at(nameAt).string(), "@"); name == "" {
					break
				}
			}
			if names[j] == "" || start > starts[j] || start == starts[j] && plainer(name, names[j]) {
				names[j], starts[j] = name, start
			}
		}
	}
}

// plainer chooses among aliases: malloc rather than __libc_malloc.
func plainer(a, b string) bool {
	underscores := func(s string) int { return len(s) - len(strings.TrimLeft(s, "_")) }
	if underscores(a) != underscores(b) {
		return underscores(a) < underscores(b)
	}
	return len(a) < len(b)
}

// A demangler turns C++ and Rust symbols into names, each once.
type demangler struct {
	names  map[string]string
	budget *budget
}

func (d demangler) apply(frame *branch.Frame) {
	symbol := frame.Function
	name, ok := d.names[symbol]
	if !ok {
		name = symbol
		if d.budget.left() {
			name = demangled(symbol)
		}
		d.names[symbol] = name
	}
	if name != symbol {
		frame.Function, frame.Symbol = name, symbol
	}
}

// demangled leaves parameters out, as pprof does by default.
func demangled(symbol string) (name string) {
	const maxSymbol, log2MaxName = 4 << 10, 12
	if len(symbol) > maxSymbol {
		return symbol
	}
	// The demangler is not written for hostile input.
	defer func() {
		if recover() != nil {
			name = symbol
		}
	}()
	return demangle.Filter(symbol, demangle.NoParams, demangle.NoEnclosingParams, demangle.MaxLength(log2MaxName))
}

// Variable returns the content of a variable of at most 4 KiB, or nil.
func (f *File) Variable(name string) []byte {
	const maxSize = 4 << 10
	defer f.Trim()
	f.budget.allow(resolveTime)
	for _, table := range f.elf.sections {
		if kind := elf.SectionType(table.Type); kind != elf.SHT_SYMTAB && kind != elf.SHT_DYNSYM || int(table.Link) >= len(f.elf.sections) {
			continue
		}
		text := f.elf.contents(f.elf.sections[table.Link])
		for c := f.elf.contents(table).at(0); f.budget.left(); {
			// Elf64_Sym
			nameAt, info, _, index, start, size := c.u32(), c.u8(), c.u8(), c.u16(), c.u64(), c.u64()
			if c.failed {
				break
			}
			if elf.ST_TYPE(info) != elf.STT_OBJECT || size > maxSize || index >= uint64(len(f.elf.sections)) || text.at(nameAt).string() != name {
				continue
			}
			section := f.elf.sections[index]
			from, content := f.elf.contents(section).at(start-section.Addr), make([]byte, size)
			for i := range content {
				content[i] = from.u8()
			}
			if !from.failed {
				return content
			}
		}
	}
	return nil
}

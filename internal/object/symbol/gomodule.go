package symbol

import (
	"debug/elf"
	"errors"
)

// Every Go binary, stripped or not, holds the runtime's own table of functions
// (runtime.pcHeader). Two addresses that it is relative to are only in
// runtime.moduledata: where Go's text starts, which under an external linker is not
// where .text does, and where the inlining trees are. So that is what is looked for:
// in the writable data, a pointer to a header, followed by pointers that agree with it.

const (
	magicGo116 = 0xfffffffa
	magicGo118 = 0xfffffff0
	magicGo120 = 0xfffffff1
)

// Indexes of words in runtime.moduledata.
const (
	moduleNames = 1
	moduleMinPC = 20
	moduleText  = 22
	// Fields come and go after etext, but gofunc always follows rodata.
	moduleFirstRodata, moduleLastRodata = 35, 48
)

var errOldGo = errors.New("it was built by a Go older than 1.18")

// findGoTable returns nil if the file holds no Go.
func findGoTable(f *elfFile) (*goTable, error) {
	isGo := len(f.sections) == 0
	for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab", ".go.buildinfo", ".note.go.buildid"} {
		isGo = isGo || f.byName[name].Size > 0
	}
	if !isGo {
		return nil, nil
	}
	if magic := f.contents(f.byName[".gopclntab"]).at(0).u32(); magic == magicGo116 || magic == magicGo116+1 {
		return nil, errOldGo
	}
	var places []elf.Section64
	for _, name := range []string{".go.module", ".noptrdata"} {
		places = append(places, f.byName[name])
	}
	for _, s := range f.segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && elf.ProgFlag(s.Flags)&elf.PF_W != 0 {
			places = append(places, elf.Section64{Addr: s.Vaddr, Size: s.Filesz})
		}
	}
	for _, place := range places {
		if t := scanForModule(f, elfAddress(place.Addr), place.Size); t != nil {
			return t, nil
		}
	}
	if len(f.sections) == 0 {
		return nil, nil
	}
	return nil, errors.New("its Go function table is missing, damaged, or of a newer format")
}

func scanForModule(f *elfFile, start elfAddress, size uint64) *goTable {
	data := f.loadedAt(start).slice(0, size)
	for _, relocate := range []bool{false, true} {
		var relocated map[elfAddress]uint64
		if relocate {
			if relocated = relativeRelocations(f, start, data.size); len(relocated) == 0 {
				break
			}
		}
		word := func(c *cursor) uint64 {
			at := start + elfAddress(c.offset)
			if stored := c.u64(); stored != 0 {
				return stored
			}
			return relocated[at]
		}
		var previous uint64
		for c := data.at(uint64(-start % 8)); !c.failed; {
			// The names lie just after the header, which rules out nearly every word.
			header, names := previous, word(c)
			previous = names
			if distance := names - header; header == 0 || distance < 64 || distance > 256 {
				continue
			}
			if f.loadedAt(elfAddress(header)).at(0).u32()&^1 != magicGo118 {
				continue
			}
			module := make([]uint64, moduleLastRodata+2)
			fields := data.at(c.offset - 16)
			for i := range module {
				module[i] = word(fields)
			}
			if t := newGoTable(f, module); t != nil {
				return t
			}
		}
	}
	return nil
}

// relativeRelocations gives the pointers that the loader will write in a range.
// lld leaves zeros in their place.
func relativeRelocations(f *elfFile, start elfAddress, size uint64) map[elfAddress]uint64 {
	const maxRelocations = 1 << 19
	result := map[elfAddress]uint64{}
	for c := f.contents(f.byName[".rela.dyn"]).at(0); !c.failed && len(result) < maxRelocations; {
		at, kind, addend := elfAddress(c.u64()), c.u64(), c.u64()
		if uint64(at-start) < size && (kind == uint64(elf.R_X86_64_RELATIVE) || kind == uint64(elf.R_AARCH64_RELATIVE)) {
			result[at] = addend
		}
	}
	return result
}

func newGoTable(f *elfFile, module []uint64) *goTable {
	whole := f.loadedAt(elfAddress(module[0]))
	c := whole.at(0)
	magic, _, quantum, pointerSize := c.u32(), c.u16(), c.u8(), c.u8()
	count, _, _ := c.u64(), c.u64(), c.u64()
	names, units, files, values, funcs := c.u64(), c.u64(), c.u64(), c.u64(), c.u64()
	if c.failed || pointerSize != 8 || quantum == 0 || module[moduleNames] != module[0]+names || count > whole.size/8 {
		return nil
	}
	t := &goTable{
		hasStartLines: magic == magicGo120,
		quantum:       uint64(quantum),
		count:         int(count),
		text:          elfAddress(module[moduleText]),
		names:         whole.tail(names),
		units:         whole.tail(units),
		files:         whole.tail(files),
		values:        whole.tail(values),
		funcs:         whole.tail(funcs),
	}
	if module[moduleMinPC] != module[moduleText]+t.funcs.at(0).u32() {
		return nil
	}
	t.wrapperID = t.findWrapperID()
	t.findFuncData(f, module[moduleFirstRodata:])
	return t
}

// findFuncData picks moduledata.gofunc out of the words that may be it, by trying
// each on some inlining trees. That holds across releases that move the field.
func (t *goTable) findFuncData(f *elfFile, candidates []uint64) {
	const wanted = 16
	var trials []goFunc
	for i := 0; i < min(t.count, 1<<12) && len(trials) < wanted; i++ {
		if fn := t.funcAt(i); fn.hasInlineTree {
			trials = append(trials, fn)
		}
	}
	for _, candidate := range candidates {
		t.funcData = f.loadedAt(elfAddress(candidate))
		plausible, named := t.funcData.size > 0, 0
		for _, fn := range trials {
			call, ok := t.inlinedCall(fn, 0)
			plausible = plausible && ok && call.parentPC < fn.size
			// Any name but the first starts just after the end of another.
			if call.name > 0 {
				named++
				plausible = plausible && t.names.at(call.name-1).u8() == 0 && t.names.at(call.name).u8() != 0
			}
		}
		if plausible && 2*named >= len(trials) { // or else it is a run of zeros
			return
		}
	}
	t.funcData = region{}
}

// findWrapperID finds abi.FuncIDWrapper, which differs by release but is always the
// highest id. The runtime's functions come first, and have wrappers among them.
func (t *goTable) findWrapperID() uint8 {
	id := uint8(16) // below that of any release, and not that of ordinary functions
	for i := range min(t.count, 1<<12) {
		id = max(id, t.funcAt(i).id)
	}
	return id
}

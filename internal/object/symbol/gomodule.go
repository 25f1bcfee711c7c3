package symbol

import (
	"debug/elf"
	"errors"

	"github.com/branchd/branchd/internal/object"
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
func findGoTable(f *object.File) (*goTable, error) {
	isGo := len(f.Sections) == 0
	for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab", ".go.buildinfo", ".note.go.buildid"} {
		isGo = isGo || f.SectionHeader(name).Size > 0
	}
	if !isGo {
		return nil, nil
	}
	if magic := f.Section(".gopclntab").At(0).U32(); magic == magicGo116 || magic == magicGo116+1 {
		return nil, errOldGo
	}
	var places []elf.Section64
	for _, name := range []string{".go.module", ".noptrdata"} {
		places = append(places, f.SectionHeader(name))
	}
	for _, s := range f.Segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && elf.ProgFlag(s.Flags)&elf.PF_W != 0 {
			places = append(places, elf.Section64{Addr: s.Vaddr, Size: s.Filesz})
		}
	}
	for _, place := range places {
		if t := scanForModule(f, object.Address(place.Addr), place.Size); t != nil {
			return t, nil
		}
	}
	if len(f.Sections) == 0 {
		return nil, nil
	}
	return nil, errors.New("its Go function table is missing, damaged, or of a newer format")
}

func scanForModule(f *object.File, start object.Address, size uint64) *goTable {
	data := f.LoadedAt(start).Slice(0, size)
	for _, relocate := range []bool{false, true} {
		var relocated map[object.Address]uint64
		if relocate {
			if relocated = relativeRelocations(f, start, data.Size()); len(relocated) == 0 {
				break
			}
		}
		word := func(c *object.Cursor) uint64 {
			at := start + object.Address(c.Offset())
			if stored := c.U64(); stored != 0 {
				return stored
			}
			return relocated[at]
		}
		var previous uint64
		for c := data.At(uint64(-start % 8)); !c.Failed(); {
			// The names lie just after the header, which rules out nearly every word.
			header, names := previous, word(c)
			previous = names
			if distance := names - header; header == 0 || distance < 64 || distance > 256 {
				continue
			}
			if f.LoadedAt(object.Address(header)).At(0).U32()&^1 != magicGo118 {
				continue
			}
			module := make([]uint64, moduleLastRodata+2)
			fields := data.At(c.Offset() - 16)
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
func relativeRelocations(f *object.File, start object.Address, size uint64) map[object.Address]uint64 {
	const maxRelocations = 1 << 19
	result := map[object.Address]uint64{}
	for c := f.Section(".rela.dyn").At(0); !c.Failed() && len(result) < maxRelocations; {
		at, kind, addend := object.Address(c.U64()), c.U64(), c.U64()
		if uint64(at-start) < size && (kind == uint64(elf.R_X86_64_RELATIVE) || kind == uint64(elf.R_AARCH64_RELATIVE)) {
			result[at] = addend
		}
	}
	return result
}

func newGoTable(f *object.File, module []uint64) *goTable {
	whole := f.LoadedAt(object.Address(module[0]))
	c := whole.At(0)
	magic, _, quantum, pointerSize := c.U32(), c.U16(), c.U8(), c.U8()
	count, _, _ := c.U64(), c.U64(), c.U64()
	names, units, files, values, funcs := c.U64(), c.U64(), c.U64(), c.U64(), c.U64()
	if c.Failed() || pointerSize != 8 || quantum == 0 || module[moduleNames] != module[0]+names || count > whole.Size()/8 {
		return nil
	}
	t := &goTable{
		hasStartLines: magic == magicGo120,
		quantum:       uint64(quantum),
		count:         int(count),
		text:          object.Address(module[moduleText]),
		names:         whole.Tail(names),
		units:         whole.Tail(units),
		files:         whole.Tail(files),
		values:        whole.Tail(values),
		funcs:         whole.Tail(funcs),
	}
	if module[moduleMinPC] != module[moduleText]+t.funcs.At(0).U32() {
		return nil
	}
	t.wrapperID = t.findWrapperID()
	t.findFuncData(f, module[moduleFirstRodata:])
	return t
}

// findFuncData picks moduledata.gofunc out of the words that may be it, by trying
// each on some inlining trees. That holds across releases that move the field.
func (t *goTable) findFuncData(f *object.File, candidates []uint64) {
	const wanted = 16
	var trials []goFunc
	for i := 0; i < min(t.count, 1<<12) && len(trials) < wanted; i++ {
		if fn := t.funcAt(i); fn.hasInlineTree {
			trials = append(trials, fn)
		}
	}
	for _, candidate := range candidates {
		t.funcData = f.LoadedAt(object.Address(candidate))
		plausible, named := t.funcData.Size() > 0, 0
		for _, fn := range trials {
			call, ok := t.inlinedCall(fn, 0)
			plausible = plausible && ok && call.parentPC < fn.size
			// Any name but the first starts just after the end of another.
			if call.name > 0 {
				named++
				plausible = plausible && t.names.At(call.name-1).U8() == 0 && t.names.At(call.name).U8() != 0
			}
		}
		if plausible && 2*named >= len(trials) { // or else it is a run of zeros
			return
		}
	}
	t.funcData = object.Region{}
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

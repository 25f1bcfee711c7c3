package symbol

import (
	"sort"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
)

// A goTable reads the runtime's function table, in the formats of Go 1.18 and later.
// It mirrors runtime/symtab.go and runtime/symtabinl.go.
type goTable struct {
	hasStartLines bool   // from Go 1.20
	quantum       uint64 // the unit of pc deltas, in bytes
	count         int
	text          object.Address
	wrapperID     uint8
	// funcnametab, cutab, filetab, pctab, pclntable and gofunc.
	names, units, files, values, funcs, funcData object.Region
}

// A goFunc mirrors runtime._func.
type goFunc struct {
	entry, size uint64 // entry is from the start of Go's text
	name, unit  uint64
	// Offsets of pc-value tables; 0 for none.
	spTable, fileTable, lineTable, inlineTable uint64

	inlineTree    uint64
	hasInlineTree bool
	startLine     int
	id, flags     uint8
}

const (
	flagTopFrame = 1 << iota
	flagSPWrite
)

// maxInlineDepth bounds the frames of one address.
const maxInlineDepth = 64

func (t *goTable) funcAt(i int) goFunc {
	index := t.funcs.At(uint64(i) * 8)
	entry, offset, next := index.U32(), index.U32(), index.U32()
	fn := goFunc{entry: entry, size: next - entry}
	c := t.funcs.At(offset + 4)
	fn.name = c.U32()
	c.Skip(8) // args, deferreturn
	fn.spTable, fn.fileTable, fn.lineTable = c.U32(), c.U32(), c.U32()
	tables := c.U32()
	fn.unit = c.U32()
	if t.hasStartLines {
		fn.startLine = int(int32(c.U32()))
	}
	fn.id, fn.flags = c.U8(), c.U8()
	c.Skip(1)
	data := c.U8()
	const pcdataInlTreeIndex, funcdataInlTree, absent = 2, 3, 1<<32 - 1
	if tables > pcdataInlTreeIndex && data > funcdataInlTree {
		fn.inlineTable = t.funcs.At(c.Offset() + 4*pcdataInlTreeIndex).U32()
		fn.inlineTree = t.funcs.At(c.Offset() + 4*(tables+funcdataInlTree)).U32()
		fn.hasInlineTree = fn.inlineTree != absent
	}
	return fn
}

// find returns the function at an address, and the address's offset in it.
func (t *goTable) find(address object.Address) (fn goFunc, pc uint64, ok bool) {
	target := uint64(address - t.text)
	// The index has one more entry, for the end of the last function.
	i := sort.Search(t.count+1, func(i int) bool { return t.funcs.At(uint64(i)*8).U32() > target }) - 1
	if i < 0 || i >= t.count {
		return fn, 0, false
	}
	fn = t.funcAt(i)
	// C code that the Go linker placed here has an entry but no lines.
	return fn, target - fn.entry, fn.lineTable != 0
}

// value looks pc up in a pc-value table. It is -1 where the table says nothing.
func (t *goTable) value(table, pc uint64) int32 {
	value, _ := t.valueSince(table, pc)
	return value
}

// valueSince also gives the pc from which the value holds.
func (t *goTable) valueSince(table, pc uint64) (int32, uint64) {
	if table == 0 {
		return -1, 0
	}
	value, end := int32(-1), uint64(0)
	for c := t.values.At(table); ; {
		zigzag := uint32(c.ULEB())
		if c.Failed() || zigzag == 0 && end > 0 {
			return -1, 0
		}
		value += int32(-(zigzag & 1) ^ zigzag>>1)
		start := end
		if end += c.ULEB() * t.quantum; pc < end {
			return value, start
		}
	}
}

// strayedFrom returns the pc that speaks for one which has an inlined function's file and
// line, but is not marked as inlined. The compiler leaves a little such code, and Go's
// runtime gives it to the wrong function.
func (t *goTable) strayedFrom(fn goFunc, pc uint64) uint64 {
	index, start := t.valueSince(fn.inlineTable, pc)
	if index >= 0 || start == 0 {
		return pc
	}
	_, sameLine := t.valueSince(fn.lineTable, pc)
	if _, sameFile := t.valueSince(fn.fileTable, pc); sameLine < start && sameFile < start {
		return start - 1
	}
	return pc
}

// A goCall mirrors runtime.inlinedCall.
type goCall struct {
	id             uint8
	name, parentPC uint64
	startLine      int
}

func (t *goTable) inlinedCall(fn goFunc, index uint64) (goCall, bool) {
	var call goCall
	if !t.hasStartLines {
		c := t.funcData.At(fn.inlineTree + 20*index + 2)
		call.id = c.U8()
		c.Skip(9) // padding, file, line
		call.name, call.parentPC = c.U32(), c.U32()
		return call, !c.Failed()
	}
	c := t.funcData.At(fn.inlineTree + 16*index)
	id := c.U32() // a byte, and padding that is zero
	call = goCall{id: uint8(id), name: c.U32(), parentPC: c.U32(), startLine: int(int32(c.U32()))}
	return call, !c.Failed() && id <= 0xff
}

// frames returns what is at an address, innermost first.
func (t *goTable) frames(address object.Address) []Frame {
	fn, pc, ok := t.find(address)
	if !ok {
		return nil
	}
	var frames []Frame
	if fn.hasInlineTree {
		pc = t.strayedFrom(fn, pc)
	}
	for fn.hasInlineTree && len(frames) < maxInlineDepth {
		index := t.value(fn.inlineTable, pc)
		if index < 0 {
			break
		}
		call, ok := t.inlinedCall(fn, uint64(index))
		if !ok {
			// The line would be an unknown callee's, so give none.
			return []Frame{{Frame: branch.Frame{Function: t.names.At(fn.name).Text()}}}
		}
		frames = append(frames, t.frame(fn, pc, call))
		pc = call.parentPC
	}
	return append(frames, t.frame(fn, pc, goCall{id: fn.id, name: fn.name, startLine: fn.startLine}))
}

func (t *goTable) frame(fn goFunc, pc uint64, call goCall) Frame {
	return t.frameOf(fn, call, t.value(fn.fileTable, pc), t.value(fn.lineTable, pc))
}

func (t *goTable) frameOf(fn goFunc, call goCall, file, line int32) Frame {
	frame := Frame{Wrapper: call.id == t.wrapperID}
	frame.Function = t.names.At(call.name).Text()
	frame.StartLine = max(call.startLine, 0)
	frame.Line = int(max(line, 0))
	if file >= 0 {
		frame.File = t.files.At(t.units.At(4 * (fn.unit + uint64(file))).U32()).Text()
	}
	return frame
}

// frameSize gives the distance from SP to the return address.
func (t *goTable) frameSize(address object.Address) (int, bool) {
	fn, pc, ok := t.find(address)
	if !ok || fn.flags&(flagTopFrame|flagSPWrite) != 0 {
		return 0, false
	}
	size := t.value(fn.spTable, pc)
	return int(size), size >= 0
}

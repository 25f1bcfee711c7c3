package unwind

import (
	"debug/elf"
	"strings"

	"github.com/branchd/branchd/internal/object"
)

// Both sections are lists of entries. An FDE covers one function and points to a CIE,
// which holds what many functions share. They differ in how that pointer is stored.

// Pointer encodings (DW_EH_PE_*): a format in the low four bits, and a base above.
const (
	absolute  = 0x00
	relative  = 0x10 // to the pointer's own address
	omitted   = 0xff
	tableForm = 0x3b // four signed bytes, from the start of .eh_frame_hdr
)

// A section is .eh_frame or .debug_frame.
type section struct {
	data    object.Region
	address object.Address
	debug   bool
	cies    map[uint64]*cie // by offset; nil for one that is damaged
}

type cie struct {
	codeUnit uint64
	dataUnit int64
	// returnColumn is the number of the register that stands for the return address.
	returnColumn uint64
	encoding     uint8
	// handlerEncoding is that of its FDEs' pointers to their exception handlers.
	handlerEncoding uint8
	augmented       bool // its FDEs have data to skip
	signal          bool
	program         object.Region
}

type fde struct {
	*cie
	Function
	handlers object.Address // 0 if it has none
	program  object.Region
}

// A Function is the code that one entry covers.
type Function struct {
	Start object.Address
	Size  uint64
}

func (f Function) end() object.Address { return f.Start + object.Address(f.Size) }

// findEHFrame goes by the section, or else by the header's pointer to it. table is the
// header's sorted list of functions, whose addresses count from base.
func findEHFrame(f *object.File) (frames section, table object.Region, base object.Address) {
	s := f.SectionHeader(".eh_frame")
	frames = section{data: f.Contents(s), address: object.Address(s.Addr)}
	for _, s := range f.Segments {
		if elf.ProgType(s.Type) != elf.PT_GNU_EH_FRAME {
			continue
		}
		header, base := f.Segment(s), object.Address(s.Vaddr)
		c := header.At(0)
		version, pointerForm, countForm, entryForm := c.U8(), c.U8(), c.U8(), c.U8()
		address := object.Address(readPointer(c, pointerForm, base))
		if version != 1 || c.Failed() {
			break
		}
		frames = section{data: f.LoadedAt(address), address: address}
		if count := readPointer(c, countForm, base); entryForm == tableForm && !c.Failed() {
			return frames, header.Slice(c.Offset(), 8*count), base
		}
		break
	}
	return frames, object.Region{}, 0
}

// open returns a cursor over the entry at an offset, from after its id. next is 0 at the end.
func (s *section) open(offset uint64) (c *object.Cursor, id, next uint64) {
	c = s.data.At(offset)
	length := c.U32()
	const longForm = 1<<32 - 1 // for entries over 4 GiB
	if c.Failed() || length == 0 || length == longForm {
		c.Fail()
		return c, 0, 0
	}
	next = c.Offset() + length
	c = s.data.Slice(0, next).At(c.Offset())
	return c, c.U32(), next
}

func (s *section) isCIE(id uint64) bool { return s.debug && id == 1<<32-1 || !s.debug && id == 0 }

// fdeAt gives no cie for an entry that is damaged, or is no FDE.
func (s *section) fdeAt(offset uint64) (entry fde, next uint64) {
	c, id, next := s.open(offset)
	if c.Failed() || s.isCIE(id) {
		return fde{}, next
	}
	if !s.debug {
		id = offset + 4 - id
	}
	if entry.cie = s.cieAt(id); entry.cie == nil {
		return fde{}, next
	}
	entry.Start = object.Address(readPointer(c, entry.encoding, s.address))
	entry.Size = readPointer(c, entry.encoding&0xf, 0)
	if entry.augmented {
		size := c.ULEB()
		// A pointer that is stored as 0 is none, whatever it would be relative to.
		if entry.handlerEncoding != omitted && readPointer(c.Fork(0), entry.handlerEncoding&0xf, 0) != 0 {
			entry.handlers = object.Address(readPointer(c.Fork(0), entry.handlerEncoding, s.address))
		}
		c.Skip(size)
	}
	if c.Failed() || entry.end() <= entry.Start {
		return fde{}, next
	}
	entry.program = s.data.Slice(0, next).Tail(c.Offset())
	return entry, next
}

func (s *section) cieAt(offset uint64) *cie {
	const mostKept = 1 << 12
	common, known := s.cies[offset]
	if !known {
		if s.cies == nil || len(s.cies) >= mostKept {
			s.cies = map[uint64]*cie{}
		}
		common = s.readCIE(offset)
		s.cies[offset] = common
	}
	return common
}

func (s *section) readCIE(offset uint64) *cie {
	c, id, next := s.open(offset)
	version, augmentation := c.U8(), string(c.ScanString(16))
	if version >= 4 {
		c.Skip(2) // the sizes of an address and a segment
	}
	common := &cie{codeUnit: c.ULEB(), dataUnit: c.SLEB(), handlerEncoding: omitted}
	common.returnColumn = c.ULEB() // one byte in version 1, which reads the same
	letters, augmented := strings.CutPrefix(augmentation, "z")
	common.augmented = augmented
	var size uint64
	if augmented {
		size = c.ULEB()
	}
	program := c.Offset() + size
	for _, letter := range letters {
		switch letter {
		case 'L':
			common.handlerEncoding = c.U8()
		case 'P':
			readPointer(c, c.U8()&0xf, 0)
		case 'R':
			common.encoding = c.U8()
		case 'S':
			common.signal = true
		case 'B', 'G': // arm64's, without data
		default:
			return nil
		}
	}
	if c.Failed() || !s.isCIE(id) {
		return nil
	}
	common.program = s.data.Slice(0, next).Tail(program)
	return common
}

// readPointer reads an encoded pointer from a region that is loaded at base.
func readPointer(c *object.Cursor, encoding uint8, base object.Address) uint64 {
	var value uint64
	switch encoding & 0xf0 {
	case absolute:
	case relative:
		value = uint64(base) + c.Offset()
	default:
		c.Fail()
	}
	switch encoding & 0xf {
	case 0x0, 0x4, 0xc: // absptr, udata8, sdata8
		return value + c.U64()
	case 0x1: // uleb128
		return value + c.ULEB()
	case 0x3: // udata4
		return value + c.U32()
	case 0xb: // sdata4
		return value + uint64(int32(c.U32()))
	}
	c.Fail()
	return 0
}

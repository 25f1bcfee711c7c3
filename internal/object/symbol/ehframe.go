package symbol

import (
	"debug/elf"

	"github.com/branchd/branchd/internal/object"
)

// .eh_frame is a list of entries. An FDE covers one function, and points back to a
// CIE, which says how the FDE's addresses are encoded. Only those addresses are read.

// Pointer encodings (DW_EH_PE_*): a format in the low four bits, and a base above.
const (
	ehAbsolute = 0x00
	ehRelative = 0x10 // to the pointer's own address
	ehUnusable = 0xff
)

// unwindExtents lists the functions that have unwind information.
func unwindExtents(f *object.File) []extent {
	frames, base := findEHFrame(f)
	var all []extent
	encodings := map[uint64]uint8{} // by the offset of their CIE
	for c := frames.At(0); len(all) < maxFunctions && len(encodings) < maxFunctions; {
		start, length := c.Offset(), c.U32()
		const longForm = 1<<32 - 1 // for entries over 4 GiB
		if c.Failed() || length == 0 || length == longForm {
			break
		}
		entry := frames.Slice(0, c.Offset()+length).At(c.Offset())
		c.Skip(length)
		back := entry.U32()
		if back == 0 {
			encodings[start] = fdeEncoding(entry)
			continue
		}
		if encoding, ok := encodings[start+4-back]; ok {
			first, size := ehPointer(entry, encoding, base), ehPointer(entry, encoding&0xf, 0)
			if !entry.Failed() && size > 0 {
				all = append(all, extent{object.Address(first), size})
			}
		}
	}
	return all
}

// findEHFrame goes by the section, or else by the segment that points to it.
func findEHFrame(f *object.File) (object.Region, object.Address) {
	if s := f.SectionHeader(".eh_frame"); s.Size > 0 {
		return f.Contents(s), object.Address(s.Addr)
	}
	for _, s := range f.Segments {
		if elf.ProgType(s.Type) == elf.PT_GNU_EH_FRAME {
			c := f.Segment(s).At(0)
			version, encoding, _ := c.U8(), c.U8(), c.U16()
			if address := object.Address(ehPointer(c, encoding, object.Address(s.Vaddr))); version == 1 && !c.Failed() {
				return f.LoadedAt(address), address
			}
		}
	}
	return object.Region{}, 0
}

// fdeEncoding reads a CIE from after its id.
func fdeEncoding(c *object.Cursor) uint8 {
	version, augmentation := c.U8(), string(c.ScanString(16))
	c.ULEB() // code alignment
	c.SLEB() // data alignment
	// The return address's register.
	if version == 1 {
		c.U8()
	} else {
		c.ULEB()
	}
	encoding := uint8(ehAbsolute)
	for _, letter := range augmentation {
		switch letter {
		case 'z':
			c.ULEB()
		case 'L':
			c.U8()
		case 'P':
			ehPointer(c, c.U8()&0xf, 0)
		case 'R':
			encoding = c.U8()
		case 'B', 'G': // arm64's, without data
		default:
			// Among these is 'S', a signal trampoline, whose FDE starts a byte early.
			return ehUnusable
		}
	}
	if c.Failed() {
		return ehUnusable
	}
	return encoding
}

// ehPointer reads an encoded pointer from a region that is loaded at base.
func ehPointer(c *object.Cursor, encoding uint8, base object.Address) uint64 {
	var value uint64
	switch encoding & 0xf0 {
	case ehAbsolute:
	case ehRelative:
		value = uint64(base) + c.Offset()
	default:
		c.Fail()
	}
	switch encoding & 0xf {
	case 0x0, 0x4, 0xc: // absptr, udata8, sdata8
		return value + c.U64()
	case 0x3: // udata4
		return value + c.U32()
	case 0xb: // sdata4
		return value + uint64(int32(c.U32()))
	}
	c.Fail()
	return 0
}

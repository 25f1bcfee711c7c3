package symbol

import "debug/elf"

// .eh_frame is a list of entries. An FDE covers one function, and points back to a
// CIE, which says how the FDE's addresses are encoded. Only those addresses are read.

// Pointer encodings (DW_EH_PE_*): a format in the low four bits, and a base above.
const (
	ehAbsolute = 0x00
	ehRelative = 0x10 // to the pointer's own address
	ehUnusable = 0xff
)

// unwindExtents lists the functions that have unwind information.
func unwindExtents(f *elfFile) []extent {
	frames, base := findEHFrame(f)
	var all []extent
	encodings := map[uint64]uint8{} // by the offset of their CIE
	for c := frames.at(0); len(all) < maxFunctions && len(encodings) < maxFunctions; {
		start, length := c.offset, c.u32()
		const longForm = 1<<32 - 1 // for entries over 4 GiB
		if c.failed || length == 0 || length == longForm {
			break
		}
		entry := frames.slice(0, c.offset+length).at(c.offset)
		c.skip(length)
		back := entry.u32()
		if back == 0 {
			encodings[start] = fdeEncoding(entry)
			continue
		}
		if encoding, ok := encodings[start+4-back]; ok {
			first, size := ehPointer(entry, encoding, base), ehPointer(entry, encoding&0xf, 0)
			if !entry.failed && size > 0 {
				all = append(all, extent{elfAddress(first), size})
			}
		}
	}
	return all
}

// findEHFrame goes by the section, or else by the segment that points to it.
func findEHFrame(f *elfFile) (region, elfAddress) {
	if s := f.byName[".eh_frame"]; s.Size > 0 {
		return f.contents(s), elfAddress(s.Addr)
	}
	for _, s := range f.segments {
		if elf.ProgType(s.Type) == elf.PT_GNU_EH_FRAME {
			c := f.whole.slice(s.Off, s.Filesz).at(0)
			version, encoding, _ := c.u8(), c.u8(), c.u16()
			if address := elfAddress(ehPointer(c, encoding, elfAddress(s.Vaddr))); version == 1 && !c.failed {
				return f.loadedAt(address), address
			}
		}
	}
	return region{}, 0
}

// fdeEncoding reads a CIE from after its id.
func fdeEncoding(c *cursor) uint8 {
	version, augmentation := c.u8(), string(c.scanString(16))
	c.uleb() // code alignment
	c.sleb() // data alignment
	// The return address's register.
	if version == 1 {
		c.u8()
	} else {
		c.uleb()
	}
	encoding := uint8(ehAbsolute)
	for _, letter := range augmentation {
		switch letter {
		case 'z':
			c.uleb()
		case 'L':
			c.u8()
		case 'P':
			ehPointer(c, c.u8()&0xf, 0)
		case 'R':
			encoding = c.u8()
		case 'B', 'G': // arm64's, without data
		default:
			// Among these is 'S', a signal trampoline, whose FDE starts a byte early.
			return ehUnusable
		}
	}
	if c.failed {
		return ehUnusable
	}
	return encoding
}

// ehPointer reads an encoded pointer from a region that is loaded at base.
func ehPointer(c *cursor, encoding uint8, base elfAddress) uint64 {
	var value uint64
	switch encoding & 0xf0 {
	case ehAbsolute:
	case ehRelative:
		value = uint64(base) + c.offset
	default:
		c.fail()
	}
	switch encoding & 0xf {
	case 0x0, 0x4, 0xc: // absptr, udata8, sdata8
		return value + c.u64()
	case 0x3: // udata4
		return value + c.u32()
	case 0xb: // sdata4
		return value + uint64(int32(c.u32()))
	}
	c.fail()
	return 0
}

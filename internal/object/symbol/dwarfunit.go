package symbol

import "debug/dwarf"

// Attribute forms, from section 7.5.6 of DWARF 5.
const (
	formAddr, formBlock2, formBlock4, formData2, formData4, formData8 = 0x01, 0x03, 0x04, 0x05, 0x06, 0x07
	formString, formBlock, formBlock1, formData1, formFlag, formSdata = 0x08, 0x09, 0x0a, 0x0b, 0x0c, 0x0d
	formStrp, formUdata, formRefAddr, formRef1, formRef2, formRef4    = 0x0e, 0x0f, 0x10, 0x11, 0x12, 0x13
	formRef8, formRefUdata, formIndirect, formSecOffset, formExprloc  = 0x14, 0x15, 0x16, 0x17, 0x18
	formFlagPresent, formStrx, formAddrx, formRefSup4, formStrpSup    = 0x19, 0x1a, 0x1b, 0x1c, 0x1d
	formData16, formLineStrp, formRefSig8, formImplicitConst          = 0x1e, 0x1f, 0x20, 0x21
	formLoclistx, formRnglistx, formRefSup8                           = 0x22, 0x23, 0x24
	formStrx1, formStrx2, formStrx3, formStrx4                        = 0x25, 0x26, 0x27, 0x28
	formAddrx1, formAddrx2, formAddrx3, formAddrx4                    = 0x29, 0x2a, 0x2b, 0x2c
	formGNUAddrIndex, formGNUStrIndex, formGNURefAlt, formGNUStrpAlt  = 0x1f01, 0x1f02, 0x1f20, 0x1f21

	attrMIPSLinkageName dwarf.Attr = 0x2007
)

// maxAbbreviated bounds the abbreviations of a unit and their attributes, together.
const maxAbbreviated = 1 << 15

// A unit is a compilation unit. Offsets are from the start of .debug_info.
type unit struct {
	*debugInfo
	encoding
	data            region // .debug_info up to the unit's end
	start, children uint64
	abbreviations   map[uint64]abbreviation
	root            entry
}

type encoding struct{ version, offsetSize uint64 }

type abbreviation struct {
	tag    dwarf.Tag
	fields []field
}

type field struct {
	attr dwarf.Attr
	value
}

// A value is an attribute as stored. Its form is 0 if it is absent.
type value struct{ form, n uint64 }

// An entry holds the attributes that matter here.
type entry struct {
	offset uint64
	tag    dwarf.Tag

	name, linkageName, origin, declLine, callFile, callLine value
	low, high, ranges                                       value
	lines, folder, strBase, addrBase, rangeBase             value // on a unit's root
}

func initialLength(c *cursor) (length, offsetSize uint64) {
	if length = c.u32(); length == 1<<32-1 {
		return c.u64(), 8
	}
	return length, 4
}

// unitAt returns nil for a unit that is damaged, or holds only types.
func (d *debugInfo) unitAt(start uint64) *unit {
	if u := d.units[start]; u != nil {
		return u
	}
	u := &unit{debugInfo: d, start: start}
	c := d.info.at(start)
	var length, abbreviations uint64
	length, u.offsetSize = initialLength(c)
	u.data = d.info.slice(0, c.offset+length)
	const kindCompile, kindPartial, kindSkeleton = 1, 3, 4
	kind, addressSize := uint8(kindCompile), uint8(0)
	if u.version = c.u16(); u.version >= 5 {
		kind, addressSize, abbreviations = c.u8(), c.u8(), c.uint(u.offsetSize)
	} else {
		abbreviations, addressSize = c.uint(u.offsetSize), c.u8()
	}
	if kind == kindSkeleton {
		c.skip(8) // the id of its .dwo file
	} else if kind != kindCompile && kind != kindPartial {
		return nil
	}
	if u.version < 2 || u.version > 5 || addressSize != 8 {
		return nil
	}
	u.abbreviations = readAbbreviations(d.abbrev.at(abbreviations))
	if !u.read(c, &u.root) {
		return nil
	}
	u.children = c.offset
	if len(d.units) >= maxCachedUnits {
		clear(d.units)
	}
	d.units[start] = u
	return u
}

func readAbbreviations(c *cursor) map[uint64]abbreviation {
	all := map[uint64]abbreviation{}
	var fields []field
	for count := 0; count < maxAbbreviated; count++ {
		code := c.uleb()
		if code == 0 {
			break
		}
		tag, _, first := dwarf.Tag(c.uleb()), c.u8(), len(fields)
		for ; count < maxAbbreviated; count++ {
			f := field{attr: dwarf.Attr(c.uleb()), value: value{form: c.uleb()}}
			if f.form == 0 {
				all[code] = abbreviation{tag, fields[first:]}
				break
			}
			if f.form == formImplicitConst {
				f.n = uint64(c.sleb())
			}
			fields = append(fields, f)
		}
	}
	return all
}

// read reads the next entry, whatever its depth.
func (u *unit) read(c *cursor, e *entry) bool {
	var offset, code uint64
	for code == 0 && !c.failed { // 0 ends a list of children
		offset = c.offset
		code = c.uleb()
	}
	a, ok := u.abbreviations[code]
	if !ok || !u.data.source.budget.left() {
		return false
	}
	*e = entry{offset: offset, tag: a.tag}
	for _, f := range a.fields {
		v := u.readValue(c, f.value)
		switch f.attr {
		case dwarf.AttrName:
			e.name = v
		case dwarf.AttrLinkageName, attrMIPSLinkageName:
			e.linkageName = v
		case dwarf.AttrAbstractOrigin, dwarf.AttrSpecification:
			e.origin = v
		case dwarf.AttrDeclLine:
			e.declLine = v
		case dwarf.AttrCallFile:
			e.callFile = v
		case dwarf.AttrCallLine:
			e.callLine = v
		case dwarf.AttrLowpc:
			e.low = v
		case dwarf.AttrHighpc:
			e.high = v
		case dwarf.AttrRanges:
			e.ranges = v
		case dwarf.AttrStmtList:
			e.lines = v
		case dwarf.AttrCompDir:
			e.folder = v
		case dwarf.AttrStrOffsetsBase:
			e.strBase = v
		case dwarf.AttrAddrBase:
			e.addrBase = v
		case dwarf.AttrRnglistsBase:
			e.rangeBase = v
		}
	}
	return !c.failed
}

// readValue completes v. For a string in place, n is where it starts.
func (enc encoding) readValue(c *cursor, v value) value {
	if v.form == formIndirect {
		v.form = c.uleb()
	}
	switch v.form {
	case formFlagPresent, formImplicitConst:
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		v.n = uint64(c.u8())
	case formData2, formRef2, formStrx2, formAddrx2:
		v.n = c.u16()
	case formStrx3, formAddrx3:
		v.n = c.uint(3)
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		v.n = c.u32()
	case formAddr, formData8, formRef8, formRefSig8, formRefSup8:
		v.n = c.u64()
	case formData16:
		c.skip(16)
	case formSdata:
		v.n = uint64(c.sleb())
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		v.n = c.uleb()
	case formStrp, formSecOffset, formStrpSup, formLineStrp, formGNURefAlt, formGNUStrpAlt:
		v.n = c.uint(enc.offsetSize)
	case formRefAddr:
		if enc.version == 2 {
			v.n = c.u64()
		} else {
			v.n = c.uint(enc.offsetSize)
		}
	case formString:
		v.n = c.offset
		c.scanString(0)
	case formBlock1:
		c.skip(uint64(c.u8()))
	case formBlock2:
		c.skip(c.u16())
	case formBlock4:
		c.skip(c.u32())
	case formBlock, formExprloc:
		c.skip(c.uleb())
	default:
		c.fail()
	}
	return v
}

func (u *unit) text(v value) string { return u.textIn(u.info, v) }

// textIn reads a string attribute that was found in a section.
func (u *unit) textIn(section region, v value) string {
	switch v.form {
	case formString:
		return section.at(v.n).string()
	case formStrp:
		return u.str.at(v.n).string()
	case formLineStrp:
		return u.lineStr.at(v.n).string()
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4:
		c := u.strOffsets.at(u.root.strBase.n + v.n*u.offsetSize)
		if offset := c.uint(u.offsetSize); !c.failed {
			return u.str.at(offset).string()
		}
	}
	return ""
}

func (u *unit) indexedAddress(index uint64) uint64 {
	return u.addr.at(u.root.addrBase.n + 8*index).u64()
}

// address reports false for a value of another class.
func (u *unit) address(v value) (uint64, bool) {
	switch v.form {
	case formAddr:
		return v.n, true
	case formAddrx, formAddrx1, formAddrx2, formAddrx3, formAddrx4:
		return u.indexedAddress(v.n), true
	}
	return 0, false
}

// eachRange visits the ranges of addresses that an entry covers.
func (u *unit) eachRange(e *entry, visit func(low, high uint64)) {
	if e.ranges.form == 0 {
		if low, ok := u.address(e.low); ok {
			high, absolute := u.address(e.high)
			if !absolute {
				high = low + e.high.n
			}
			visit(low, high)
		}
		return
	}
	base, _ := u.address(u.root.low)
	if u.version >= 5 {
		u.eachListedRange(e.ranges, base, visit)
		return
	}
	for c := u.ranges.at(e.ranges.n); ; {
		switch low, high := c.u64(), c.u64(); {
		case c.failed || low == 0 && high == 0:
			return
		case low == 1<<64-1:
			base = high
		default:
			visit(base+low, base+high)
		}
	}
}

func (u *unit) eachListedRange(list value, base uint64, visit func(low, high uint64)) {
	offset := list.n
	if table := u.root.rangeBase.n; list.form == formRnglistx {
		offset = table + u.rngLists.at(table+list.n*u.offsetSize).uint(u.offsetSize)
	}
	const baseAddressx, startxEndx, startxLength, offsetPair, baseAddress, startEnd, startLength = 1, 2, 3, 4, 5, 6, 7
	dropped := false // the linker has moved the base to 0
	for c := u.rngLists.at(offset); ; {
		switch c.u8() {
		case baseAddressx:
			base = u.indexedAddress(c.uleb())
			dropped = base == 0
		case startxEndx:
			visit(u.indexedAddress(c.uleb()), u.indexedAddress(c.uleb()))
		case startxLength:
			low := u.indexedAddress(c.uleb())
			visit(low, low+c.uleb())
		case offsetPair:
			if low, high := c.uleb(), c.uleb(); !dropped {
				visit(base+low, base+high)
			}
		case baseAddress:
			base = c.u64()
			dropped = base == 0
		case startEnd:
			visit(c.u64(), c.u64())
		case startLength:
			low := c.u64()
			visit(low, low+c.uleb())
		default:
			return
		}
	}
}

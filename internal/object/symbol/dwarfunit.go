package symbol

import (
	"debug/dwarf"

	"github.com/branchd/branchd/internal/object"
)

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
	data            object.Region // .debug_info up to the unit's end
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
	callColumn, declFile, inline                            value
	low, high, ranges                                       value
	lines, folder, strBase, addrBase, rangeBase             value // on a unit's root
}

func initialLength(c *object.Cursor) (length, offsetSize uint64) {
	if length = c.U32(); length == 1<<32-1 {
		return c.U64(), 8
	}
	return length, 4
}

// unitAt returns nil for a unit that is damaged, or holds only types.
func (d *debugInfo) unitAt(start uint64) *unit {
	if u := d.units[start]; u != nil {
		return u
	}
	u := &unit{debugInfo: d, start: start}
	c := d.info.At(start)
	var length, abbreviations uint64
	length, u.offsetSize = initialLength(c)
	u.data = d.info.Slice(0, c.Offset()+length)
	const kindCompile, kindPartial, kindSkeleton = 1, 3, 4
	kind, addressSize := uint8(kindCompile), uint8(0)
	if u.version = c.U16(); u.version >= 5 {
		kind, addressSize, abbreviations = c.U8(), c.U8(), c.Uint(u.offsetSize)
	} else {
		abbreviations, addressSize = c.Uint(u.offsetSize), c.U8()
	}
	if kind == kindSkeleton {
		c.Skip(8) // the id of its .dwo file
	} else if kind != kindCompile && kind != kindPartial {
		return nil
	}
	if u.version < 2 || u.version > 5 || addressSize != 8 {
		return nil
	}
	u.abbreviations = readAbbreviations(d.abbrev.At(abbreviations))
	if !u.read(c, &u.root) {
		return nil
	}
	u.children = c.Offset()
	if len(d.units) >= maxCachedUnits {
		clear(d.units)
	}
	d.units[start] = u
	return u
}

func readAbbreviations(c *object.Cursor) map[uint64]abbreviation {
	all := map[uint64]abbreviation{}
	var fields []field
	for count := 0; count < maxAbbreviated; count++ {
		code := c.ULEB()
		if code == 0 {
			break
		}
		tag, _, first := dwarf.Tag(c.ULEB()), c.U8(), len(fields)
		for ; count < maxAbbreviated; count++ {
			f := field{attr: dwarf.Attr(c.ULEB()), value: value{form: c.ULEB()}}
			if f.form == 0 {
				all[code] = abbreviation{tag, fields[first:]}
				break
			}
			if f.form == formImplicitConst {
				f.n = uint64(c.SLEB())
			}
			fields = append(fields, f)
		}
	}
	return all
}

// read reads the next entry, whatever its depth.
func (u *unit) read(c *object.Cursor, e *entry) bool {
	var offset, code uint64
	for code == 0 && !c.Failed() { // 0 ends a list of children
		offset = c.Offset()
		code = c.ULEB()
	}
	a, ok := u.abbreviations[code]
	if !ok || !u.limit.Left() {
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
		case dwarf.AttrCallColumn:
			e.callColumn = v
		case dwarf.AttrDeclFile:
			e.declFile = v
		case dwarf.AttrInline:
			e.inline = v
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
	return !c.Failed()
}

// readValue completes v. For a string in place, n is where it starts.
func (enc encoding) readValue(c *object.Cursor, v value) value {
	if v.form == formIndirect {
		v.form = c.ULEB()
	}
	switch v.form {
	case formFlagPresent, formImplicitConst:
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		v.n = uint64(c.U8())
	case formData2, formRef2, formStrx2, formAddrx2:
		v.n = c.U16()
	case formStrx3, formAddrx3:
		v.n = c.Uint(3)
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		v.n = c.U32()
	case formAddr, formData8, formRef8, formRefSig8, formRefSup8:
		v.n = c.U64()
	case formData16:
		c.Skip(16)
	case formSdata:
		v.n = uint64(c.SLEB())
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		v.n = c.ULEB()
	case formStrp, formSecOffset, formStrpSup, formLineStrp, formGNURefAlt, formGNUStrpAlt:
		v.n = c.Uint(enc.offsetSize)
	case formRefAddr:
		if enc.version == 2 {
			v.n = c.U64()
		} else {
			v.n = c.Uint(enc.offsetSize)
		}
	case formString:
		v.n = c.Offset()
		c.ScanString(0)
	case formBlock1:
		c.Skip(uint64(c.U8()))
	case formBlock2:
		c.Skip(c.U16())
	case formBlock4:
		c.Skip(c.U32())
	case formBlock, formExprloc:
		c.Skip(c.ULEB())
	default:
		c.Fail()
	}
	return v
}

func (u *unit) text(v value) string { return u.textIn(u.info, v) }

// textIn reads a string attribute that was found in a section.
func (u *unit) textIn(section object.Region, v value) string {
	switch v.form {
	case formString:
		return section.At(v.n).Text()
	case formStrp:
		return u.str.At(v.n).Text()
	case formLineStrp:
		return u.lineStr.At(v.n).Text()
	case formGNUStrpAlt, formStrpSup:
		if u.supplement != nil {
			return u.supplement.str.At(v.n).Text()
		}
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4:
		c := u.strOffsets.At(u.root.strBase.n + v.n*u.offsetSize)
		if offset := c.Uint(u.offsetSize); !c.Failed() {
			return u.str.At(offset).Text()
		}
	}
	return ""
}

func (u *unit) indexedAddress(index uint64) uint64 {
	return u.addr.At(u.root.addrBase.n + 8*index).U64()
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
	for c := u.ranges.At(e.ranges.n); ; {
		switch low, high := c.U64(), c.U64(); {
		case c.Failed() || low == 0 && high == 0:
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
		offset = table + u.rngLists.At(table+list.n*u.offsetSize).Uint(u.offsetSize)
	}
	const baseAddressx, startxEndx, startxLength, offsetPair, baseAddress, startEnd, startLength = 1, 2, 3, 4, 5, 6, 7
	dropped := false // the linker has moved the base to 0
	for c := u.rngLists.At(offset); ; {
		switch c.U8() {
		case baseAddressx:
			base = u.indexedAddress(c.ULEB())
			dropped = base == 0
		case startxEndx:
			visit(u.indexedAddress(c.ULEB()), u.indexedAddress(c.ULEB()))
		case startxLength:
			low := u.indexedAddress(c.ULEB())
			visit(low, low+c.ULEB())
		case offsetPair:
			if low, high := c.ULEB(), c.ULEB(); !dropped {
				visit(base+low, base+high)
			}
		case baseAddress:
			base = c.U64()
			dropped = base == 0
		case startEnd:
			visit(c.U64(), c.U64())
		case startLength:
			low := c.U64()
			visit(low, low+c.ULEB())
		default:
			return
		}
	}
}

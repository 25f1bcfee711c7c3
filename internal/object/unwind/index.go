package unwind

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/branchd/branchd/internal/object"
)

// maxScanned bounds the index of a section that comes without one.
const maxScanned = 1 << 20

// An index finds the entry of an address in one section.
type index struct {
	section
	// table is that of .eh_frame_hdr, which is read in place. Without it the section is scanned.
	table   object.Region
	base    object.Address
	scanned []indexed // nil until needed
}

type indexed struct {
	start  object.Address
	offset uint64
}

func (x *index) len() int {
	if x.table.Size() > 0 {
		return int(x.table.Size() / 8)
	}
	if x.scanned == nil {
		x.scan()
	}
	return len(x.scanned)
}

func (x *index) at(i int) indexed {
	if x.table.Size() == 0 {
		return x.scanned[i]
	}
	c := x.table.At(8 * uint64(i))
	start, entry := x.base+object.Address(int32(c.U32())), x.base+object.Address(int32(c.U32()))
	return indexed{start, uint64(entry - x.address)}
}

func (x *index) scan() {
	x.scanned = []indexed{}
	for offset := uint64(0); len(x.scanned) < maxScanned; {
		entry, next := x.fdeAt(offset)
		if next == 0 {
			break
		}
		// The linker leaves the entries of discarded functions at 0.
		if entry.cie != nil && entry.Start != 0 {
			x.scanned = append(x.scanned, indexed{entry.Start, offset})
		}
		offset = next
	}
	slices.SortFunc(x.scanned, func(a, b indexed) int { return cmp.Compare(a.start, b.start) })
}

func (x *index) after(address object.Address) int {
	return sort.Search(x.len(), func(i int) bool { return x.at(i).start > address })
}

// spacing is the distance between the starts of the entries around an address, or 0 if one is missing.
func (x *index) spacing(address object.Address) object.Address {
	if i := x.after(address); i > 0 && i < x.len() {
		return x.at(i).start - x.at(i-1).start
	}
	return 0
}

// find returns the entry that covers an address, if any does, and where the next one starts.
func (x *index) find(address object.Address) (entry fde, next object.Address) {
	i := x.after(address)
	if next = math.MaxUint64; i < x.len() {
		next = x.at(i).start
	}
	if i > 0 {
		if entry, _ := x.fdeAt(x.at(i - 1).offset); entry.Start <= address && address < entry.end() {
			return entry, next
		}
	}
	return fde{}, next
}

package symbol

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"
	"strings"
)

// File.Resolve passes over whole tables and keeps nothing, which suits a file that is
// asked once. These indexes suit one that is asked again and again.

// maxIndexed bounds the symbols, and the ranges of units, in an index.
const maxIndexed = 1 << 21

// A stretch is a range of code, with the offset of its name or of its unit.
type stretch struct {
	start, limit elfAddress
	// reach is the highest limit of this stretch and all before it.
	reach  elfAddress
	offset uint64
}

// stretches are sorted by start, and may overlap.
type stretches []stretch

func sortStretches(list []stretch) stretches {
	slices.SortFunc(list, func(a, b stretch) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.offset, a.offset)) })
	var reach elfAddress
	for i := range list {
		reach = max(reach, list[i].limit)
		list[i].reach = reach
	}
	return slices.Clone(list) // without the spare capacity
}

// around visits the stretches that hold an address, from the one that starts last.
func (list stretches) around(address elfAddress, b *budget, visit func(stretch) (more bool)) {
	i := sort.Search(len(list), func(i int) bool { return list[i].start > address }) - 1
	for ; i >= 0 && list[i].reach > address && b.left(); i-- {
		if list[i].limit > address && !visit(list[i]) {
			return
		}
	}
}

// A nameIndex gives the names that symbolNames does.
type nameIndex struct {
	text      region
	functions stretches
}

func indexNames(f *elfFile, kind elf.SectionType) *nameIndex {
	i := slices.IndexFunc(f.sections, func(s elf.Section64) bool { return elf.SectionType(s.Type) == kind })
	if i < 0 || int(f.sections[i].Link) >= len(f.sections) {
		return &nameIndex{}
	}
	const symbolSize = 24
	table := f.contents(f.sections[i])
	list := make([]stretch, 0, min(table.size/symbolSize, maxIndexed))
	for c := table.at(0); len(list) < maxIndexed; {
		// Elf64_Sym
		nameAt, info, _, section, start, size := c.u32(), c.u8(), c.u8(), c.u16(), elfAddress(c.u64()), elfAddress(c.u64())
		if c.failed {
			break
		}
		if t := elf.ST_TYPE(info); (t == elf.STT_FUNC || t == elf.STT_GNU_IFUNC) && section != uint64(elf.SHN_UNDEF) && size > 0 {
			list = append(list, stretch{start: start, limit: start + size, offset: nameAt})
		}
	}
	return &nameIndex{f.contents(f.sections[f.sections[i].Link]), sortStretches(list)}
}

func (x *nameIndex) name(address elfAddress, b *budget) (best string) {
	var start elfAddress
	x.functions.around(address, b, func(e stretch) bool {
		if best != "" && e.start < start {
			return false
		}
		if name, _, _ := strings.Cut(x.text.at(e.offset).string(), "@"); name != "" && (best == "" || plainer(name, best)) {
			best, start = name, e.start
		}
		return true
	})
	return best
}

// A unitIndex gives the frames that dwarfFrames does.
type unitIndex struct {
	debugInfo
	ranges stretches
	// inflated is the size of the sections that it holds in memory.
	inflated int
	err      error
}

func indexUnits(f *elfFile) *unitIndex {
	x := &unitIndex{debugInfo: debugInfo{units: map[uint64]*unit{}}}
	d := &x.debugInfo
	sections := map[string]*region{
		".debug_info": &d.info, ".debug_abbrev": &d.abbrev, ".debug_line": &d.line, ".debug_str": &d.str,
		".debug_line_str": &d.lineStr, ".debug_str_offsets": &d.strOffsets, ".debug_addr": &d.addr,
		".debug_ranges": &d.ranges, ".debug_rnglists": &d.rngLists,
	}
	if err := f.loadSections(sections); err != nil {
		return &unitIndex{err: err}
	}
	for _, section := range sections {
		if section.source != nil {
			x.inflated += len(section.source.whole)
		}
	}
	var list []stretch
	for c := d.info.at(0); len(d.starts) < maxUnits; {
		start := c.offset
		length, _ := initialLength(c)
		if c.failed || length == 0 {
			break
		}
		d.starts = append(d.starts, start)
		c.skip(length)
		if u := d.unitAt(start); u != nil {
			u.eachRange(&u.root, func(low, high uint64) {
				if low > 1 && len(list) < maxIndexed { // see within
					list = append(list, stretch{start: elfAddress(low), limit: elfAddress(high), offset: start})
				}
			})
		}
	}
	x.ranges = sortStretches(list)
	return x
}

func (x *unitIndex) frames(addresses []elfAddress, b *budget) [][]Frame {
	var starts []uint64
	for _, address := range addresses {
		x.ranges.around(address, b, func(e stretch) bool {
			starts = append(starts, e.offset)
			return len(starts) < maxIndexed
		})
	}
	slices.Sort(starts)
	frames := make([][]Frame, len(addresses))
	for _, start := range slices.Compact(starts) {
		if u := x.unitAt(start); u != nil {
			u.resolve(addresses, frames)
		}
	}
	clear(x.units)
	return frames
}

package symbol

import (
	"debug/dwarf"
	"slices"
	"sort"

	"github.com/branchd/branchd/internal/object"
)

// debug/dwarf needs every section in memory, which for a large C++ or Rust program
// is hundreds of megabytes. This reader, for DWARF 2 to 5, passes once over the
// units that hold a wanted address and keeps only what it finds for those.

const (
	maxUnits = 1 << 18
	// maxCachedUnits bounds the units kept for references from other units.
	maxCachedUnits = 16
)

type debugInfo struct {
	info, abbrev, line, str, lineStr, strOffsets, addr, ranges, rngLists object.Region

	limit    *object.WorkLimit
	inflated object.Inflated
	// supplement has the entries and strings that dwz moved out. It may be nil.
	supplement *debugInfo
	starts     []uint64 // of the units in info
	units      map[uint64]*unit
}

// openDebugInfo finds a file's units. With an error it gives a debugInfo that has none.
func openDebugInfo(f *object.File) (*debugInfo, error) {
	d := &debugInfo{limit: f.Limit, units: map[uint64]*unit{}}
	sections := map[string]*object.Region{
		".debug_info": &d.info, ".debug_abbrev": &d.abbrev, ".debug_line": &d.line, ".debug_str": &d.str,
		".debug_line_str": &d.lineStr, ".debug_str_offsets": &d.strOffsets, ".debug_addr": &d.addr,
		".debug_ranges": &d.ranges, ".debug_rnglists": &d.rngLists,
	}
	var err error
	if d.inflated, err = f.LoadLargeSections(sections); err != nil {
		return &debugInfo{}, err
	}
	for c := d.info.At(0); len(d.starts) < maxUnits; {
		start := c.Offset()
		length, _ := initialLength(c)
		if c.Failed() || length == 0 {
			break
		}
		d.starts = append(d.starts, start)
		c.Skip(length)
	}
	return d, nil
}

// within gives the indexes of the sorted addresses that lie in a range. A linker
// moves the ranges of code that it drops to 0 or 1, where they may overlap real code.
func within(addresses []object.Address, low, high uint64) (first, end int) {
	if low <= 1 || low >= high {
		return 0, 0
	}
	first, _ = slices.BinarySearch(addresses, object.Address(low))
	end, _ = slices.BinarySearch(addresses, object.Address(high))
	return first, end
}

// A scope is a function, or an inlined call, that holds an address.
type scope struct {
	entry                          uint64 // its offset
	callFile, callLine, callColumn uint64
}

func (u *unit) resolve(addresses []object.Address, frames [][]Frame) {
	wanted := false
	u.eachRange(&u.root, func(low, high uint64) {
		first, end := within(addresses, low, high)
		wanted = wanted || first < end
	})
	if !wanted {
		return
	}
	scopes := u.findScopes(addresses)
	files, rows := u.findLines(addresses)
	for i, row := range rows {
		if scopes[i] == nil && frames[i] == nil { // assembly has lines, but no functions
			frames[i] = make([]Frame, 1)
			frames[i][0].File, frames[i][0].Line = files.path(row.file), row.line
		}
	}
	described := map[uint64]Frame{}
	for i, chain := range scopes {
		row, known := rows[i]
		frames[i] = nil
		for _, s := range slices.Backward(chain) {
			frame, ok := described[s.entry]
			if !ok {
				frame = u.describe(s.entry, files)
				described[s.entry] = frame
			}
			if known {
				frame.File, frame.Line, frame.Column = files.path(row.file), row.line, row.column
			}
			frames[i] = append(frames[i], frame)
			row, known = lineRow{s.callFile, asLine(s.callLine), asLine(s.callColumn)}, true
		}
	}
}

// findScopes gives the scopes of each address, by its index, outermost first: the
// order in which the entries come.
func (u *unit) findScopes(addresses []object.Address) map[int][]scope {
	scopes := map[int][]scope{}
	var e entry
	for c := u.data.At(u.children); u.read(c, &e); {
		if e.tag != dwarf.TagSubprogram && e.tag != dwarf.TagInlinedSubroutine {
			continue
		}
		u.eachRange(&e, func(low, high uint64) {
			first, end := within(addresses, low, high)
			for i := first; i < end && u.limit.Left(); i++ {
				s, chain := scope{e.offset, e.callFile.n, e.callLine.n, e.callColumn.n}, scopes[i]
				if e.tag == dwarf.TagSubprogram {
					scopes[i] = []scope{s}
				} else if n := len(chain); n > 0 && n < maxInlineDepth && chain[n-1] != s {
					scopes[i] = append(chain, s)
				}
			}
		})
	}
	return scopes
}

// describe gives a function's name and first line, which may be on the entries
// that its own refers to.
func (u *unit) describe(offset uint64, files fileTable) Frame {
	const maxHops = 8
	frame := Frame{Copy: offset}
	var e entry
	for range maxHops {
		if u == nil || !u.read(u.data.At(offset), &e) {
			break
		}
		if frame.StartLine == 0 {
			frame.StartLine = asLine(e.declLine.n)
		}
		if frame.Home == "" && e.declFile.form != 0 && u.debugInfo == files.unit.debugInfo && u.start == files.unit.start {
			frame.Home = files.path(e.declFile.n)
		}
		frame.Inlinable = frame.Inlinable || e.inline.form != 0
		// In C a linkage name is an internal alias, and the plain name is the better.
		if linkage := u.text(e.linkageName); isMangled(linkage) && !isMangled(frame.Function) {
			frame.Function = linkage
		} else if frame.Function == "" {
			frame.Function = u.text(e.name)
		}
		switch offset = e.origin.n; e.origin.form {
		case formRef1, formRef2, formRef4, formRef8, formRefUdata:
			offset += u.start
		case formRefAddr:
			u = u.unitHolding(offset)
		case formGNURefAlt, formRefSup4, formRefSup8:
			u = u.supplement.unitHolding(offset)
		default:
			return frame
		}
	}
	return frame
}

func (d *debugInfo) unitHolding(offset uint64) *unit {
	if d == nil {
		return nil
	}
	i := sort.Search(len(d.starts), func(i int) bool { return d.starts[i] > offset })
	if i == 0 {
		return nil
	}
	return d.unitAt(d.starts[i-1])
}

func asLine(n uint64) int {
	if n >= 1<<31 {
		return 0
	}
	return int(n)
}

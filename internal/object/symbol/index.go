package symbol

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
)

// maxIndexed bounds the symbols, and the ranges of units, in an index.
const maxIndexed = 1 << 21

// A stretch is a range of code, with the offset of its name or of its unit.
type stretch struct {
	start, limit object.Address
	// reach is the highest limit of this stretch and all before it.
	reach  object.Address
	offset uint64
}

// stretches are sorted by start, and may overlap.
type stretches []stretch

func sortStretches(list []stretch) stretches {
	slices.SortFunc(list, func(a, b stretch) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.offset, a.offset)) })
	var reach object.Address
	for i := range list {
		reach = max(reach, list[i].limit)
		list[i].reach = reach
	}
	return slices.Clone(list) // without the spare capacity
}

// around visits the stretches that hold an address, from the one that starts last.
func (list stretches) around(address object.Address, b *object.WorkLimit, visit func(stretch) (more bool)) {
	i := sort.Search(len(list), func(i int) bool { return list[i].start > address }) - 1
	for ; i >= 0 && list[i].reach > address && b.Left(); i-- {
		if list[i].limit > address && !visit(list[i]) {
			return
		}
	}
}

// A nameIndex names functions by a symbol table. An address past a symbol's end gets no
// name: in a stripped file the nearest symbol is usually the wrong one.
type nameIndex struct {
	table     object.SymbolTable
	functions stretches // nil until it is asked
}

func indexNames(table object.SymbolTable) stretches {
	list := make([]stretch, 0, min(table.Len(), maxIndexed))
	for s := range table.Functions {
		if list = append(list, stretch{start: s.Start, limit: s.Start + object.Address(s.Size), offset: s.NameAt}); len(list) == maxIndexed {
			break
		}
	}
	return sortStretches(list)
}

func (x *nameIndex) name(address object.Address, b *object.WorkLimit) (best string) {
	if x.functions == nil {
		x.functions = indexNames(x.table)
	}
	var start object.Address
	x.functions.around(address, b, func(e stretch) bool {
		if best != "" && e.start < start {
			return false
		}
		if name := x.table.Name(e.offset); name != "" && (best == "" || plainer(name, best)) {
			best, start = name, e.start
		}
		return true
	})
	return best
}

// A unitIndex finds the units of DWARF that hold an address.
type unitIndex struct {
	*debugInfo
	ranges stretches
	err    error
}

// openUnits takes the file's supplement, or nil.
func openUnits(f, supplement *object.File) *unitIndex {
	x := &unitIndex{}
	x.debugInfo, x.err = openDebugInfo(f)
	switch path, id := f.Supplement(); {
	case x.err != nil || len(x.starts) == 0:
	case supplement != nil:
		x.supplement, x.err = openDebugInfo(supplement)
	case id != "":
		x.err = branch.WithRemedy(fmt.Errorf("dwz moved part of its DWARF to %q, which is missing or another build", path), "install that file, or put it under --symfs")
	}
	return x
}

// parts are the file's own DWARF, and that of its supplement.
func (x *unitIndex) parts() []*debugInfo {
	if x.supplement == nil {
		return []*debugInfo{x.debugInfo}
	}
	return []*debugInfo{x.debugInfo, x.supplement}
}

// size is the room that its inflated sections take.
func (x *unitIndex) size() (inMemory, onDisk int64) {
	for _, d := range x.parts() {
		inMemory, onDisk = inMemory+int64(d.inflated.InMemory), onDisk+int64(d.inflated.OnDisk)
	}
	return inMemory, onDisk
}

func (x *unitIndex) trim() {
	for _, d := range x.parts() {
		d.inflated.Trim()
		clear(d.units)
	}
}

func (x *unitIndex) close() {
	for _, d := range x.parts() {
		d.inflated.Close()
	}
}

func (x *unitIndex) index() {
	var list []stretch
	for _, start := range x.starts {
		if u := x.unitAt(start); u != nil {
			u.eachRange(&u.root, func(low, high uint64) {
				if low > 1 && len(list) < maxIndexed { // see within
					list = append(list, stretch{start: object.Address(low), limit: object.Address(high), offset: start})
				}
			})
		}
	}
	x.ranges = sortStretches(list)
}

// frames gives the frames at each of the sorted addresses. The outermost may lack a name.
func (x *unitIndex) frames(addresses []object.Address, b *object.WorkLimit) [][]Frame {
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
	return frames
}

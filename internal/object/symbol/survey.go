package symbol

import (
	"slices"
	"sort"

	"github.com/branchd/branchd/internal/object"
)

// A Survey resolves all of a file's code, a part at a time. It keeps its indexes, but no frames.
type Survey struct{ r *resolver }

// Survey returns one that the caller must Close. debug may be nil.
func (f *File) Survey(debug *DebugSearch) *Survey { return &Survey{newResolver(f, debug)} }

// Close releases the debug files.
func (s *Survey) Close() { s.r.close() }

// Symbol returns the name that a symbol table has for an address, such as "parse.cold", or "".
func (s *Survey) Symbol(address object.Address) string {
	s.r.file.Limit.Allow(resolveTime)
	s.r.findDetails()
	return s.r.symbolAt(address)
}

// Stub returns the name of the stub at an address, such as "abort@plt", or "".
func (s *Survey) Stub(address object.Address) string {
	s.r.file.Limit.Allow(resolveTime)
	if frames := s.r.stubFrames(address); len(frames) > 0 {
		return frames[0].Function
	}
	return ""
}

// Frames is as ResolveAddresses, and is quickest for whole functions. Addresses may share their frames.
func (s *Survey) Frames(addresses []object.Address) ([][]Frame, error) {
	f, frames := s.r.file, make([][]Frame, len(addresses))
	f.Limit.Allow(resolveTime)
	var (
		native  []object.Address
		indexes []int
		current goFunction
	)
	for i, address := range addresses {
		if f.golang != nil && current.moveTo(f.golang, address) {
			frames[i] = current.frames(uint64(address - current.start))
		} else {
			native, indexes = append(native, address), append(indexes, i)
		}
	}
	if f.Limit.Spent() {
		return frames, s.r.tooSlow()
	}
	found, err := s.r.resolve(native)
	clear(s.r.known)
	for i, index := range indexes {
		frames[index] = found[i]
	}
	return frames, err
}

// A goFunction has the tables of one function decoded, since each lookup in them starts from the top.
type goFunction struct {
	table                 *goTable
	fn                    goFunc
	start                 object.Address
	files, lines, inlines []valueRun
	known                 map[[3]int32][]Frame
}

// A valueRun is a value of a pc-value table, which holds up to end.
type valueRun struct {
	end   uint64
	value int32
}

func (t *goTable) runs(table uint64) (runs []valueRun) {
	last := valueRun{value: -1}
	for c := t.values.At(table); table != 0 && len(runs) < maxFunctionSize; runs = append(runs, last) {
		zigzag := uint32(c.ULEB())
		if c.Failed() || zigzag == 0 && last.end > 0 {
			break
		}
		last = valueRun{last.end + c.ULEB()*t.quantum, last.value + int32(-(zigzag&1)^zigzag>>1)}
	}
	return runs
}

// valueIn is as valueSince.
func valueIn(runs []valueRun, pc uint64) (value int32, since uint64) {
	i := sort.Search(len(runs), func(i int) bool { return runs[i].end > pc })
	switch i {
	case len(runs):
		return -1, 0
	case 0:
		return runs[0].value, 0
	}
	return runs[i].value, runs[i-1].end
}

// moveTo reports whether the address is in a Go function.
func (g *goFunction) moveTo(t *goTable, address object.Address) bool {
	if uint64(address-g.start) < g.fn.size {
		return true
	}
	fn, pc, ok := t.find(address)
	if ok {
		*g = goFunction{t, fn, address - object.Address(pc), t.runs(fn.fileTable), t.runs(fn.lineTable), nil, map[[3]int32][]Frame{}}
	}
	if ok && fn.hasInlineTree {
		g.inlines = t.runs(fn.inlineTable)
	}
	return ok
}

func (g *goFunction) frames(pc uint64) []Frame {
	// See strayedFrom.
	index, start := valueIn(g.inlines, pc)
	_, sameLine := valueIn(g.lines, pc)
	if _, sameFile := valueIn(g.files, pc); index < 0 && max(sameLine, sameFile) < start {
		pc = start - 1
	}
	return g.chain(pc, maxInlineDepth)
}

func (g *goFunction) chain(pc uint64, depth int) []Frame {
	index, _ := valueIn(g.inlines, pc)
	file, _ := valueIn(g.files, pc)
	line, _ := valueIn(g.lines, pc)
	key := [3]int32{index, file, line}
	if frames, known := g.known[key]; known || depth == 0 {
		return frames
	}
	call, outer := goCall{id: g.fn.id, name: g.fn.name, startLine: g.fn.startLine}, []Frame(nil)
	if index >= 0 {
		var ok bool
		if call, ok = g.table.inlinedCall(g.fn, uint64(index)); !ok {
			return nil
		}
		outer = g.chain(call.parentPC, depth-1)
	}
	frame := g.table.frameOf(g.fn, call, file, line)
	// No offset in DWARF has the top bit.
	frame.Copy = 1<<63 | g.fn.entry<<24 | uint64(index+1)
	g.known[key] = slices.Concat([]Frame{frame}, outer)
	return g.known[key]
}

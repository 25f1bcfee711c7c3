package live

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/internal/process"
)

// A goroutine puts derived counts off only while it is between two sites: when it runs, or
// was taken off its thread without asking. Then it is within a few frames of the top of
// its stack, since deeper calls are opaque. A function's sites go wherever it is
// inlined, so the sites in those frames' machine code name every function that it can be in.

// goroutines are those that may be between two sites.
type goroutines struct {
	// stacks has runtime addresses, among which are those of each one's top frames.
	stacks   [][]uint64
	unplaced uint64
}

const mostFrames = 56

// goroutinesAtEnd is for a process that is gone, with its code.
func (s *slabs) goroutinesAtEnd(head image.RegionHead) (count uint64) {
	if s.threadTable == nil || head.EverShared > 0 {
		return head.Goroutines
	}
	for slab := range s.threadsUsed() {
		if isAwake(s.sequence(slab)) && s.threadTable.Threads[slab].Running != 0 {
			count++
		}
	}
	for _, taken := range s.threadTable.Taken {
		count += uint64(bits.OnesCount64(taken))
	}
	return count + uint64(s.threadTable.Unplaced)
}

// goroutinesIn copies what it needs, so that the rest can wait until after the pause.
func (t *target) goroutinesIn(p *pause) (found goroutines) {
	switch {
	case t.threadTable == nil:
		return goroutines{unplaced: p.head.Goroutines}
	case t.traits&image.Derives == 0:
		return found
	case !p.Gated || t.traits&image.SitesApart != 0:
		return goroutines{unplaced: t.goroutinesAtEnd(p.head)}
	}
	found.unplaced = uint64(atomic.LoadUint32(&t.threadTable.Unplaced))
	for i := range t.threadTable.Taken {
		for taken := atomic.LoadUint64(&t.threadTable.Taken[i]); taken != 0; taken &= taken - 1 {
			var stack []uint64
			for _, offset := range t.threadTable.Calls[64*i+bits.TrailingZeros64(taken)] {
				if offset != 0 {
					stack = append(stack, t.threadTable.Text+uint64(offset))
				}
			}
			found.stacks = append(found.stacks, stack)
		}
	}
	memory := &words{read: t.readMemory, pages: map[uint64]*[image.PageSize]byte{}}
	for slab, thread := range p.owners {
		if slab <= 0 || !isAwake(t.sequence(slab)) {
			continue
		}
		p.Progress()
		if stack, whole := t.stackOf(thread, t.threadTable.Threads[slab], memory); whole {
			found.stacks = append(found.stacks, stack)
		} else {
			found.unplaced++
		}
	}
	return found
}

// stackOf reads the top of the goroutine that a stopped thread runs.
func (t *target) stackOf(thread process.Thread, entry image.Thread, memory *words) (stack []uint64, whole bool) {
	stack = []uint64{thread.PC}
	if entry.Running == 0 {
		return stack, true // the scheduler runs timers
	}
	g := memory.at(entry.Current)
	if g == 0 { // it is about to be
		g = entry.Running
	}
	own, system := memory.stackOf(g), memory.stackOf(entry.G0)
	sp, bp := thread.SP, thread.BP
	if !own.holds(sp) {
		if !system.holds(sp) { // a signal handler
			return nil, false
		}
		// What a goroutine has saved may be stale, as in the vDSO. There the frame pointers lead back to it.
		for i := 0; i < mostFrames && system.holds(bp); i++ {
			bp = memory.at(bp)
		}
		if sp = memory.at(g + uint64(t.threadTable.SavedSP)); !own.holds(bp) && own.holds(sp) {
			bp = memory.at(g + uint64(t.threadTable.SavedBP))
		} else if !own.holds(bp) {
			return nil, false
		} else if !own.holds(sp) {
			sp = bp
		}
		stack = append(stack, memory.at(g+uint64(t.threadTable.SavedPC)))
	}
	// A function without a frame hides its caller from the frame pointers. Its return
	// address is then beside the stack pointer, or the frames that a preemption added.
	const frameless = 3
	stack = append(stack, memory.at(sp), memory.at(sp+8))
	for below, depth := uint64(0), 0; bp != 0 && depth < mostFrames; below, bp, depth = bp, memory.at(bp), depth+1 {
		if bp <= below || !own.holds(bp) {
			return nil, false
		}
		if stack = append(stack, memory.at(bp+8)); depth < frameless {
			stack = append(stack, memory.at(bp+16), memory.at(bp+24))
		}
	}
	return stack, !memory.failed
}

// words reads a paused process's memory, a page at a time.
type words struct {
	read   func(b []byte, address uint64) error
	pages  map[uint64]*[image.PageSize]byte
	failed bool
}

func (w *words) at(address uint64) uint64 {
	start := address &^ (image.PageSize - 1)
	if w.pages[start] == nil {
		w.pages[start] = new([image.PageSize]byte)
		w.failed = w.read(w.pages[start][:], start) != nil || w.failed
	}
	return binary.LittleEndian.Uint64(w.pages[start][address&^7-start:])
}

type stackBounds struct{ low, high uint64 }

// stackOf reads the first field of a g.
func (w *words) stackOf(g uint64) stackBounds { return stackBounds{w.at(g), w.at(g + 8)} }

func (b stackBounds) holds(address uint64) bool { return b.low <= address && address < b.high }

// place finds the functions that goroutines may be in.
func (t *target) place(found goroutines) table.InFlight {
	inFlight := table.InFlight{Anywhere: found.unplaced, In: map[int]uint64{}}
	var err error
	for _, stack := range found.stacks {
		var functions []int
		for i := 0; i < len(stack) && err == nil; i++ {
			var around []int
			around, err = t.functionsAround(stack[i])
			functions = append(functions, around...)
		}
		if err != nil {
			inFlight.Anywhere++
			continue
		}
		slices.Sort(functions)
		for _, function := range slices.Compact(functions) {
			inFlight.In[function]++
		}
	}
	return inFlight
}

// machineCode is the program's compiled functions.
type machineCode struct {
	// starts has each one's address, and then the end of the last.
	starts []image.Address
	// holds has, for those that were looked at, the functions whose sites they hold.
	holds map[int][]int
}

// functionsAround returns those with a site in the compiled function that holds a runtime address.
func (t *target) functionsAround(address uint64) ([]int, error) {
	if err := t.readMachineCode(); err != nil {
		return nil, err
	}
	starts := t.code.starts
	next, _ := slices.BinarySearch(starts, image.Address(address-t.bias)+1)
	if next == 0 || next == len(starts) {
		return nil, nil
	}
	if functions, known := t.code.holds[next]; known {
		return functions, nil
	}
	l, err := t.functionLayout()
	if err != nil {
		return nil, err
	}
	first, _ := slices.BinarySearch(t.table.Sites, starts[next-1])
	end, _ := slices.BinarySearch(t.table.Sites, starts[next])
	var functions []int
	for _, site := range t.table.Sites[first:end] {
		var code [image.SiteSize]byte
		if err := t.readMemory(code[:], uint64(site)+t.bias); err != nil {
			return nil, err
		}
		if !t.table.Inspect(site, code[:]).Intact {
			return nil, image.ErrDamaged
		}
		if function := l.owners[t.table.CounterAt(site, code[:])]; function >= 0 {
			functions = append(functions, int(function))
		}
	}
	slices.Sort(functions)
	t.code.holds[next] = slices.Clip(slices.Compact(functions))
	return t.code.holds[next], nil
}

func (t *target) readMachineCode() error {
	if t.code != nil {
		return nil
	}
	const entrySize, most = 8, 1 << 22
	count := t.threadTable.FunctionCount
	if count > most {
		return image.ErrDamaged
	}
	entries := make([]byte, count*entrySize)
	if err := t.readMemory(entries, t.threadTable.Functions); err != nil {
		return err
	}
	starts := make([]image.Address, 0, count)
	for entry := range slices.Chunk(entries, entrySize) {
		starts = append(starts, image.Address(t.threadTable.Text-t.bias)+image.Address(binary.LittleEndian.Uint32(entry)))
	}
	if !slices.IsSorted(starts) {
		return image.ErrDamaged
	}
	t.code = &machineCode{starts, map[int][]int{}}
	return nil
}

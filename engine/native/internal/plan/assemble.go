package plan

import (
	"encoding/binary"
	"slices"

	"github.com/branchd/branchd/engine/native/internal/code"
)

// An assembler writes a copy as if it lay where the original does.
type assembler struct {
	out  []byte
	runs Map
	// labels has the place of each that has been marked.
	labels []code.Offset
	links  []link
	// outward and counters are as in a Plan.
	outward, counters []code.Offset
	// short says which of the links from firstShort on are known to be near.
	short      []bool
	firstShort int
}

type label int32

// A link is a jump whose distance can be written once all code has its place.
type link struct {
	end     code.Offset
	to      label
	isShort bool
}

// A jump's condition is always, or conditional and the low bits of its opcode.
const always, conditional = 0, 16

func (a *assembler) here() code.Offset { return code.Offset(len(a.out)) }

func (a *assembler) put(bytes ...byte) { a.out = append(a.out, bytes...) }

func (a *assembler) put32(n code.Offset) { a.out = binary.LittleEndian.AppendUint32(a.out, uint32(n)) }

func (a *assembler) mark(l label) { a.labels[l] = a.here() }

// stands says where a thread goes that is moved out of what follows.
func (a *assembler) stands(original Place) { a.runs.add(a.here(), original) }

// refer has a field of the last instruction name a place in the original.
func (a *assembler) refer(field, place code.Offset) {
	binary.LittleEndian.PutUint32(a.out[field:], uint32(place-a.here()))
	a.outward = append(a.outward, field)
}

func (a *assembler) longJump(condition int) {
	if condition == always {
		a.put(0xe9, 0, 0, 0, 0) // jmp
	} else {
		a.put(0x0f, 0x80|byte(condition-conditional), 0, 0, 0, 0)
	}
}

func (a *assembler) branchOut(condition int, place code.Offset) {
	a.longJump(condition)
	a.refer(a.here()-4, place)
}

func (a *assembler) branch(condition int, to label) {
	n := len(a.links) - a.firstShort
	isShort := n < len(a.short) && a.short[n]
	switch {
	case !isShort:
		a.longJump(condition)
	case condition == always:
		a.put(0xeb, 0) // jmp
	default:
		a.put(0x70|byte(condition-conditional), 0)
	}
	a.links = append(a.links, link{a.here(), to, isShort})
}

func (a *assembler) increment(counter int32) {
	a.put(0x65, 0x48, 0xff, 0x04, 0x25) // incq %gs:offset
	a.counters = append(a.counters, a.here())
	a.put32(code.Offset(8 * counter))
}

func (a *assembler) belowRedZone(write func()) {
	a.put(0x48, 0x8d, 0x64, 0x24, 0x80) // lea -128(%rsp), %rsp
	write()
	a.put(0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0) // lea 128(%rsp), %rsp
}

// shortening writes some code twice. Jumps within it that were near the first time can only be nearer the second.
func (a *assembler) shortening(write func()) {
	before, lastRun := *a, slices.Clone(a.runs[max(len(a.runs)-1, 0):])
	write()
	a.short, a.firstShort = a.short[:0], len(before.links)
	for _, l := range a.links[a.firstShort:] {
		// The label of code that is yet to come is 0.
		to := a.labels[l.to]
		a.short = append(a.short, to > 0 && to >= before.here() && code.Offset(int8(to-l.end)) == to-l.end)
	}
	a.out, a.links, a.outward, a.counters = a.out[:len(before.out)], a.links[:len(before.links)], a.outward[:len(before.outward)], a.counters[:len(before.counters)]
	a.runs = append(a.runs[:len(before.runs)-len(lastRun)], lastRun...)
	write()
	a.short = a.short[:0]
}

func (a *assembler) resolve() {
	for _, l := range a.links {
		if distance := a.labels[l.to] - l.end; l.isShort {
			a.out[l.end-1] = byte(distance)
		} else {
			binary.LittleEndian.PutUint32(a.out[l.end-4:], uint32(distance))
		}
	}
}

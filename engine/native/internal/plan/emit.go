package plan

import (
	"encoding/binary"
	"slices"

	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/internal/object/x86"
)

// Table lists all its functions, with their counters.
func (p *Plan) Table() []Function {
	all := make([]Function, len(p.Functions))
	for i, f := range p.Functions {
		all[i] = Function{Span: f.Span, LeftOut: f.LeftOut, CallsUnknown: !p.countsCalls[i]}
		for _, in := range p.Code[f.First:f.Limit] {
			if in.Kind == x86.Conditional && f.LeftOut == "" {
				all[i].Jumps = append(all[i].Jumps, in.At)
			} else if in.Kind == x86.Conditional {
				all[i].Uncounted++
			}
		}
	}
	return all
}

type emitter struct {
	*Plan
	// Copy is nearer than the plan's Text, so Bytes are the copy's.
	Copy
	counter int // the next
	// labels has each instruction's copy, and entries each function's counter of entries.
	labels, entries []code.Offset
	// sole has, for an instruction that only one conditional jump leads to, that jump.
	sole map[int32]int32
	// counters has the counter of each of those jumps for when it is taken, and landings where that is counted.
	counters map[int32]int
	landings map[int32]code.Offset
	links    []link
	// late holds what goes after the function at hand, out of the way of its likely path.
	late []func()
}

// A link is a distance that can be written once all code has its place.
type link struct {
	at   code.Offset
	kind linkKind
	to   int32
}

type linkKind uint8

const (
	toLabel linkKind = iota
	toEntry
	toLanding
)

// Emit writes the copy for a place, with counters from a number on. Its size is the same for all places.
func (p *Plan) Emit(at code.Offset, firstCounter int) *Copy {
	e := &emitter{
		Plan: p, Copy: Copy{At: at, Bytes: make([]byte, 0, 2*len(p.Bytes))}, counter: firstCounter,
		labels: make([]code.Offset, len(p.Code)), entries: make([]code.Offset, len(p.Functions)), landings: map[int32]code.Offset{},
	}
	e.findSoleJumps()
	for f := range p.Functions {
		if p.Functions[f].LeftOut == "" {
			e.function(f)
		}
	}
	e.Outward.add(Run{From: e.here(), Kind: Nowhere})
	for _, l := range e.links {
		to := e.landings[l.to]
		if l.kind == toLabel {
			to = e.labels[l.to]
		} else if l.kind == toEntry {
			to = e.entries[l.to]
		}
		binary.LittleEndian.PutUint32(e.Bytes[l.at:], uint32(to-l.at-4))
	}
	e.writePads()
	return &e.Copy
}

// findSoleJumps finds where a count of taken can go just before the target, and so needs no jump of its own.
func (e *emitter) findSoleJumps() {
	e.sole, e.counters = map[int32]int32{}, map[int32]int{}
	counter := e.counter
	for i := range int32(len(e.Code)) {
		in := &e.Code[i]
		if !e.Counted(i) {
			continue
		}
		if e.Starts(i) {
			counter++
		}
		if in.Kind != x86.Conditional {
			continue
		}
		if _, has := e.sole[in.To]; !has && e.Counted(in.To) && !e.Starts(in.To) && !e.fallsInto(in.To) {
			e.sole[in.To], e.counters[i] = i, counter
		}
		counter += 2
	}
}

// fallsInto reports whether the copy of an instruction is reached from the one before it.
func (e *emitter) fallsInto(i int32) bool {
	for i--; !e.Starts(i) && e.Code[i].Is(code.Padding) && !e.Code[i].Is(code.Entry|code.JumpTarget); i-- {
	}
	return e.Code[i].GoesOn()
}

func (e *emitter) here() code.Offset { return code.Offset(len(e.Bytes)) }

func (e *emitter) put(bytes ...byte) { e.Bytes = append(e.Bytes, bytes...) }

func (e *emitter) put32(n code.Offset) {
	e.Bytes = binary.LittleEndian.AppendUint32(e.Bytes, uint32(n))
}

func (e *emitter) stands(original code.Offset, kind RunKind) {
	e.Outward.add(Run{e.here(), original, kind})
}

func (e *emitter) function(index int) {
	f := &e.Functions[index]
	for e.here()%16 != 0 {
		e.put(0xcc) // int3
	}
	e.entries[index] = e.here()
	e.count(e.counter, f.First, f.Start)
	e.counter++
	for i := f.First; i < f.Limit; i++ {
		if jump, has := e.sole[i]; has {
			e.landings[jump] = e.here()
			e.count(e.counters[jump], i, e.Code[i].At)
		}
		e.instruction(i)
	}
	if last := f.Limit - 1; e.Code[last].GoesOn() {
		e.jump(last, e.Next(last), f.End)
	}
	e.Inward.add(Run{From: f.End, Kind: Nowhere})
	for _, write := range e.late {
		write()
	}
	e.late = e.late[:0]
}

func (e *emitter) instruction(i int32) {
	in := &e.Code[i]
	e.labels[i] = e.here()
	e.stands(in.At, Alike)
	e.Inward.add(Run{in.At, e.here(), Alike})
	switch {
	case in.Kind == x86.Conditional:
		e.conditional(i)
	case in.Kind == x86.Jump:
		e.put(0xe9) // jmp
		e.distance(i, in.To, in.Target)
	case in.Calls() || in.Kind == x86.Trap && !in.Is(code.Padding):
		e.put(0xe9) // jmp
		e.distance(i, -1, in.At)
	default:
		e.put(e.Text.Bytes[in.At:in.End()]...)
		if in.Reference != 0 {
			binary.LittleEndian.PutUint32(e.Bytes[e.labels[i]+code.Offset(in.Reference):], uint32(in.Target-e.At-e.here()))
		}
	}
}

func (e *emitter) conditional(i int32) {
	in, counter := &e.Code[i], e.counter
	e.counter += 2
	taken := func() {
		e.count(counter, in.To, in.Target)
		e.jump(i, in.To, in.Target)
	}
	_, isSole := e.counters[i]
	if !isSole && in.Target <= in.At && e.Functions[in.Function].Holds(in.Target) { // a loop, which mostly goes round
		e.put(0x70|byte(in.Condition^1), 0) // the opposite jump, over the next two
		from := e.here()
		taken()
		e.Bytes[from-1] = byte(e.here() - from)
	} else {
		e.put(0x0f, 0x80|byte(in.Condition))
		e.link(toLanding, i)
		if !isSole {
			e.late = append(e.late, func() { e.landings[i] = e.here(); taken() })
		}
	}
	e.count(counter+1, e.Next(i), in.End())
}

// jump goes from an instruction's function to a place, and to the instruction there or -1.
func (e *emitter) jump(from, to int32, place code.Offset) {
	e.stands(place, Alike)
	e.put(0xe9) // jmp
	e.distance(from, to, place)
}

func (e *emitter) distance(from, to int32, place code.Offset) {
	switch {
	case !e.Counted(to):
		e.put32(place - e.At - e.here() - 4)
	case e.Starts(to) && e.Code[to].Function != e.Code[from].Function:
		e.link(toEntry, e.Code[to].Function)
	default:
		e.link(toLabel, to)
	}
}

func (e *emitter) link(kind linkKind, to int32) {
	e.links = append(e.links, link{e.here(), kind, to})
	e.put32(0)
}

// count adds one to a counter on the way to a place, and to the instruction there or -1.
func (e *emitter) count(counter int, to int32, place code.Offset) {
	e.stands(place, Counting)
	saves, hasRedZone := e.NeedsFlagsAt(to, place), to < 0 || e.Functions[e.Code[to].Function].Name == ""
	if saves {
		if hasRedZone {
			e.put(0x48, 0x8d, 0x64, 0x24, 0x80) // lea -128(%rsp), %rsp
			e.stands(place, Saving)
		}
		e.put(0x50) // push %rax
		e.stands(place, Saving)
		e.put(0x9f, 0x0f, 0x90, 0xc0) // lahf; seto %al
	}
	e.put(0x65, 0x48, 0xff, 0x04, 0x25) // incq %gs:offset
	e.put32(code.Offset(8 * counter))
	if saves {
		e.put(0x04, 0x7f, 0x9e, 0x58) // add $127, %al; sahf; pop %rax
		if hasRedZone {
			e.put(0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0) // lea 128(%rsp), %rsp
		}
	}
}

func (e *emitter) writePads() {
	patch := func(at code.Offset, bytes []byte) {
		e.Pads = append(e.Pads, Patch{at, slices.Clip(e.Text.Bytes[at : int(at)+len(bytes)]), bytes})
	}
	far := func(opcode byte, at, to code.Offset) {
		patch(at, binary.LittleEndian.AppendUint32([]byte{opcode}, uint32(e.At+to-at-long)))
	}
	for _, pad := range e.pads {
		in, to := &e.Code[pad.instruction], e.labels[pad.instruction]
		if pad.counts {
			to = e.entries[in.Function]
		}
		if far(0xe9, pad.slot, to); pad.slot != in.At {
			patch(in.At, []byte{0xeb, byte(pad.slot - in.At - short)})
		}
	}
	for i, in := range e.Code {
		inOnePage := e.Address(in.At)%pageSize <= pageSize-long
		if in.Kind == x86.Call && in.Size == long && inOnePage && e.Counted(int32(i)) && e.Counted(in.To) && e.Starts(in.To) {
			far(0xe8, in.At, e.entries[e.Code[in.To].Function])
		}
	}
	sortPatches(e.Pads)
}

package plan

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/internal/object/x86"
)

type emitter struct {
	*flow
	assembler
	options Options
	// ways has, for each function, the counted ways that come into its instructions by a pad or a jump of its own.
	ways map[int32][]way
	// inLine has the way that is counted just before an instruction, and so needs no jump of its own.
	inLine map[int32]way
	// late holds the ways that are counted after the function at hand.
	late []way
}

// A way is an edge on its way to a place, and to the instruction there or -1.
type way struct {
	edge, from, to int32
	place          code.Offset
	// start is the label of its counter.
	start label
}

// Each instruction has three labels: its copy, the counter of its pad, and that of its taken way.
// Each function has three more.
func (e *emitter) copyOf(i int32) label      { return label(i) }
func (e *emitter) padded(i int32) label      { return label(len(e.Code)) + label(i) }
func (e *emitter) takenFrom(i int32) label   { return label(len(e.Code)+len(e.Code)) + label(i) }
func (e *emitter) entry(index int32) label   { return label(3*len(e.Code)) + label(3*index) }
func (e *emitter) check(index int32) label   { return e.entry(index) + 1 }
func (e *emitter) handler(index int32) label { return e.entry(index) + 2 }

func emit(f *flow, o Options) *Plan {
	e := &emitter{flow: f, options: o, ways: map[int32][]way{}, inLine: map[int32]way{}}
	e.labels, e.out = make([]code.Offset, e.entry(int32(len(f.Functions)))), make([]byte, 0, len(f.Bytes)*3/2)
	for _, pad := range f.pads {
		if w, counted := e.padWay(pad); counted {
			index := f.Code[w.to].Function
			e.ways[index] = append(e.ways[index], w)
		}
	}
	order := e.hottestFirst()
	for _, index := range order {
		e.function(index)
	}
	for _, index := range order {
		e.callOnSignal(index)
	}
	e.stands(Place{Kind: Nowhere})
	e.resolve()
	return &Plan{
		Table: Table{Functions: e.functions(), Graph: e.Graph, Outward: e.runs, Inward: e.inward()},
		bytes: e.out, outward: e.outward, counters: e.counters, pads: e.patches(),
	}
}

// hottestFirst keeps what runs together in few pages, and so its counters too.
func (e *emitter) hottestFirst() (order []int32) {
	for index, f := range e.Functions {
		if f.LeftOut == "" {
			order = append(order, int32(index))
		}
	}
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(e.heat.functions[b], e.heat.functions[a]) })
	return order
}

func (e *emitter) padWay(p pad) (w way, counted bool) {
	i := p.instruction
	edge, leads := e.padEdges[e.ahead[i]]
	return way{edge, i, i, e.Code[i].At, e.padded(i)}, !p.counts && leads && e.counted[edge]
}

func (e *emitter) takenWay(i int32) way {
	return way{2 * (e.ahead[i] - 1), i, e.Code[i].To, e.Code[i].Target, e.takenFrom(i)}
}

// checksForSignal reports whether a function looks out for being a signal's handler. Go has a hook for that.
func (e *emitter) checksForSignal(index int32) bool {
	f := &e.Functions[index]
	return e.options.Restorer != 0 && f.Name == "" && e.states[f.First]&counting != 0 && !e.Code[f.First].Is(code.NeedsFlags)
}

const checkSize = 13

func (e *emitter) function(index int32) {
	f := &e.Functions[index]
	clear(e.inLine)
	ways := e.ways[index]
	for i := f.First; i < f.Limit; i++ {
		if e.Code[i].Kind == x86.Conditional && e.counted[e.takenWay(i).edge] {
			ways = append(ways, e.takenWay(i))
		}
	}
	for _, w := range ways {
		if other, has := e.inLine[w.to]; f.First < w.to && w.to < f.Limit && !e.fallsInto(w.to) && (!has || e.weights[w.edge] > e.weights[other.edge]) {
			e.inLine[w.to] = w
		}
	}
	lead := code.Offset(0)
	if e.checksForSignal(index) {
		lead = checkSize
	}
	for (e.here()+lead)%16 != 0 {
		e.stands(Place{Kind: Nowhere})
		e.put(0xcc) // int3
	}
	if e.mark(e.check(index)); lead > 0 {
		e.stands(Place{At: f.Start, Kind: Entering})
		e.put(0x81, 0x3c, 0x24) // cmpl $restorer, (%rsp)
		e.put32(code.Offset(e.options.Restorer))
		e.branch(conditional|4, e.handler(index)) // je
	}
	e.shortening(func() { e.body(index) })
}

func (e *emitter) body(index int32) {
	f := &e.Functions[index]
	e.mark(e.entry(index))
	e.count(way{edge: e.entryEdge(index), from: f.First, to: f.First, place: f.Start})
	e.late = slices.DeleteFunc(append(e.late[:0], e.ways[index]...), func(w way) bool { return e.inLine[w.to] == w })
	for i := f.First; i < f.Limit; i++ {
		if e.states[i]&unreached != 0 {
			continue
		}
		if e.Code[i].Is(code.JumpTarget) || e.states[i]&anchor != 0 {
			if w, has := e.inLine[i]; has {
				e.mark(w.start)
				e.count(w)
			}
		}
		e.instruction(i)
	}
	if last := f.Limit - 1; e.Code[last].GoesOn() && e.states[last]&unreached == 0 {
		e.goOn(way{from: last, to: e.Next(last), place: f.End})
	}
	for _, w := range e.late {
		e.mark(w.start)
		e.count(w)
		e.goOn(w)
	}
}

func (e *emitter) instruction(i int32) {
	in := &e.Code[i]
	e.mark(e.copyOf(i))
	e.stands(Place{in.At, Alike, e.ahead[i]})
	switch {
	case in.Kind == x86.Conditional:
		e.conditional(i)
	case in.Kind == x86.Jump:
		e.jump(always, way{from: i, to: in.To, place: in.Target})
	case in.Calls() || in.Kind == x86.Trap && !in.Is(code.Padding):
		e.branchOut(always, in.At)
	default:
		start := e.here()
		if e.put(e.Bytes[in.At:in.End()]...); in.Reference != 0 {
			e.refer(start+code.Offset(in.Reference), in.Target)
		}
	}
}

func (e *emitter) conditional(i int32) {
	in, taken := &e.Code[i], e.takenWay(i)
	condition := conditional | int(in.Condition)
	switch {
	case !e.counted[taken.edge]:
		e.jump(condition, taken)
	case e.inLine[taken.to] == taken:
		e.branch(condition, taken.start)
	case e.weights[taken.edge] > e.weights[taken.edge+1]:
		e.put(0x70|byte(in.Condition^1), 0) // the opposite jump, over the next two
		from := e.here()
		e.count(taken)
		e.goOn(taken)
		e.out[from-1] = byte(e.here() - from)
	default:
		e.branch(condition, taken.start)
		e.late = append(e.late, taken)
	}
	e.count(way{edge: taken.edge + 1, from: i, to: e.Next(i), place: in.End()})
}

// onWay says that what follows is on a way. One that has a function's entry yet to count cannot be moved.
func (e *emitter) onWay(w way, kind RunKind) {
	if e.Counted(w.to) && e.leaves(w.from, w.to) {
		kind = Busy
	}
	e.stands(Place{w.place, kind, e.nodeAfter(w.from, w.to)})
}

// goOn adds a jump that the original does not have.
func (e *emitter) goOn(w way) {
	e.onWay(w, Alike)
	e.jump(always, w)
}

func (e *emitter) jump(condition int, w way) {
	switch {
	case !e.Counted(w.to):
		e.branchOut(condition, w.place)
	case e.leaves(w.from, w.to):
		e.branch(condition, e.entry(e.Code[w.to].Function))
	case e.callsUntouched(w.to):
		e.branchOut(condition, w.place)
	default:
		e.branch(condition, e.copyOf(w.to))
	}
}

// count adds one to a way's counter, if it has one.
func (e *emitter) count(w way) {
	if !e.counted[w.edge] {
		return
	}
	edge := &e.Edges[w.edge]
	if edge.Counter < 0 {
		edge.Counter = int32(e.Counters)
		e.Counters++
	}
	if !e.NeedsFlagsAt(w.to, w.place) {
		e.onWay(w, Counting)
		e.increment(edge.Counter)
		return
	}
	e.onWay(w, Saving)
	save := func() {
		e.put(0x50, 0x9f, 0x0f, 0x90, 0xc0) // push %rax; lahf; seto %al
		e.increment(edge.Counter)
		e.put(0x04, 0x7f, 0x9e, 0x58) // add $127, %al; sahf; pop %rax
	}
	if isGo := e.Functions[e.Code[w.from].Function].Name != ""; isGo {
		save()
	} else {
		e.belowRedZone(save)
	}
}

// StackWhileSaving is how far an increment that keeps the flags has lowered the stack pointer, when some of its bytes have run.
func StackWhileSaving(done, size code.Offset) (lower int32) {
	const lea, bare = 5, 18
	if size > bare && done > 0 {
		lower, done = 128, done-lea
	}
	if 0 < done && done < bare {
		lower += 8
	}
	return lower
}

// callOnSignal is far from the function, as it seldom runs.
func (e *emitter) callOnSignal(index int32) {
	if e.checksForSignal(index) {
		e.mark(e.handler(index))
		e.stands(Place{At: e.Functions[index].Start, Kind: Busy})
		e.belowRedZone(func() {
			e.put(0xe8) // call
			e.put32(e.options.OnSignal - e.here() - 4)
		})
		e.branch(always, e.entry(index))
	}
}

func (e *emitter) functions() []Function {
	all := make([]Function, len(e.Functions))
	for i, f := range e.Functions {
		all[i] = Function{Span: f.Span, LeftOut: f.LeftOut, Unchosen: f.Unchosen, CallsUnknown: !e.countsCalls[i]}
		all[i].SeesSignals = f.LeftOut == "" && e.checksForSignal(int32(i))
		for _, in := range e.Code[f.First:f.Limit] {
			if in.Kind == x86.Conditional && f.LeftOut == "" {
				all[i].Jumps = append(all[i].Jumps, in.At)
			} else if in.Kind == x86.Conditional {
				all[i].Uncounted++
			}
		}
	}
	return all
}

func (e *emitter) inward() (m Map) {
	var slots []code.Offset
	for _, pad := range e.pads {
		if pad.slot != e.Code[pad.instruction].At {
			slots = append(slots, pad.slot)
		}
	}
	slices.Sort(slots)
	for i := range int32(len(e.Code)) {
		in := &e.Code[i]
		if !e.Counted(i) || e.states[i]&unreached != 0 {
			continue
		}
		to := Place{e.labels[e.copyOf(i)], Alike, e.ahead[i]}
		if e.states[i]&counting != 0 {
			to.Kind = Entering
		}
		m.add(in.At, to)
		end := in.End()
		for ; len(slots) > 0 && slots[0] < end; slots = slots[1:] {
			if slots[0] > in.At {
				m.add(slots[0], Place{Kind: Nowhere})
			}
		}
		m.add(end, Place{Kind: Nowhere})
	}
	return m
}

func (e *emitter) patches() (all []Patch) {
	patch := func(at code.Offset, bytes []byte) {
		all = append(all, Patch{at, slices.Clip(e.Bytes[at : int(at)+len(bytes)]), bytes})
	}
	far := func(opcode byte, at code.Offset, to label) {
		patch(at, binary.LittleEndian.AppendUint32([]byte{opcode}, uint32(e.labels[to])))
	}
	for _, pad := range e.pads {
		in, to := &e.Code[pad.instruction], e.copyOf(pad.instruction)
		if w, counted := e.padWay(pad); counted {
			to = w.start
		} else if pad.counts {
			to = e.check(in.Function)
		}
		if far(0xe9, pad.slot, to); pad.slot != in.At {
			patch(in.At, []byte{0xeb, byte(pad.slot - in.At - short)})
		}
	}
	for i, in := range e.Code {
		inOnePage := e.Address(in.At)%pageSize <= pageSize-long
		if in.Kind == x86.Call && in.Size == long && inOnePage && e.Counted(int32(i)) && e.Counted(in.To) && e.Starts(in.To) {
			far(0xe8, in.At, e.entry(e.Code[in.To].Function))
		}
	}
	return all
}

package unwind

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
)

// musl and much assembly have neither tables nor frame pointers. There the rule is worked out
// from the code: follow it to a return, and note what it does to the stack on the way.

const (
	// runUp is how far before an address decoding starts. By then it has fallen into step.
	runUp = 96
	// mostSteps bounds the instructions that one inference looks at.
	mostSteps = 1500
	// largestHole in a table is more than all of musl. A larger one is generated code that a
	// runtime has built in, as V8 does, which keeps frame pointers and rules of its own.
	largestHole = 1 << 20
)

// Infer is RuleAt for code that no table covers. It gives NoRule if it finds no way to a return.
func (t *Table) Infer(address object.Address) (rule Rule, until object.Address) {
	if t.arch == nil || t.eh.spacing(address) > largestHole {
		return Rule{}, math.MaxUint64
	}
	if t.arch == ARM64 {
		return t.inferARM64(address)
	}
	if _, next := t.find(address); t.isPadding(address, next) {
		return Frameless, next // it runs only on the way into the next function
	}
	t.file.Limit.Allow(lookupTime)
	first, found := t.instructionAround(address)
	if !found {
		return Rule{}, address + 1
	}
	if t.startsUp(first) {
		return Rule{Kind: Outermost}, first.Next()
	}
	last := first
	for steps := 0; steps < 64 && keepsRule(last); steps++ {
		next, ok := t.instructionAt(last.Next())
		if !ok || next.Kind == x86.IndirectCall {
			break
		}
		last = next
	}
	return t.search(first.Address), last.Next()
}

// isPadding reports whether some code only aligns what follows it.
func (t *Table) isPadding(from, to object.Address) bool {
	const widestAlignment = 64
	if to-from >= widestAlignment {
		return false
	}
	for from < to {
		in, ok := t.instructionAt(from)
		if !ok || !in.IsPadding() {
			return false
		}
		from = in.Next()
	}
	return from == to
}

func (t *Table) instructionAt(address object.Address) (x86.Instruction, bool) {
	const longest = 15
	code := t.file.LoadedAt(address).Slice(0, longest)
	return x86.First(code.At(0).Bytes(code.Size()), address)
}

func (t *Table) instructionAround(address object.Address) (in x86.Instruction, found bool) {
	for at := address - min(address, runUp); at <= address; {
		if in, found = t.instructionAt(at); found {
			at = in.Next()
		} else {
			at++
		}
	}
	return in, found
}

// keepsRule reports whether the next instruction has the same rule.
func keepsRule(in x86.Instruction) bool {
	var w way
	w.follow(in.Bytes)
	return w == way{} && (in.Kind == x86.Other || in.Kind == x86.Conditional)
}

// startsUp knows how a C library runs main or a thread: it calls a pointer, and hands the result to an exit.
func (t *Table) startsUp(in x86.Instruction) bool {
	move, _ := t.instructionAt(in.Next())
	exit, _ := t.instructionAt(move.Next())
	handsOn := bytes.Equal(bytes.TrimPrefix(move.Bytes, []byte{0x48}), []byte{0x89, 0xc7}) // mov %eax, %edi or %rax, %rdi
	return in.Kind == x86.IndirectCall && handsOn && exit.Kind == x86.Call && t.search(exit.Address).Kind == NoRule
}

// A pointer is an address on the stack, by the registers where the search began. The zero one is SP.
type pointer struct {
	fromBP, unknown bool
	offset          int32
}

// A way is the state on one path through the code.
type way struct {
	at     object.Address
	sp, bp pointer
	setsBP bool
	// savedBP and savedBX are where those were popped from.
	savedBP, savedBX pointer
	popsBP, popsBX   bool
	// lastCall is SP at the latest call.
	lastCall pointer
	calls    bool
}

func (t *Table) search(start object.Address) Rule {
	open, seen := []way{{at: start}}, map[object.Address]bool{}
	for len(open) > 0 && len(seen) < mostSteps {
		w := open[len(open)-1]
		open = open[:len(open)-1]
		in, ok := t.instructionAt(w.at)
		if !ok || seen[w.at] {
			continue
		}
		seen[w.at], w.at = true, in.Next()
		switch in.Kind {
		case x86.Return:
			if rule := w.rule(); rule.Kind != NoRule {
				return rule
			}
		case x86.Call, x86.IndirectCall:
			// It may never return, so ways without a call come first.
			if !w.calls || w.sp.offset > w.lastCall.offset {
				w.lastCall, w.calls = w.sp, true
			}
			open = append([]way{w}, open...)
		case x86.Conditional:
			open = append(open, w)
			fallthrough
		case x86.Jump:
			w.at = in.Target
			open = append(open, w)
		case x86.Other, x86.Syscall:
			w.follow(in.Bytes)
			open = append(open, w)
		case x86.IndirectJump, x86.Trap:
		}
	}
	return Rule{}
}

// rule is for a way that has come to a return.
func (w *way) rule() Rule {
	// No call is made with the return address on top: that one never returned, and this is the next function.
	if w.sp.unknown || w.sp.offset < 0 || w.calls && w.lastCall == w.sp {
		return Rule{}
	}
	rule := Frameless
	if rule.Offset = w.sp.offset + 8; w.sp.fromBP {
		rule.Base = BP
	}
	slot := func(saved pointer, popped bool) Slot {
		// What lies below SP had not been pushed yet.
		if !popped || saved.unknown || saved.fromBP != w.sp.fromBP || !saved.fromBP && saved.offset < 0 {
			return Slot{}
		}
		return Slot{Where: AtCFA, Offset: saved.offset - rule.Offset}
	}
	rule.BP, rule.BX = slot(w.savedBP, w.popsBP), slot(w.savedBX, w.popsBX)
	return rule
}

// follow applies an instruction's effect on SP, BP and BX.
func (w *way) follow(code []byte) {
	is := func(prefix ...byte) bool { return bytes.HasPrefix(code, prefix) }
	bp := w.bp
	if !w.setsBP {
		bp = pointer{fromBP: true}
	}
	switch opcode := bytes.TrimPrefix(code, []byte{0x41}); {
	case is(0xc9): // leave
		w.sp = bp
		fallthrough
	case is(0x5d): // pop %rbp
		w.savedBP, w.popsBP = w.sp, true
		w.sp.offset += 8
	case is(0x5b): // pop %rbx
		w.savedBX, w.popsBX = w.sp, true
		w.sp.offset += 8
	case opcode[0]&0xf8 == 0x58, is(0x9d): // pop, popf
		w.sp.offset += 8
	case opcode[0]&0xf8 == 0x50, is(0x68), is(0x6a), is(0x9c), opcode[0] == 0xff && opcode[1]&0x38 == 0x30: // push
		w.sp.offset -= 8
	case is(0x48, 0x83, 0xc4), is(0x48, 0x81, 0xc4): // add $n, %rsp
		w.sp.offset += signed(code[3:])
	case is(0x48, 0x83, 0xec), is(0x48, 0x81, 0xec): // sub $n, %rsp
		w.sp.offset -= signed(code[3:])
	case is(0x48, 0x8d, 0x64, 0x24), is(0x48, 0x8d, 0xa4, 0x24): // lea n(%rsp), %rsp
		w.sp.offset += signed(code[4:])
	case is(0x48, 0x89, 0xe5): // mov %rsp, %rbp
		w.bp, w.setsBP = w.sp, true
	case is(0x48, 0x89, 0xec), is(0x48, 0x8d, 0x65), is(0x48, 0x8d, 0xa5): // mov %rbp, %rsp; lea n(%rbp), %rsp
		w.sp = bp
		w.sp.offset += signed(code[3:])
	case writesSP(code):
		w.sp.unknown = true
	}
}

func writesSP(code []byte) bool {
	const rexW, rexR, rexB = 0x48, 4, 1
	if len(code) < 3 || code[0]&0xf8 != rexW {
		return false
	}
	switch modRM := code[2]; code[1] {
	case 0x01, 0x21, 0x29, 0x89: // add, and, sub, mov
		return modRM&0xc7 == 0xc4 && code[0]&rexB == 0
	case 0x81, 0x83: // and $n
		return modRM == 0xe4 && code[0]&rexB == 0
	case 0x03, 0x23, 0x2b, 0x8b, 0x8d: // the same from memory, and lea
		return modRM&0x38 == 0x20 && code[0]&rexR == 0
	}
	return false
}

// signed reads an immediate of no, one or four bytes.
func signed(immediate []byte) int32 {
	switch len(immediate) {
	case 1:
		return int32(int8(immediate[0]))
	case 4:
		return int32(binary.LittleEndian.Uint32(immediate))
	}
	return 0
}

package live

import (
	"bytes"
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/engine/native/internal/image"
	"github.com/branchd/branchd/engine/native/internal/plan"
	"github.com/branchd/branchd/internal/process"
)

// A position is a PC at which a thread will go on: its own, or one in the frame of a signal.
type position struct {
	pc     process.Address
	thread *process.Thread
	// saved is where a frame holds it, or 0.
	saved process.Address
	// live is false for a frame that may be spent, and clones true if it is about to start a thread.
	live, clones bool
}

// Places in the kernel's struct rt_sigframe, which starts with the restorer's address.
const frameAX, frameSP, framePC, frameSegments = 152, 168, 176, 192

// userSegments is CS, GS, FS and SS, as a frame holds them.
var userSegments = []byte{0x33, 0, 0, 0, 0, 0, 0x2b, 0}

func isClone(call int64) bool {
	const fork = 57 // not every architecture has it
	return call == unix.SYS_CLONE || call == unix.SYS_CLONE3 || call == fork
}

// positions lists those of all threads. The hooks move the PC out of most frames, but not of those whose handler is not counted.
func (t *target) positions(pause *process.Pause) (all []position) {
	// A stack ends at a page that cannot be read. Those of goroutines do not, but Go's handlers have small stacks of their own.
	depth := 512 << 10
	if t.in != nil && t.in.Go {
		depth = 40 << 10
	}
	if t.stack == nil {
		t.stack = make([]byte, 512<<10)
	}
	for i := range pause.Threads {
		thread := &pause.Threads[i]
		all = append(all, position{pc: process.Address(thread.PC), thread: thread, live: true, clones: true})
		const mostStacks = 3
		for n, sp := 0, process.Address(thread.SP); n < mostStacks && sp != 0; n++ {
			sp = t.findFrames(t.stack[:pause.Read(t.stack[:depth], sp)], sp, thread, &all)
		}
		pause.Progress()
	}
	return all
}

// findFrames returns the stack pointer of the code that was interrupted, if that is on another stack.
func (t *target) findFrames(stack []byte, sp process.Address, thread *process.Thread, all *[]position) (outer process.Address) {
	for at := frameSegments; at < len(stack); at++ {
		found := bytes.Index(stack[at:], userSegments)
		if at += found; found < 0 {
			break
		}
		word := func(place int) process.Address {
			return process.Address(binary.LittleEndian.Uint64(stack[at-frameSegments+place:]))
		}
		p := position{pc: word(framePC), thread: thread, saved: sp + process.Address(at-frameSegments+framePC), clones: isClone(int64(word(frameAX)))}
		p.live = t.in == nil || word(0) != 0 && slices.Contains(t.in.Settings.Restorers[:], word(0))
		if slices.ContainsFunc(*all, func(other position) bool { return other.saved == p.saved }) {
			continue
		}
		if *all = append(*all, p); p.live && word(frameSP)-sp >= process.Address(len(stack)) {
			outer = word(frameSP)
		}
	}
	return outer
}

// settled gives the positions, or ErrBusy if one of them would not survive a switch.
func (t *target) settled(pause *process.Pause) ([]position, error) {
	all := t.positions(pause)
	for _, p := range all {
		holds := func(s image.Span) bool { return s.Holds(p.pc) }
		_, place := t.in.outOf(p.pc)
		if p.live && (slices.ContainsFunc(t.in.Busy, holds) || slices.ContainsFunc(t.in.Arenas, holds) && place.Kind >= plan.Busy ||
			p.clones && slices.ContainsFunc(t.in.Clones, holds) || isClone(p.thread.Call) || p.pc-t.stub < process.StubSize) {
			return nil, process.ErrBusy
		}
	}
	return all, nil
}

// outOf gives the original of a place in a copy. The module is nil for any other.
func (in *installed) outOf(pc process.Address) (*image.Module, plan.Place) {
	for i := range in.Modules {
		if m := &in.Modules[i]; m.Copied().Holds(pc) {
			return m, m.Table.Outward.Find(code.Offset(pc - m.Copy.At))
		}
	}
	return nil, plan.Place{Kind: plan.Nowhere}
}

func (t *target) move(p *position, to process.Address) (err error) {
	if p.pc = to; p.saved == 0 {
		return p.thread.SetPC(uint64(to))
	}
	_, err = t.memory.WriteAt(image.Bytes(to), int64(p.saved))
	return err
}

// An addition is to a cell, modulo 2^64.
type addition struct {
	cell int
	n    uint64
}

// leaving is what a position adds to the counters if it is moved out of the copy, as in the hooks.
func (t *target) leaving(p position) (all []addition) {
	m, place := t.in.outOf(p.pc)
	if !p.live || place.Kind >= plan.Entering || !t.in.counts(p.thread.GSBase) {
		return nil
	}
	var offset [4]byte
	if place.Kind == plan.Counting && t.memory.Read(offset[:], p.pc+5) == nil {
		all = append(all, addition{int(binary.LittleEndian.Uint32(offset[:]) / 8), 1})
	}
	return append(all, addition{m.FirstCell + m.Table.Counters + int(place.Node), ^uint64(0)})
}

// Package hooks holds the code that runs in a counted process beside the copies, and writes the
// trampolines that lead to it. It knows no process.
//
// A signal's handler is shown the original of the place that it interrupted, so unwinders and
// Go's runtime never meet the copy, and when it returns the thread goes back in. A new thread
// gets a slab of counters of its own.
package hooks

import (
	_ "embed"
	"encoding/binary"
	"slices"

	"github.com/branchd/branchd/internal/process"
)

//go:generate sh -c "clang-14 -O2 -Wall -Werror -nostdinc -nostdlib -ffreestanding -fno-stack-protector -fno-asynchronous-unwind-tables -fno-jump-tables -fPIE -static -mgeneral-regs-only -mno-red-zone -mfsgsbase -Wl,--build-id=none,--oformat=binary,-T,_source/flat.ld -o hooks.bin _source/entries.S _source/hooks.c && chmod 644 hooks.bin"

//go:embed hooks.bin
var machineCode []byte

// Places in that code, as entries.S has them.
const (
	// OnSignal is for a copy to call, from below the red zone.
	OnSignal                                = 128
	onGoSignal, onChild, onResume, onReturn = 144, 160, 176, 192
	clone, cloneCalls, cloneJumps           = 224, 307, 320
)

// Settings are the same in all of a process's hooks.
type Settings struct {
	Modules     process.Address
	ModuleCount uint64
	// Restorers are those that are hooked: what a signal's handler returns to.
	Restorers [4]process.Address
	// Owners has a word for each slab. Scratch is the slab of threads that are not counted.
	Owners, Slabs     process.Address
	Stride, SlabCount uint64
	Scratch           process.Address
	// CountsForks is 1 or 0.
	CountsForks uint64
}

// A Module is a file that has a copy.
type Module struct {
	Text, Copy Array
	// Outward and Inward hold plan.Runs.
	Outward, Inward Array
	// FirstNode is the cell of its graph's node 0.
	FirstNode uint64
	// Witnesses has one for each page of Text. It is 0 for code that cannot be unloaded.
	Witnesses process.Address
}

// An Array is a start, and a number of items.
type Array struct {
	At    process.Address
	Count uint64
}

// A Witness is four bytes of a pad, which end at a place in their page. That is 0 if the page has none.
type Witness struct{ End, Value uint32 }

// Code is the hooks as they lie at an address, and then their trampolines.
type Code struct {
	At    process.Address
	Bytes []byte
}

// Size is the most bytes that Code takes with some trampolines.
func Size(trampolines int) int { return len(machineCode) + 192*trampolines }

// New gives the hooks, with no trampoline yet.
func New(at process.Address, s Settings) *Code {
	c := &Code{at, slices.Clone(machineCode)}
	_, _ = binary.Encode(c.Bytes[:OnSignal], binary.LittleEndian, s) // it fits
	return c
}

// End is the address after the last trampoline.
func (c *Code) End() process.Address { return c.At + process.Address(len(c.Bytes)) }

// Jump is the instruction that goes from one address to another nearby.
func Jump(from, to process.Address) []byte { return far(0xe9, from, to) }

func far(opcode byte, from, to process.Address) []byte {
	return binary.LittleEndian.AppendUint32([]byte{opcode}, uint32(to-from-5))
}

// Restorer is for the code that ends a signal's handling.
func (c *Code) Restorer() (start, limit process.Address) { return c.At + onReturn, c.At + clone }

// GoSignal is for the start of Go's handler.
func (c *Code) GoSignal(displaced []byte, at process.Address) process.Address {
	return c.calling(onGoSignal, displaced, at)
}

// GoResume is for where a goroutine goes on that a signal has preempted.
func (c *Code) GoResume(displaced []byte, at process.Address) process.Address {
	return c.calling(onResume, displaced, at)
}

// calling takes Go code, which has no red zone.
func (c *Code) calling(hook process.Address, displaced []byte, at process.Address) process.Address {
	start := c.End()
	c.Bytes = append(append(c.Bytes, far(0xe8, start, c.At+hook)...), displaced...)
	c.Bytes = append(c.Bytes, Jump(c.End(), at+process.Address(len(displaced)))...)
	return start
}

// Clone is for what leads up to a system call.
func (c *Code) Clone(lead []byte, at process.Address) process.Address {
	start, call := c.End(), at+process.Address(len(lead))
	c.Bytes = slices.Concat(c.Bytes, lead, machineCode[clone:cloneCalls])
	c.Bytes = slices.Concat(c.Bytes, far(0xe8, c.End(), c.At+onChild), machineCode[cloneCalls+5:cloneJumps])
	c.Bytes = append(c.Bytes, Jump(c.End(), call+2)...)
	c.Bytes = append(c.Bytes, Jump(c.End(), call)...)
	return start
}

package bpf

import (
	"errors"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A WalkEnd says why a walk of the user stack stopped. The values are those of enum walk_end.
type WalkEnd uint8

const (
	// Whole has reached the outermost frame.
	Whole WalkEnd = iota + 1
	// TooDeep has reached MaxDepth frames.
	TooDeep
	// Broken has met a frame that its rule does not fit.
	Broken
	// HandedOver has met code with no cached rule.
	HandedOver
)

// MaxDepth is the most user frames of a stack.
const MaxDepth = 1024

// A Stack is one sample.
type Stack struct {
	// Time is CLOCK_MONOTONIC, in nanoseconds.
	Time uint64
	// PID and Thread are ids in branchd's namespace.
	PID, Thread             int
	ProcessName, ThreadName string
	Tag                     int
	Space                   Space
	Labels                  [][2]string

	InKernel bool
	// Kernel and User are leaf first: the interrupted address, and then return addresses.
	Kernel, User []uint64
	// Locals holds, for each user frame that has a frame pointer, the words at 40 and 32 bytes below it.
	Locals [][2]uint64
	// Leaf has the user's registers in DWARF's order and then its PC, and Top the first words at its SP.
	Leaf [leafRegisters]uint64
	Top  []uint64

	End WalkEnd
	// SP, BP and Third are those of the last frame. Third is BX on x86-64, and the link register on arm64,
	// where SP may be only a lower bound. If the walk was handed over, Copy is the memory at that SP.
	SP, BP, Third uint64
	LooseSP       bool
	Copy          []byte
	// Chain has the return addresses that frame pointers give from ChainBP on, if the walk was
	// handed over or ended in Go's morestack. If the thread was on a system stack of Go's, the
	// chain is its goroutine's, and Goroutine has that one's PC and return address.
	Chain     []uint64
	ChainBP   uint64
	Goroutine [2]uint64
}

// take views the next n values of a record. It gives nil, and leaves nil, if they are not all there.
func take[T any](raw *[]byte, n int) []T {
	var value T
	size := n * int(unsafe.Sizeof(value))
	if size > len(*raw) {
		*raw = nil
		return nil
	}
	values := unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(*raw))), n)
	*raw = (*raw)[size:]
	return values
}

var errShortRecord = errors.New("an eBPF record is cut short")

func decodeStack(raw []byte) (*Stack, error) {
	heads := take[stacksHead](&raw, 1)
	if heads == nil {
		return nil, errShortRecord
	}
	h := &heads[0]
	s := &Stack{
		Time: h.Time, PID: int(h.Pid), Thread: int(h.Thread), Tag: int(h.Tag), Space: Space(h.Space),
		ProcessName: unix.ByteSliceToString(h.ProcessName[:]), ThreadName: unix.ByteSliceToString(h.ThreadName[:]),
		InKernel: h.InKernel != 0, End: WalkEnd(h.End), SP: h.Sp, BP: h.Bp, Third: h.Third, LooseSP: h.LooseSp != 0,
		Leaf:    h.registers(),
		Top:     slices.Clone(h.Top[:h.TopWords]),
		ChainBP: h.ChainBp, Goroutine: [2]uint64{h.GoroutinePc, h.GoroutineTop},
		User: make([]uint64, h.Depth), Locals: make([][2]uint64, h.Depth),
	}
	for i, frame := range take[stacksFrame](&raw, int(h.Depth)) {
		s.User[i], s.Locals[i] = frame.Address, frame.Locals
	}
	s.Kernel = slices.Clone(take[uint64](&raw, int(h.KernelDepth)))
	s.Chain = slices.Clone(take[uint64](&raw, int(h.ChainDepth)))
	for _, l := range take[stacksLabel](&raw, int(h.Labels)) {
		s.Labels = append(s.Labels, [2]string{string(l.Key[:l.KeySize]), string(l.Value[:l.ValueSize])})
	}
	if s.Copy = slices.Clone(take[byte](&raw, int(h.Copied))); raw == nil {
		return nil, errShortRecord
	}
	return s, nil
}
